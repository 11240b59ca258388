"""Finding the counter that a trial prints, such as `Epoch 2/4`. See steps.py for what it means.

It is often on an earlier line than the report, so it lasts until the next. That makes a false one
costly: a setting echoed at the start must not become the step of every report.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from sweeplet.logs.metrics.name_value import NAME_START
from sweeplet.logs.metrics.sources import find_label, get_split
from sweeplet.protocol.curves import to_step
from sweeplet.protocol.metric_labels import (
    TEST,
    UNLABELLED,
    VALIDATION,
    may_count_batches,
    parse_split,
)
from sweeplet.protocol.metric_records import find_counter

_ANOTHER_STEP = re.compile(
    r"(?i)\b(?:best|from|per|every|each|max|num|last|total|to|until|next|warmup)(?: at| in)? $"
)


class CounterContext(NamedTuple):
    """What the rest of a line says about the number that it gives as its step."""

    is_sure: bool
    """`Epoch 3` and `epoch: 3/9` are steps, as is one beside a report. `epoch: 3` may not be."""
    is_validation: bool = False
    total: str | None = None


class CounterReader:
    def __init__(self, name: str | None) -> None:
        self.current: int | None = None
        self._name = (name or "").lower()
        self._may_count_batches = may_count_batches(self._name)
        self._doubted: int | None = None
        self._training: CounterContext | None = None
        """That of the last step which was not on a validation line."""
        self._pattern = re.compile(
            rf"""{NAME_START} {re.escape(self._name)}
            (?: \( (?P<loop> [a-z]{{1,12}} ) \) | \ (?:num(?:ber)?|n[or]\.?|i(?:dx|ndex)) )?
            (?: (?P<assigned> ["']? \ {{0,8}} [=:|│] ) \ {{0,8}} | \ {{1,8}} | (?=\[) )
            (?: ["'\[\#] \ {{0,8}} | (?:np\.\w{{1,8}}|tensor)\( | \((?=\d{{1,15}}/) )?
            (?P<step> \d{{1,15}}+ (?:\.\d++)?+ ) (?![\w%]|-\w) (?: \ ?/\ * (?P<total> \d+ ) )?""",
            re.VERBOSE | re.IGNORECASE,
        )

    def locate(self, line: str) -> re.Match[str] | None:
        """Where this line names its step. `Iter(val) [25/25]` counts the batches of validation."""
        for match in self._pattern.finditer(line) if self._name else ():
            if match["total"] and self._is_validation(parse_split(match["loop"] or "")):
                continue
            if not _ANOTHER_STEP.search(line[max(0, match.start() - 16) : match.start()]):
                return match
        return None

    def read(
        self, line: str, *, beside_report: bool
    ) -> tuple[re.Match[str], CounterContext] | None:
        if not (match := self.locate(line)):
            return None
        label = find_label(line, match.start("step")) if self._may_count_batches else None
        context = CounterContext(
            is_sure=beside_report or bool(match["total"]) or not match["assigned"],
            is_validation=self._is_validation(get_split(label)),
            total=match["total"],
        )
        self.take(float(match["step"]), context)
        return match, context

    def take(self, number: float, context: CounterContext) -> bool:
        """Note a printed step, and say whether the number could be one."""
        if (step := to_step(number)) is None:
            return False
        if context.is_validation and self._counts_batches(step, context.total):
            return True
        if context.is_sure or self._is_counting(step):
            self.current = step
            if not context.is_validation:
                self._training = context
        else:
            self._doubted = step
        return True

    def read_fields(
        self, fields: Mapping[str, float], *, beside_report: bool, split: str = UNLABELLED
    ) -> bool:
        """Take the step from a JSON object or a table's row, and say whether it had one."""
        number = find_counter(fields, self._name) if self._name else None
        context = CounterContext(beside_report, self._is_validation(split))
        return number is not None and self.take(number, context)

    def _is_validation(self, split: str | None) -> bool:
        return self._may_count_batches and split in (TEST, VALIDATION)

    def _counts_batches(self, step: int, total: str | None) -> bool:
        """Whether a validation line's counter is behind the training's, or runs to another end."""
        if self._training is None or self.current is None:
            return False
        return step < self.current or total not in (None, self._training.total)

    def _is_counting(self, step: int) -> bool:
        """Whether a lone `epoch: 27` is a counter. A setting neither starts at one nor rises."""
        previous = self._doubted if self.current is None else self.current
        return step <= 1 or (previous is not None and step > previous)
