"""Parses distributions such as `uniform(0,1)` into the fields of a parameter."""

import json
import math
import re
from difflib import get_close_matches

from pydantic import JsonValue

from sweeplet.api.model import Json
from sweeplet.formatting import as_text
from sweeplet.manifests.scalars import normalize_number

FORMS = {
    "uniform": "uniform(MIN,MAX)",
    "loguniform": "loguniform(MIN,MAX)",
    "int": "int(MIN,MAX)",
    "logint": "logint(MIN,MAX)",
    "choice": "choice(A,B,...)",
}
_IN_OTHER_TOOLS = {
    **dict.fromkeys(("float", "interval", "normal", "gaussian"), "uniform"),
    **dict.fromkeys(("randint", "integer", "range"), "int"),
    "lograndint": "logint",
    **dict.fromkeys(("categorical", "grid"), "choice"),
}
_ITEM = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)')\s*(?=,|\Z)""")
_WITH_EXPONENT = re.compile(r"-?[0-9](\.[0-9]+)?[eE]-[0-9]{1,2}")


class BadArgument(Exception):
    """The message says what to write instead."""


def guess_distribution(word: str) -> str | None:
    # Nothing passes for a misspelt logint, or a formula such as y~logit(x) would.
    forms = [form for form in FORMS if form != "logint" or word.lower() == form]
    close = get_close_matches(word.lower(), forms, n=1, cutoff=0.75)
    return _IN_OTHER_TOOLS.get(word.lower()) or next(iter(close), None)


def parse_distribution(text: str) -> Json:
    word, _, rest = (part.strip() for part in text.partition("("))
    if word not in FORMS:
        guess = guess_distribution(word)
        raise BadArgument(
            f"unknown distribution. Did you mean {FORMS[guess]}?"
            if guess
            else f"unknown distribution. After ~, write one of {', '.join(FORMS.values())}"
        )
    if not rest.endswith(")"):
        raise BadArgument(f"write {FORMS[word]}, and put the whole argument in single quotes")
    if word == "choice":
        return {"type": "Choice", "values": _parse_values(rest[:-1])}
    try:
        numbers = [float(each) for each in rest[:-1].split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in (2, 3) or not all(map(math.isfinite, numbers)):
        raise BadArgument(f"write {FORMS[word]} with two numbers, or list values in choice(...)")
    fields: Json = {"type": "Int" if word in ("int", "logint") else "Float"}
    fields |= zip(("min", "max", "step"), map(normalize_number, numbers), strict=False)
    return fields | ({"log": True} if word.startswith("log") else {})


def _parse_values(text: str) -> list[JsonValue]:
    values: list[JsonValue] = []
    start = 0
    while start <= len(text):
        if quoted := _ITEM.match(text, start):
            end = quoted.end()
            values.append(quoted[1] or quoted[2] or "")
        else:
            end = _find_comma(text, start)
            values.append(_parse_bare_value(text[start:end].strip()))
        start = end + 1
    if len(values) == 1 and isinstance(values[0], list):
        raise BadArgument("this is one value, a list. Drop the square brackets, or quote it")
    return values


def _find_comma(text: str, start: int) -> int:
    """Return the index of the next comma outside brackets, or else the end."""
    depth = 0
    for index in range(start, len(text)):
        depth += (text[index] in "([{") - (text[index] in ")]}")
        if text[index] == "," and not depth:
            return index
    if depth:
        raise BadArgument("a bracket is not matched. Match it, or put that value in double quotes")
    return len(text)


def _parse_bare_value(text: str) -> JsonValue:
    """Parse a value as JSON only if the trial would get the same spelling, so 3.10 stays text."""
    if not text:
        raise BadArgument('a value is missing. Write choice(A,B,...), with "" for empty text')
    if text[0] in "\"'":
        raise BadArgument(f"the quotes of {text} must enclose the whole value")
    if _WITH_EXPONENT.fullmatch(text):
        return float(text)
    if "{" in text:  # Kubernetes would sort the keys.
        return text
    try:
        value: JsonValue = json.loads(
            text,
            parse_float=lambda number: normalize_number(float(number)),
            parse_int=lambda number: normalize_number(int(number)),
            parse_constant=lambda _: None,
        )
    except (ValueError, OverflowError, RecursionError):
        return text
    return value if as_text(value) == text else text
