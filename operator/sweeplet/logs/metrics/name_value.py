"""A name and its number in running text: `loss=0.3`, `'loss': tensor(0.3)`, `| loss | 0.3 |`.

Most of this is about what is not a report: a longer name that ends in ours, a number that is
part of a duration or a file name, an assignment in a traceback's source line.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from sweeplet.protocol import metric_records
from sweeplet.protocol.metric_records import CONTAINERS, WRAPPER, build_value_pattern, read_value

NAME_START = r"(?<![\w/.@\\-])"
DATE = r"\d{4}-\d\d-\d\d"

# In running text, a part of a number must never pass for the whole.
NUMBER = f"(?>{metric_records.NUMBER})"
_VALUE = build_value_pattern(NUMBER)
_ASSIGNED = re.compile(rf"""["']? [ \t]{{0,64}}+ [=:] [ \t]{{0,64}}+ {_VALUE}""", re.VERBOSE)
# With only blanks between them, a count ("loss 3 times"), a row of numbers and the rest of a
# longer name ("AP .5: 0.9") are not the value.
_SPACED = re.compile(
    rf"""[ \t]{{1,200}}+
    (?! [-+]?\d++ (?! [eE] | \.\d | %?\s*+(?:$|[,;|]) | %?\s++[^\W\d][\w/@-]*+[\s:=]++-?\d ) )
    {_VALUE} (?! %?[ \t]+[-+]?\d*\.\d | \ ?[:=]\ ?[-+.\d] )""",
    re.VERBOSE,
)
_REMARK = re.compile(r"(?:\)? {0,8}@ ?\[[^\[\]]{1,100}\]| {0,8}\([^()]{1,40}\))(?= {0,64}[=:])")
# A meter prints the batch's figure and then the average. Others print a mean and its deviation.
_SECOND_FIGURE = re.compile(
    r"""(%)? [ \t]* [(\[] \ * (?P<label> (?i:(?:global_|running\ )?(?:avg|average|mean)) [\ :=]+ )?
    (?P<figure> [-+]?\d+\.\d+(?:e[-+]?\d+)? | nan ) (?(1)%) [)\]]""",
    re.VERBOSE,
)
_LARGEST_DEVIATION = 0.2
_BATCH_COUNTER = re.compile(r"\[ {0,8}\d{1,9}/ {0,8}\d")
_NEAR_MISS = re.compile(
    rf"""(?: ["']? [ \t]{{0,64}}+ [=:] [ \t]{{0,64}}+ (?:{WRAPPER})? ["'\[(]{{0,3}}
             (?= [-+]? (?: \.?\d | (?:NaN|Inf)\d ) )
           | [ \t]{{1,200}}+ (?= [-+]?\d+\.\d++ (?! \ ?[:=] | [ \t] ) ) )
    (?! \S{{1,200}}\.[a-z][a-z\d] | {NUMBER}_ )  # the name of a file
    (?! {DATE} | {NUMBER}\ ?(?:-+>|=>|→) )""",
    re.VERBOSE,
)
_LIST = re.compile(rf"""["']? ?[=:] ?\[ ?{NUMBER}(?:, ?| +){NUMBER}""")
"""A history, or a figure for each class, restates the reports."""
_CELL = re.compile(rf"\ *+ [|│┃] \ *+ {_VALUE} %? \ *+ [|│┃]? \ *+ $", re.VERBOSE)
_ARITHMETIC = re.compile(rf" = {NUMBER} [-+] (?![\w/]+ ?[=:])")
_SOURCE_CODE = re.compile(rf" = \(*{NUMBER}(?: ?\*| [-+/] )")

_WORD_BEFORE = re.compile(r"(?:^|[\s(\[{,;|\]])([^\W\d][\w'-]*\.?) $")
_LABEL_BEFORE = re.compile(r"(?i)\b(?:best(?: so far)?\W{1,3}|(?:train|val\w*|eval|test):)$")
_NEUTRAL_WORD = re.compile(
    r"(?i)debug|info|warn(?:ing)?|final|results?|metrics?|report(?:ed)?|done|finished"
    r"|completed?|with|and|nan|inf|.{5,}\."
)
_QUALIFIER = re.compile(
    r"(?i)(?:best|worst|lowest|highest|m(?:in|ax)(?:imum)?|avg|average|mean|median|std|running"
    r"|smoothed|ema|prev(?:ious)?|old|initial|baseline|target|expected|delta|batch|total"
    r"|train(?:ing)?|val(?:id(?:ation)?)?|eval|dev|test|.*'s)\.?"
)
_MEAN = r"(?i:avg\.?|averaged?|mean|median|overall|cv|oof)"
_MEAN_BEFORE = re.compile(
    rf"(?i)(?<![\w/.-])(?<!running )(?<!moving ){_MEAN} (?:(?:cv|cross-val\w*|(?:\w+-)?fold) )?$"
)
_MEAN_AFTER = re.compile(
    rf"""(?: \ {{0,8}} \({_MEAN}\) | \ {_MEAN} | (?P<scope> \ (?:over|across)\ [\w\ -]{{1,32}} ) )
    (?= \ {{0,8}} [=:] \ {{0,8}} [-+]?\.?\d )""",
    re.VERBOSE,
)
_BRACES = re.compile(r"""(?:["']([^"']{1,64})["']: ?)?\{|\}""")


class Doubt(Enum):
    """Why what looks like a report has no value."""

    NOT_A_NUMBER = auto()
    SECOND_FIGURE = auto()
    DEVIATION = auto()
    """The second figure is so much smaller that the first is more likely meant."""
    SEVERAL_VALUES = auto()
    MEAN = auto()
    """The line has the mean of the metric, under another name."""


class Mention(NamedTuple):
    """A name that is followed by a value, or by something like one."""

    start: int
    value: float | Doubt
    span: tuple[int, int] = (0, 0)
    """Where the value is."""
    remark: str = ""
    """What stands in brackets between the two, or else the name of the mean."""


class NameValueParser:
    """Finds the values of some names in a line."""

    def __init__(self, names: Iterable[str]) -> None:
        # A name of several words may be padded, to line up with another.
        self._names = [
            (name, name.rpartition(" ")[2], re.compile(NAME_START + escape_name(name)))
            for name in names
            if name
        ]

    def read(self, line: str) -> Iterator[tuple[str, list[Mention]]]:
        for name, last_word, pattern in self._names:
            if last_word not in line:
                continue
            nested = _nested(line)
            mentions = [
                mention
                for match in pattern.finditer(line)
                if not (nested and nested[match.start()]) and (mention := _read_name(line, match))
            ]
            if mentions:
                yield name, mentions


def escape_name(name: str) -> str:
    """A pattern for this name, for both `re` and RE2."""
    return " +".join(map(re.escape, name.split(" ")))


def _read_mention(line: str, name: re.Match[str]) -> Mention | None:
    start, end = name.span()
    remark = ""
    if bracket := _REMARK.match(line, end):
        remark, end = bracket[0].strip(" ()"), bracket.end()
    if _ARITHMETIC.match(line, end) or _QUALIFIER.fullmatch(remark):
        return None
    if _NEUTRAL_WORD.fullmatch(remark):
        remark = ""
    match = _ASSIGNED.match(line, end) or _SPACED.match(line, end)
    if not match and start < 200 and not line[:start].strip(" |│┃"):
        match = _CELL.match(line, end)
    if not match:
        is_near = _NEAR_MISS.match(line, end) and not (
            _SOURCE_CODE.match(line, end) or _LIST.match(line, end)
        )
        return Mention(start, Doubt.NOT_A_NUMBER, remark=remark) if is_near else None
    value, second = read_value(match), _SECOND_FIGURE.match(line, match.end())
    if second:
        is_small = 0 <= float(second["figure"]) < _LARGEST_DEVIATION * abs(value)
        is_meter = second["label"] or _BATCH_COUNTER.search(line, max(0, start - 200), start)
        doubt = Doubt.DEVIATION if is_small and not is_meter else Doubt.SECOND_FIGURE
        return Mention(start, doubt, remark=remark)
    return Mention(start, value, match.span(match.lastgroup or 0), remark)


def _read_name(line: str, name: re.Match[str]) -> Mention | None:
    """Return None for another metric, unless that one sums this one up, as `Mean auc` does."""
    start, end = name.span()
    mention, after = _read_mention(line, name), _MEAN_AFTER.match(line, end)
    if not (mention or after):
        return None
    if before := _MEAN_BEFORE.search(line, max(0, start - 32), start):
        start = before.start()
    elif _is_qualified(line, name):
        return None
    elif not after or after["scope"]:
        return mention
    return Mention(start, Doubt.MEAN, remark=line[start : after.end() if after else end].rstrip())


def _is_qualified(line: str, name: re.Match[str]) -> bool:
    """Whether what comes before makes it another metric, as `train` does `loss`."""
    before = line[max(0, name.start() - 48) : name.start()]
    if _LABEL_BEFORE.search(before) or "Namespace(" in line[: name.start()]:
        return True
    word = _WORD_BEFORE.search(before)
    if not word:
        return False
    # Any word may qualify a plain name. One like `val_loss` already says which it is.
    if name[0].isalnum():
        return not _NEUTRAL_WORD.fullmatch(word[1])
    return bool(_QUALIFIER.fullmatch(word[1]))


def _nested(line: str) -> bytearray | None:
    """Which characters lie in an inner dict whose key qualifies them. None if none can."""
    if "{" not in line:
        return None
    inside = bytearray()
    stack = [False]
    for brace in _BRACES.finditer(line):
        inside += bytes([stack[-1]]) * (brace.end() - len(inside))
        if brace[0] != "}":
            stack.append(stack[-1] or (brace[1] is not None and brace[1] not in CONTAINERS))
        elif len(stack) > 1:
            stack.pop()
    return inside + bytes([stack[-1]]) * (len(line) - len(inside))
