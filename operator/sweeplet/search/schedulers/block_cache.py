"""Caches a summary of each block of a long history, so that only changed blocks cost time."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Generic, TypeVar

from sweeplet.search.history import Observation

T = TypeVar("T")

_SIZE = 512


class BlockCache(Generic[T]):
    """A summary is reused only for equal trials, so the cache never changes an answer."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Sequence[Observation], T]] = {}

    def summarize(
        self,
        history: Sequence[Observation],
        summarize_block: Callable[[Sequence[Observation]], T],
        *,
        last_number: int,
        round_up: Callable[[int], int] = lambda number: number,
    ) -> Iterator[T]:
        """Yield each block's summary. One that reaches beyond `last_number` is never cached."""
        start = last = 0
        while start < len(history):
            last = round_up(last + _SIZE)
            end = bisect_right(history, last, start, key=attrgetter("number"))
            trials, known, start = history[start:end], self._known.get(last), end
            if last > last_number:
                yield summarize_block(trials)
                continue
            summary = known[1] if known and known[0] == trials else summarize_block(trials)
            self._known[last] = trials, summary
            yield summary
