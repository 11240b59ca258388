"""Turns trials into the rows that the model learns from: one for each rung that was reached."""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

from sweeplet.search.history import Observation, TrialState
from sweeplet.search.values import Point

MAX_RUNG_RESULTS = 96
"""How many results of several rungs a model takes. More would be nearly all of the lowest."""

_SHORTLIST = 500
_STARTUP_RESULTS = 6


class Result(NamedTuple):
    point: Point
    level: float
    """The logarithm of the fidelity, as a share of the way from 1 to the last rung."""
    losses: tuple[float, ...]
    """Empty if the trial failed."""
    violations: tuple[float, ...] = ()


class Forecast(NamedTuple):
    """What the model expects of a point at the highest level that any trial has reached."""

    loss: float
    """On the model's own scale, which keeps the order of losses."""
    promise: float
    """The logarithm of the expected improvement on the best result at that level."""


def is_enough(results: Sequence[Result]) -> bool:
    """Whether there are enough results to fit a model."""
    return sum(bool(result.losses) for result in results) >= _STARTUP_RESULTS


def collect_results(history: Sequence[Observation], rungs: Sequence[int]) -> list[Result]:
    """Return the rows in the history's order. With no scheduler, every level is 1."""
    top = rungs[-1] if rungs else 1
    levels = {rung: _to_level(rung, top) for rung in rungs}
    done, failed = TrialState.DONE, TrialState.FAILED
    results = []
    for trial in _shortlist(history):
        reached = trial.rungs.keys() & levels.keys()
        for rung in sorted(reached):
            results.append(Result(trial.point, levels[rung], *trial.score_at(rung)))
        if trial.state is failed:
            results.append(Result(trial.point, 1.0, ()))
        elif trial.state is done and trial.losses and not reached:
            # MedianStopping stops a trial at any step.
            level = _to_level(trial.curve[-1][0], top) if trial.curve else 1.0
            results.append(Result(trial.point, level, trial.losses, trial.violations))
    return results


def _shortlist(history: Sequence[Observation]) -> Sequence[Observation]:
    """Cut a long history to the latest results, an even sample, and the best on each objective."""
    if len(history) <= 4 * _SHORTLIST:
        return history
    failed = TrialState.FAILED
    known = [t for t in history if t.losses or t.rungs or t.state is failed]
    kept = known[-_SHORTLIST:] + known[:: len(known) // _SHORTLIST + 1]
    feasible = [
        t
        for t in known
        if t.losses
        and math.isfinite(sum(t.losses))
        and (not t.violations or max(t.violations) <= 0)
    ]
    losses = [trial.losses for trial in feasible]
    for objective in range(len(losses[0]) if losses else 0):
        column = [row[objective] for row in losses]
        best = heapq.nsmallest(_SHORTLIST // 5, range(len(column)), key=column.__getitem__)
        kept += [feasible[index] for index in best]
    identities = set(map(id, kept))
    return [trial for trial in known if id(trial) in identities]


def _to_level(fidelity: int, top: int) -> float:
    return math.log(max(fidelity, 1)) / math.log(top) if fidelity < top > 1 else 1.0
