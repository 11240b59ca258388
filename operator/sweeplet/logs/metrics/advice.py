"""Sentences about a line that was not read, or perhaps should not have been."""

import re

from sweeplet.logs.metrics.name_value import Doubt, NameValueParser, escape_name
from sweeplet.terminal_text import one_line, quote_around

_QUOTED = 100
_NUMBER = r"([-+]?[\d.]+(?:[eE][-+]?\d+)?|-?\b(?i:nan|inf)\b)"
_IN_BRACKETS = rf"[^(]*\( *{_NUMBER}"
_BEFORE_NAME = r"[^\w/.@-]"


def explain_doubt(name: str, doubt: Doubt, line: str, at: int) -> str:
    word = escape_name(name)
    match doubt:
        case Doubt.NOT_A_NUMBER if _is_in_parts(name, line[at:]):
            return (
                f"The line {_quote(line, at)} was skipped, because its number has a comma or a "
                "colon in it. Print it as a plain number, such as 1234.5"
            )
        case Doubt.NOT_A_NUMBER:
            why = "what follows the name is not a plain number. To read the first number there"
            regex = rf"\b{word}\b.*?{_NUMBER}"
        case Doubt.SECOND_FIGURE:
            why = "a second figure in brackets is often the running average. To read that one"
            regex = rf"\b{word}\b{_IN_BRACKETS}"
        case Doubt.SEVERAL_VALUES:
            why = "the name has several values. To read the last on this line"
            regex = rf"^.*\b{word}\b.*?{_NUMBER}"
    return f"The line {_quote(line, at)} was skipped, because {why}, {_suggest(name, regex)}"


def explain_capture(name: str, line: str, captured: str) -> str:
    return (
        f"The line {_quote(line, line.find(captured))} was skipped, because the pattern for {name} "
        f"took {_quote(captured, 0)}, which is not a number. Make its group {_NUMBER}"
    )


def explain_sections(name: str, full_names: list[str]) -> str:
    listed = one_line(" and ".join(full_names), _QUOTED)
    return f"A table was skipped, because it has both {listed}. Use one of these in place of {name}"


def explain_ambiguity(name: str, label: str, line: str, at: int, other_line: str) -> str:
    """`label` is the word that marks `line` as the one more likely meant."""
    number = _IN_BRACKETS if _has_average(name, line) else f".*?{_NUMBER}"
    word, value = rf"\b{re.escape(label)}\b", rf"{_BEFORE_NAME}{escape_name(name)}\b{number}"
    regex = f"{word}.*?{value}" if label in line[:at] else f"{value}.*{word}"
    return (
        f"{name} is read both from lines like {_quote(other_line, 0)} and from lines like "
        f"{_quote(line, at)}. To read only the second kind, {_suggest(name, regex, only=True)}"
    )


def explain_deviation(name: str, line: str, at: int) -> str:
    regex = rf"\b{escape_name(name)}\b.*?{_NUMBER}%? *\("
    return (
        f"The line {_quote(line, at)} was read as a mean and its deviation, so {name} is the first "
        f"figure. To confirm that, {_suggest(name, regex)}. For the second, move the group there"
    )


def _is_in_parts(name: str, report: str) -> bool:
    """Whether a pattern would take only the start of the value, as the 1 of `1,234`."""
    return bool(re.match(rf"""["']?{escape_name(name)}["'\s:=]+[-+]?\d+[,:]\d""", report))


def _has_average(name: str, line: str) -> bool:
    found = NameValueParser([name]).read(line)
    return any(mentions[0].value is Doubt.SECOND_FIGURE for _, mentions in found)


def _quote(line: str, at: int) -> str:
    return f'"{quote_around(line, at, _QUOTED)}"'


def _suggest(name: str, regex: str, *, only: bool = False) -> str:
    metric, quoted = (text.replace("'", "''") for text in (name, regex))
    rest = ", only: true" if only else ""
    return f"add {{metric: '{metric}', regex: '{quoted}'{rest}}} to spec.metrics.patterns"
