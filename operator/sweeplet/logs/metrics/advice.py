"""Sentences about a line that was not read. The last of them is the fix."""

import re

from sweeplet.logs.metrics.name_value import Doubt, Mention, escape_name
from sweeplet.protocol.metric_labels import HELPER, TEST, VALIDATION
from sweeplet.terminal_text import one_line, quote_around

_QUOTED = 100
_NUMBER = r"([-+]?[\d.]+(?:[eE][-+]?\d+)?|-?\b(?i:nan|inf)\b)"
_KINDS = {VALIDATION: "validation lines", TEST: "test lines", HELPER: "reports of sweeplet.trial"}
_LABELS = {VALIDATION: r"(?i:\b(?:e?val|dev)[a-z]*\b)", TEST: r"(?i:\btest[a-z]*\b)"}


def explain_doubt(name: str, line: str, mention: Mention, *, label: str = "") -> str:
    """Say why a line was skipped. `label` is a word that sets it apart from training lines."""
    assert isinstance(mention.value, Doubt)
    word, at, only = rf"\b{escape_name(name)}\b", mention.start, bool(label)
    if label:
        word = rf"\b{re.escape(label)}\b.*?{word}"
    match mention.value:
        case Doubt.NOT_A_NUMBER if _is_in_parts(name, line[at:]):
            return (
                f"The line {_quote(line, at)} was skipped, because its number has a comma or a "
                "colon in it. Print it as a plain number, such as 1234.5"
            )
        case Doubt.NOT_A_NUMBER:
            why = "what follows the name is not a plain number. To read the first number there"
            regex = rf"{word}.*?{_NUMBER}"
        case Doubt.SECOND_FIGURE:
            why = "a second figure in brackets is often the running average. To read that one"
            regex = rf"{word}[^(\[]*[(\[][^\d]*?{_NUMBER}"
        case Doubt.DEVIATION:
            why = "the figure in brackets may be a deviation or an average. To read the first one"
            regex = rf"{word}.*?{_NUMBER}%? *[(\[]"
        case Doubt.SEVERAL_VALUES:
            why = "the name has several values. To read the last on this line"
            regex, only = rf"^.*\b{escape_name(name)}\b.*?{_NUMBER}", False
        case Doubt.MEAN:
            why = (
                f"it reports {mention.remark}, of which any earlier {name} is only a part. "
                f"Name the metric {mention.remark}, or to read it as {name}"
            )
            regex, only = rf"{escape_name(mention.remark)}.*?{_NUMBER}", True
    fix = _suggest(name, regex, only=only)
    return f"The line {_quote(line, at)} was skipped, because {why}, {fix}"


def explain_capture(name: str, line: str, captured: str) -> str:
    return (
        f"The line {_quote(line, line.find(captured))} was skipped, because the pattern for {name} "
        f"took {_quote(captured, 0)}, which is not a number. Make its group {_NUMBER}"
    )


def explain_sections(name: str, full_names: list[str]) -> str:
    listed = one_line(" and ".join(full_names), _QUOTED)
    return f"A table was skipped, because it has both {listed}. Use one of these in place of {name}"


def explain_folds(name: str) -> str:
    regex = rf"\b{escape_name(name)}\b.*?{_NUMBER}"
    return (
        f"{name} was printed for several folds, seeds or runs, and the last is not the result of "
        "all. Print their mean under a name of its own and make that the metric, or to read "
        f"each as a report, {_suggest(name, regex)}"
    )


def explain_baseline(name: str, split: str) -> str:
    return (
        f"{name} was printed on {_KINDS[split]} and after them on others, so those may be from "
        f"before the training. {_pick_split(name, split)}"
    )


def explain_rung_on_training(name: str, split: str) -> str:
    return (
        f"{name} is on {_KINDS[split]}, but other lines printed it first, and the scheduler has "
        f"judged the trial by those. {_pick_split(name, split)}"
    )


def explain_choice(name: str, split: str) -> str:
    return (
        f"{name} is read only from {_KINDS[split]}. It is also on lines with no label, which were "
        "taken for training lines. Print it there under another name"
    )


def _pick_split(name: str, split: str) -> str:
    fix = "Print the result under a name of its own"
    if split not in _LABELS:
        return fix
    regex = rf"{_LABELS[split]}.*?[^\w/.@-]{escape_name(name)}\b.*?{_NUMBER}"
    return f"{fix}, or to read only {_KINDS[split]}, {_suggest(name, regex, only=True)}"


def _is_in_parts(name: str, report: str) -> bool:
    """Whether a pattern would take only the start of the value, as the 1 of `1,234`."""
    return bool(re.match(rf"""["']?{escape_name(name)}["'\s:=]+[-+]?\d+[,:]\d""", report))


def _quote(line: str, at: int) -> str:
    return f'"{quote_around(line, at, _QUOTED)}"'


def _suggest(name: str, regex: str, *, only: bool = False) -> str:
    metric, quoted = (text.replace("'", "''") for text in (name, regex))
    rest = ", only: true" if only else ""
    return f"add {{metric: '{metric}', regex: '{quoted}'{rest}}} to spec.metrics.patterns"
