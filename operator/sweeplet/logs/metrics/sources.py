"""Which lines give a metric's result, where several kinds of line print its name.

Validation lines outrank test lines, which outrank training lines and those with no label. One fold
of several is never the result. What has been seen is stored, so a restart decides the same.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from sweeplet.logs.metrics import advice
from sweeplet.logs.metrics.reports import Report, Source
from sweeplet.protocol.metric_labels import HELPER, RANKS, SPLITS, TRAINING, UNLABELLED

_REACH = 200
_LABEL = re.compile(
    rf"""(?ix) (?<![\w/.-]) (?:{SPLITS})
    (?: [_/-] (?:step|epoch|iter|batch|loop|inner|set|results?|metrics|stats) (?!\W{{1,3}}\d) )?
    (?![\w/=-]|\.\w)"""
)
_LABEL_AFTER = re.compile(
    rf"""(?ix) (?: [(\[] (?=\w+[)\]]) | \b(?:split|phase|mode|stage|(?:data|sub)?set)\W{{1,4}} )
    (?:{SPLITS}) (?![\w/=-]|\.\w|[)\]]\W{{1,4}}\d)"""
)

# What is stored for a metric are its splits, up to two of its folds, and these.
_AFTER_TRAINING = "afterTraining"
_RUNG_ON_TRAINING = "rungOnTraining"
# How far its headings have gone from training to another split and back.
_UNDER = {split: f"under:{split}" for split in RANKS}
_HEADINGS_COUNT = "headings"


def find_label(text: str, at: int) -> re.Match[str] | None:
    """Find the word, such as `[val]`, that says which split the figure at this offset is of."""
    before = list(_LABEL.finditer(text, max(0, at - _REACH), at))
    return before[-1] if before else _LABEL_AFTER.search(text, at, at + _REACH)


def get_split(label: re.Match[str] | None) -> str:
    return (label and label.lastgroup) or UNLABELLED


class Verdict(NamedTuple):
    is_read: bool = True
    starts_over: bool = False
    """The metric's earlier reports were from lines that this one outranks."""
    problem: str = ""
    """Why the metric has no result if the log ends here."""
    warning: str = ""


class SourceHistory:
    """The kinds of line that have reported each metric."""

    def __init__(self, seen: Mapping[str, tuple[str, ...]]) -> None:
        self.seen = dict(seen)
        self.settled: dict[str, Source] = {}
        """For each metric, a source whose reports are read and change nothing here."""

    def follow_heading(self, name: str, heading: str) -> str | None:
        """Note a report's heading. If headings begin to count, return the last report's split.

        They count once a metric has been under a training heading, under another, and under a
        training one again. Until then `Training` or `Testing` may only announce a part of the run.
        """
        seen = set(self.seen.get(name, ()))
        if any(RANKS.get(each) for each in seen):
            return None
        last = next((split for split, mark in _UNDER.items() if mark in seen), None)
        seen.difference_update(_UNDER.values())
        has_returned = heading == TRAINING and last not in (None, TRAINING)
        if has_returned:
            seen = seen - {UNLABELLED} | {TRAINING, _HEADINGS_COUNT}
        elif last or heading == TRAINING:
            seen.add(_UNDER[heading])
        self.seen[name] = tuple(sorted(seen))
        return last if has_returned else None

    def judge(self, name: str, source: Source, *, has_rungs: bool) -> Verdict:
        """Note a report. `has_rungs` says that a scheduler has judged the metric's earlier ones."""
        seen = set(self.seen.get(name, ()))
        split = (_HEADINGS_COUNT in seen and source.heading) or source.split
        rank, earlier = RANKS[split], {RANKS[each] for each in seen if each in RANKS}
        top = max(earlier, default=rank)
        seen.add(split)
        if rank >= top and rank > 0 and 0 in earlier:
            seen.add(_AFTER_TRAINING)
        if rank > top and has_rungs and split != HELPER:
            seen.add(_RUNG_ON_TRAINING)
        folds = {each for each in seen if " " in each}
        if source.fold and len(folds) < 2:
            folds.add(source.fold)
        self.seen[name] = tuple(sorted(seen | folds))

        problem = ""
        if source.fold and len(folds) > 1 and rank >= top:
            problem = advice.explain_folds(name)
        elif _RUNG_ON_TRAINING in seen:
            problem = advice.explain_rung_on_training(name, _find_top(seen))
        elif rank == 0 < top < RANKS[HELPER] and _AFTER_TRAINING not in seen:
            problem = advice.explain_baseline(name, _find_top(seen))
        # A line with no label is only presumed to be for training.
        is_guess = UNLABELLED in seen and max(rank, top) > 0
        warning = advice.explain_choice(name, _find_top(seen)) if is_guess else ""
        self.settled.pop(name, None)
        if rank >= top and not problem:
            self.settled[name] = source
        return Verdict(rank >= top, rank > top, problem, warning)


def drop_outranked(reports: list[Report]) -> list[Report]:
    """Apply the ranks within one short text, whose reports then count whatever came before it."""
    top: dict[str, int] = {}
    for name, source in (each for report in reports for each in report.sources.items()):
        top[name] = max(top.get(name, 0), RANKS[source.split])
    return [
        report.without(
            {name for name, source in report.sources.items() if RANKS[source.split] < top[name]}
        )._replace(sources={})
        for report in reports
    ]


def _find_top(seen: set[str]) -> str:
    return max(seen.intersection(RANKS), key=RANKS.__getitem__)
