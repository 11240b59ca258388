"""Schedulers that grant every trial full fidelity, and may stop it on the way."""

import heapq
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple

from sweeplet.search.history import (
    CurvePoint,
    Observation,
    TrialState,
    sortable_loss,
    sum_violations,
)
from sweeplet.search.schedulers.block_cache import BlockCache
from sweeplet.search.schedulers.rung_standings import RankedBlock, Standings
from sweeplet.search.schedulers.scheduler import Scheduler

_MIN_PEERS = 3
_LATEST_PEERS = 48
_FURTHEST_PEERS = 16


class _Tally(NamedTuple):
    """Where one block's trials stand, by rung."""

    arrived: dict[int, RankedBlock]
    due: dict[int, list[Observation]]
    """Those that wait to be judged there."""
    lost_after: Counter[int]
    """How many ended without a result on their way to the next. Zero stands for the start."""


class ASHAStopping(Scheduler):
    """Judges a trial once at each rung, against the trials that got there before it."""

    clears_rungs = True

    def pruned(self, history: Sequence[Observation], *, last_number: int) -> set[int]:
        tallies = list(self._blocks.summarize(history, self._tally, last_number=last_number))
        stopped: set[int] = set()
        for previous, rung in pairwise((0, *self.rungs[:-1])):
            if due := [trial for tally in tallies for trial in tally.due[rung]]:
                arrived = Standings((tally.arrived[rung] for tally in tallies), rung)
                lost = sum(tally.lost_after[previous] for tally in tallies)
                deleted = 0 if previous else last_number - len(history)
                places = max(1, (len(arrived) + lost + deleted) // self.eta)
                best = {trial.number for trial in arrived.among_best(due, places)}
                stopped.update(trial.number for trial in due if trial.number not in best)
        return stopped

    def _tally(self, trials: Sequence[Observation]) -> _Tally:
        *rungs, top = self.rungs
        running, ended = TrialState.RUNNING, (TrialState.FAILED, TrialState.VOID)
        open_trials = [t for t in trials if t.state is running and top not in t.rungs]
        return _Tally(
            arrived={r: RankedBlock([t for t in trials if r in t.rungs], r) for r in rungs},
            due={r: [t for t in open_trials if t.cleared < r and r in t.rungs] for r in rungs},
            lost_after=Counter(max(t.rungs, default=0) for t in trials if t.state in ended),
        )

    @cached_property
    def _blocks(self) -> BlockCache[_Tally]:
        return BlockCache()


@dataclass(frozen=True, kw_only=True)
class MedianStopping(Scheduler):
    """Stops a trial whose best loss is worse than the median of its peers' running means.

    A trial that is further from meeting the constraints is no peer, so it stops no better one.
    """

    grace: int

    def thin_curve(self, curve: Iterable[CurvePoint]) -> tuple[CurvePoint, ...]:
        return tuple(curve)

    def pruned(self, history: Sequence[Observation], *, last_number: int) -> set[int]:
        blocks = self._blocks.summarize(history, _shortlist, last_number=last_number)
        curves = [trial for block in blocks for trial in block]
        running, steps = TrialState.RUNNING, range(self.grace, self.rungs[-1])
        due = [t for t in curves if t.state is running and t.curve[-1][0] in steps]
        if not due:
            return set()
        sample = _sample_peers(curves)
        peers = {t.number: _running_means(t.curve) for t in sample}
        misses = {t.number: _sum_known_violations(t) for t in (*sample, *due)}

        @cache
        def means_at(step: int) -> list[tuple[int, float]]:
            return [
                (number, means[bisect_right(seen, step) - 1])
                for number, (seen, means) in peers.items()
                if seen[0] <= step <= seen[-1]
            ]

        def lags(trial: Observation) -> bool:
            means = [
                mean
                for peer, mean in means_at(trial.curve[-1][0])
                if peer != trial.number and misses[peer] <= misses[trial.number]
            ]
            best = min((loss for _, loss in trial.curve if math.isfinite(loss)), default=math.inf)
            return len(means) >= _MIN_PEERS and best > median(means)

        return {trial.number for trial in due if lags(trial)}

    @cached_property
    def _blocks(self) -> BlockCache[list[Observation]]:
        return BlockCache()


def _sum_known_violations(trial: Observation) -> float:
    """Sum the violations of reported metrics. A missing one may be reported only at the end."""
    return sum_violations([each for each in trial.violations if each < math.inf])


def _shortlist(trials: Sequence[Observation]) -> list[Observation]:
    """Return a block's trials that may be judged, or may be sampled as peers."""
    curves, running = [trial for trial in trials if trial.curve], TrialState.RUNNING
    peers = {trial.number for trial in _sample_peers(curves)}
    return [trial for trial in curves if trial.state is running or trial.number in peers]


def _sample_peers(curves: list[Observation]) -> list[Observation]:
    """Return the furthest and the latest trials. The latest may not have reached late steps."""
    furthest = heapq.nlargest(_FURTHEST_PEERS, reversed(curves), key=lambda t: t.curve[-1][0])
    return furthest + curves[-_LATEST_PEERS:]


def _running_means(curve: Sequence[tuple[int, float]]) -> tuple[list[int], list[float]]:
    sums = accumulate(sortable_loss(loss) for _, loss in curve)
    return [step for step, _ in curve], [
        sortable_loss(total / n) for n, total in enumerate(sums, start=1)
    ]
