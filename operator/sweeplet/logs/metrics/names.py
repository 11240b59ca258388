"""The names that a trial did print, for a message about one that it did not."""

import re

from sweeplet.logs.metrics.counters import CounterReader
from sweeplet.logs.metrics.name_value import NAME_START
from sweeplet.logs.metrics.reports import MetricQuery
from sweeplet.logs.metrics.tables import find_headings
from sweeplet.logs.metrics.whole_text import read_text
from sweeplet.protocol.metric_labels import COUNTER
from sweeplet.terminal_text import screen_lines

_NAMES = 12
_NAMES_TRIED = 48
_NAMES_WINDOW = 32 * 1024
_NAME_BEFORE_NUMBER = re.compile(
    rf"""{NAME_START} (?= ( (?:[^\W\d][\w']{{0,30}}\ )? [^\W\d][\w/.@-]{{0,62}}+ )
    (?: ["']?\ *+[=:|│]\ *+ ["'\[<]? (?:[-+.\d]|(?i:nan|inf)|[\w.]{{1,20}}\(|tf\.)
      | \ ++-?\d++\.\d ))""",
    re.VERBOSE,
)
_NOT_A_METRIC = re.compile(
    r"(?i)(?:.* )?(?:epoch|step|iter(?:ation)?|sweeplet|line|pid|v_num"
    r"|from|to|is|of|by|at|in|than|reached)"
)
_WORD = re.compile(rf"{NAME_START}[^\W\d][\w/.-]{{0,62}}+")


def find_metric_names(text: str) -> tuple[str, ...]:
    """Up to twelve names that would be read from the end of this text, if they were asked for."""
    window = _cut_window(text)
    lines = screen_lines(window.replace("\r", "\n"))[::-1]
    found = [match[1] for line in lines for match in _NAME_BEFORE_NUMBER.finditer(line)]
    found += [heading for line in lines for heading in find_headings(line)]
    names = [name for name in dict.fromkeys(found) if not _NOT_A_METRIC.fullmatch(name)]
    tried = tuple(names[:_NAMES_TRIED])
    reports = read_text(MetricQuery(metrics=tried), window)
    read = {*reports.latest, *reports.diverged}
    # `INFO loss` is a name that works only because `loss` does.
    kept = [name for name in tried if name in read and name.partition(" ")[2] not in read]
    return tuple(kept[:_NAMES])


def find_step_names(text: str) -> tuple[str, ...]:
    """Up to twelve names at the end of this text that look like counters of steps."""
    found: dict[str, str] = {}
    lines = screen_lines(_cut_window(text).replace("\r", "\n"))[::-1]
    words = dict.fromkeys(word for line in lines for word in _WORD.findall(line))
    headings = {heading for line in lines for heading in find_headings(line)}
    for name in [word for word in words if COUNTER.fullmatch(word)][:_NAMES_TRIED]:
        steps = CounterReader(name)
        printed = [at for line in lines if name in line and (at := steps.locate(line))]
        if name in headings or (printed and not _is_setting(name, printed)):
            found.setdefault(name.lower(), name)
    return tuple(found.values())[:_NAMES]


def _is_setting(name: str, printed: list[re.Match[str]]) -> bool:
    """Whether it is a plural that is only ever given one value, as in `epochs=3`."""
    return (
        name.lower().endswith("s")
        and len({at["step"] for at in printed}) == 1
        and all((at["assigned"] or "").endswith(("=", ":")) for at in printed)
    )


def _cut_window(text: str) -> str:
    """Return the end of the text. The underscore spoils a name that is cut in two."""
    return text if len(text) <= _NAMES_WINDOW else "_" + text[-_NAMES_WINDOW:]
