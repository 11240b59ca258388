"""Selects the comparable losses that a sampler learns from.

Where a loss alone does not say which trial is better, a rank stands in its place.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from sweeplet.search.history import Observation, Score, TrialState, sortable_loss
from sweeplet.search.score_order import compute_sort_keys

T = TypeVar("T")
Result: TypeAlias = tuple[Observation, float]


def collect_final_results(history: Sequence[Observation]) -> list[Result]:
    """Return each finished trial with its first loss, or infinity if it failed or diverged."""
    done, failed = TrialState.DONE, TrialState.FAILED
    results = [
        (t, t.losses[0] if t.state is done and all(map(math.isfinite, t.losses)) else math.inf)
        for t in history
        if t.state is failed or (t.state is done and t.losses)
    ]
    if any(trial.violations for trial, _ in results):
        return _rank(results, lambda trial: Score(trial.losses[:1], trial.violations))
    return results


def collect_rung_results(history: Sequence[Observation], rung: int) -> list[Result]:
    """Return the losses at a rung. A trial that failed or diverged, at whichever rung, ranks worst.

    Otherwise a model of a high rung would know nothing of what crashes before the first.
    """
    done, failed = TrialState.DONE, TrialState.FAILED
    results = []
    for trial in history:
        if trial.state is failed or (trial.state is done and _has_diverged(trial)):
            results.append((trial, math.inf))
        elif rung in trial.rungs:
            results.append((trial, sortable_loss(trial.rungs[rung])))
    if any(trial.scores for trial, _ in results):
        return _rank(results, lambda trial: trial.score_at(rung))
    return results


def _rank(results: Sequence[Result], score: Callable[[Observation], Score]) -> list[Result]:
    finite = [trial for trial, loss in results if math.isfinite(loss)]
    keys = compute_sort_keys(list(map(score, finite)))
    places = {key: float(place) for place, key in enumerate(sorted(set(keys)))}
    ranks = {trial.number: places[key] for trial, key in zip(finite, keys, strict=True)}
    return [(trial, ranks.get(trial.number, math.inf)) for trial, _ in results]


def find_highest_rung(history: Sequence[Observation], rungs: Sequence[int], *, enough: int) -> int:
    """Return the highest rung that `enough` trials have reached, or else the lowest."""
    for rung in reversed(rungs[1:]):
        if sum([rung in trial.rungs for trial in history]) >= enough:
            return rung
    return rungs[0]


def select_best_and_latest(
    results: Sequence[tuple[T, float]], *, best: int, latest: int
) -> list[tuple[T, float]]:
    """Return the `best` lowest losses and the `latest` last results, in their original order."""
    indexes = range(len(results))
    lowest = heapq.nsmallest(best, indexes, key=lambda index: results[index][1])
    return [results[index] for index in sorted({*lowest, *indexes[-latest:]})]


def _has_diverged(trial: Observation) -> bool:
    return bool(trial.losses) and not math.isfinite(trial.losses[0])
