"""`search.where`: a CEL expression that says which points may be tried.

CEL has no loops but its macros. Without those, the cost of an expression is bounded by its length.
"""

import re
from collections.abc import Mapping, Sequence

from sweeplet.search.values import JsonValue, Point, format_json

_MACRO = re.compile(r"\b(all|exists|exists_one|map|filter)\s*(?:\(|//)")
_COMPILER_ERROR = re.compile(r"<input>:\d+:(\d+): (.*?)(?: \(in container '.*'\))?$", re.MULTILINE)

_TEXT = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_LITERAL = rf"(?:{_TEXT}|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null)"
_NAME = rf"(?:params\[{_TEXT}\]|[A-Za-z_][\w.]*)"
# It matches only whole operands, so `width % heads == 0` says nothing of heads. The second
# alternative steps over text, in which nothing is a comparison.
_COMPARISON = re.compile(
    rf"(?:^|(?<=[(&|?:]))\s*(?:(?P<left>{_LITERAL})\s*[=!]=\s*(?P<after>{_NAME})"
    rf"|(?P<before>{_NAME})(?:\s*[=!]=\s*(?P<right>{_LITERAL})"
    rf"|\s+in\s*\[(?P<list>(?:\s*{_LITERAL}\s*(?:,|(?=\])))*)\s*\]))\s*(?=$|[)&|?:])|{_TEXT}"
)


class WhereError(ValueError):
    """The expression cannot be compiled, or gives no true or false for a point."""


class Where:
    def __init__(self, expression: str, names: Sequence[str]) -> None:
        # It takes 17 MB, which only a search that uses it should pay.
        from cel_expr_python import cel

        if macro := _MACRO.search(expression):
            raise WhereError(f"{macro[1]}() loops, which is not allowed. Use && or ||, or in")
        variables = dict.fromkeys([*names, "params"], cel.Type.DYN)
        try:
            self._program = cel.NewEnv(variables=variables).compile(expression)
        except RuntimeError as error:
            found = _COMPILER_ERROR.search(str(error))
            what = f"{found[2]}, at character {found[1]}" if found else str(error)
            raise WhereError(
                f"{what}. It must be CEL, with &&, ||, ! and ==, over the parameters "
                + ", ".join(names)
            ) from None

    def evaluate(self, point: Point) -> bool:
        try:
            result = self._program.eval(data={"params": point, **point}).value()
        except RuntimeError as error:
            result = error
        if not isinstance(result, bool):
            raise WhereError(
                f"for {format_json(point)} it gives {result}, and not true or false. Write "
                "double(n) or 100.0 to mix an Int with a Float, and has(params.n) before a "
                "conditional n"
            )
        return result


def check_choices(expression: str, choices: Mapping[str, Sequence[JsonValue]]) -> None:
    """Raise WhereError if a valid expression compares a Choice with a value that it never has.

    Such a comparison is no error to CEL. It is always false, so a typo filters the wrong points.
    """
    for found in _COMPARISON.finditer(expression):
        reference = found["before"] or found["after"] or ""
        name = reference[8:-2] if reference.endswith("]") else reference.removeprefix("params.")
        if name not in choices:
            continue
        for literal in re.findall(_LITERAL, found["left"] or found["right"] or found["list"]):
            if not Where(f"{literal} in values", ["values"]).evaluate({"values": [*choices[name]]}):
                listed = format_json([*choices[name]])[:200]
                raise WhereError(
                    f"{name} is never {literal}. Its values are {listed}. "
                    "Correct the comparison, or remove it"
                )
