"""The words that say what a report is of. They mean the same in a log and in a metrics file."""

from __future__ import annotations

import re

TRAINING, TEST, VALIDATION, UNLABELLED = "train", "test", "val", "unlabelled"
HELPER = "helper"
"""Not a printed word: the report came from `sweeplet.trial`."""
RANKS = {UNLABELLED: 0, TRAINING: 0, TEST: 1, VALIDATION: 2, HELPER: 3}
"""Where one name is reported for several splits, only the highest of them is read."""
SPLITS = (
    r"(?P<train>train(?:ing)?)|(?P<test>test(?:ing)?)"
    r"|(?P<val>val(?:id(?:at(?:e|ion|ing))?)?|eval(?:uat(?:e|ion|ing))?|dev)"
)
"""A pattern whose groups are named after the splits."""
FOLDS = ("fold", "cv", "seed", "run")
"""Names for one of several trainings, none of which is the result by itself."""
SUMMARIES = frozenset({"all", "overall", "total", "mean", "average", "avg"})
COUNTER = re.compile(
    r"(?i)(?!(?:max|num|n|warmup|save|logging|best)_|.*(?:per|accumulation)_)"
    r"(?:.*[_/.-]|global|time)?(?:(?:time)?step|epoch|iter(?:ation)?|round|episode|update)s?"
)
"""A name that looks like that of a step."""

_SPLIT_IN_NAME = re.compile(rf"(?i)(?<![a-z])(?:{SPLITS})(?![a-z])")
_SPLIT = re.compile(rf"(?i){SPLITS}")
_BATCHES = re.compile(r"(?i)iter|step|batch")


def parse_split(word: str) -> str | None:
    """Return the split that this word names, such as `val` for `Evaluation`."""
    match = _SPLIT.fullmatch(word)
    return match.lastgroup if match else None


def names_its_split(metric: str) -> bool:
    """Whether it is a name like `val_loss`, which is the same metric on any line."""
    return _SPLIT_IN_NAME.search(metric) is not None


def may_count_batches(step_name: str) -> bool:
    """Whether a validation loop may use this name for a counter of its own."""
    return _BATCHES.search(step_name) is not None
