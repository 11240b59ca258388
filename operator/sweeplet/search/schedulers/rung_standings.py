"""The order of the trials at one rung. No other part of successive halving compares losses."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import inf, isfinite
from operator import attrgetter

from sweeplet.search.history import Observation, TrialState
from sweeplet.search.score_order import SortKey, compute_sort_keys

_Key = tuple[float, float, int]
_NUMBER = attrgetter("number")


def best_at(
    trials: Iterable[Observation], rung: int, count: int | None = None
) -> list[Observation]:
    """At most `count` trials with a finite loss there, best first, then by number."""
    return RankedBlock(list(trials), rung).ranked[:count]


class RankedBlock:
    """A block of the trials at one rung, in number order. It is ranked once, when needed."""

    def __init__(self, trials: Sequence[Observation], rung: int) -> None:
        self.trials, self._rung = trials, rung

    @cached_property
    def ranked(self) -> list[Observation]:
        return sorted(self._finite, key=self.key)

    @cached_property
    def paused(self) -> list[Observation]:
        return [trial for trial in self.ranked if is_paused_at(trial, self._rung)]

    def key(self, trial: Observation) -> _Key:
        """Return the sort key of one of its trials. Keys of different blocks can be compared."""
        key = self._keys[trial.number] if trial.scores else (0.0, trial.rungs[self._rung])
        return *key, trial.number

    def count_ahead(self, key: _Key) -> int:
        return bisect_left(self._ranked_keys, key)

    @cached_property
    def _ranked_keys(self) -> list[_Key]:
        return list(map(self.key, self.ranked))

    @cached_property
    def _finite(self) -> list[Observation]:
        return [trial for trial in self.trials if isfinite(trial.rungs.get(self._rung, inf))]

    @cached_property
    def _keys(self) -> dict[int, SortKey]:
        keys = compute_sort_keys([trial.score_at(self._rung) for trial in self._finite])
        return dict(zip(map(_NUMBER, self._finite), keys, strict=True))


class Standings:
    """The order of all the trials at one rung, merged from blocks that are ranked separately."""

    def __init__(self, blocks: Iterable[RankedBlock], rung: int) -> None:
        self._blocks, self.rung = [block for block in blocks if block.trials], rung
        self._starts = [block.trials[0].number for block in self._blocks]

    def __len__(self) -> int:
        return sum(len(block.trials) for block in self._blocks)

    def __iter__(self) -> Iterator[Observation]:
        return (trial for block in self._blocks for trial in block.trials)

    def ranked(self) -> Iterator[Observation]:
        """Yield the trials with a finite loss, best first."""
        return self._merge(block.ranked for block in self._blocks)

    def latest(self) -> Iterator[Observation]:
        """Yield the trials, the highest number first."""
        return (trial for block in reversed(self._blocks) for trial in reversed(block.trials))

    def paused(self) -> Iterator[Observation]:
        """Yield the trials that are paused here with a finite loss, best first."""
        return self._merge(block.paused for block in self._blocks)

    def among_best(self, trials: Iterable[Observation], places: int) -> list[Observation]:
        """Return those of these trials that hold one of the first places, best first."""
        finite = (trial for trial in trials if isfinite(trial.rungs.get(self.rung, inf)))
        ranked = sorted(finite, key=self._key)
        return ranked[: bisect_left(ranked, places, key=self._count_ahead)]

    def _count_ahead(self, trial: Observation) -> int:
        key = self._key(trial)
        return sum(block.count_ahead(key) for block in self._blocks)

    def _key(self, trial: Observation) -> _Key:
        return self._blocks[bisect_right(self._starts, trial.number) - 1].key(trial)

    def _merge(self, ranked: Iterable[list[Observation]]) -> Iterator[Observation]:
        return iter(heapq.merge(*ranked, key=self._key))


def is_paused_at(trial: Observation, rung: int) -> bool:
    return trial.state is TrialState.DONE and (trial.fidelity or rung) == rung
