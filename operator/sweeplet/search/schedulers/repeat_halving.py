"""ASHA over a point's seeds or folds: every point gets the first, and only contenders get more.

Each number of repeats is a rung. Points at a rung are compared by their mean over the same repeats,
so it does not matter that one fold is harder than another. The best one in eta goes on, and a
rung's leader always does, so that there is a point with every repeat from early in the search.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from statistics import median
from typing import NamedTuple, TypeAlias

from sweeplet.search.history import Observation, Score, TrialState, sum_violations
from sweeplet.search.repeats import NEW_POINT, NextTrial, average_losses, merge_seeds
from sweeplet.search.score_order import compute_sort_keys

Seeds: TypeAlias = Mapping[int, Observation]
"""The trials of one point, by repeat. Deleted and withdrawn ones are missing."""


class _Entrant(NamedTuple):
    number: int
    seeds: Seeds
    reached: int
    """How many repeats have a result, counted from the first and with none missing."""
    can_win: bool


@dataclass(frozen=True, kw_only=True)
class RepeatHalving:
    """The decisions for one history. It is built anew whenever a trial changes."""

    points: Mapping[int, Seeds]
    repeats: int
    eta: int

    def choose(self, *, slots: int, trials: int, new_points: int) -> list[NextTrial]:
        """Fill at most `slots` with further repeats and then new points.

        The budget has `trials` left, of which at most `new_points` may be new points. The last
        trials are held back to complete a late point, since a sampler's last points are often its
        best.
        """
        spare = count_spare(trials, self.repeats)
        due = self._list_promotions(more_points=new_points > 0)
        chosen = list(islice(due, min(slots, spare)))
        chosen += [NEW_POINT] * min(new_points, min(slots, spare) - len(chosen))
        if chosen or any(each.can_win and not each.reached for each in self._entrants):
            return chosen
        last = self._complete_leader(trials, uses_up=not spare) or [NEW_POINT][:new_points]
        return last[: min(slots, trials)]

    def estimate(self, history: Sequence[Observation]) -> list[Observation]:
        """Return these points for a sampler: one is done as soon as a repeat has a result."""
        return [
            replace(each, state=TrialState.DONE, **score._asdict())
            if each.state is not TrialState.FAILED and (score := self.estimates.get(each.number))
            else each
            for each in history
        ]

    @cached_property
    def estimates(self) -> dict[int, Score]:
        """The mean that each point with a result is expected to have over all the repeats.

        A missing repeat is taken to be as much harder or easier than the others as it was for the
        points that have it.
        """
        done = {number: _select_results(seeds) for number, seeds in self.points.items()}
        offsets = _measure_offsets([seeds for seeds in done.values() if len(seeds) > 1])
        overall = average_losses(offsets.values())
        estimates = {}
        for number, seeds in done.items():
            if seeds:
                losses, violations = merge_seeds(seeds.values())
                if own := average_losses(offsets[repeat] for repeat in seeds if repeat in offsets):
                    shifted = zip(losses, overall, own, strict=True)
                    losses = tuple(loss + (whole - part) for loss, whole, part in shifted)
                estimates[number] = Score(losses, violations)
        return estimates

    @cached_property
    def _entrants(self) -> list[_Entrant]:
        def enter(number: int, seeds: Seeds) -> _Entrant:
            results = _select_results(seeds)
            reached = next(repeat for repeat in count() if repeat not in results)
            can_win = 0 in seeds and all(map(_is_fit, seeds.values()))
            return _Entrant(number, seeds, reached, can_win)

        return [enter(number, seeds) for number, seeds in self.points.items() if seeds]

    def _list_promotions(self, *, more_points: bool) -> Iterator[NextTrial]:
        """Yield the repeats that are due, from the highest rung down."""
        rungs, arrived = {}, self._entrants
        for rung in range(1, self.repeats):
            rungs[rung] = arrived = [each for each in arrived if _has_arrived(each, rung)]
        for rung, arrived in reversed(rungs.items()):
            if rung == 1 and more_points and len(arrived) < self.eta:
                return  # The first point would lead for want of rivals.
            rivals = [each for each in arrived if each.can_win]
            means = [merge_seeds(each.seeds[n] for n in range(rung)) for each in rivals]
            places = len(arrived) // self.eta
            free = places - sum(rung in each.seeds for each in arrived)
            for place, each in enumerate(_sort_by(rivals, means)[: max(1, places)]):
                if rung not in each.seeds and (free > 0 or place == 0):
                    free -= 1
                    yield NextTrial(each.number, rung)

    def _complete_leader(self, trials: int, *, uses_up: bool) -> list[NextTrial]:
        """Return the missing repeats of the most promising point. Every point has a result.

        When the budget is what ends the search, its rest goes to the next best.
        """
        rivals = [each for each in self._entrants if each.can_win]
        ranked = _sort_by(rivals, [self.estimates[each.number] for each in rivals])
        missing = [_list_missing(each, self.repeats) for each in ranked[: None if uses_up else 1]]
        return min(filter(None, missing), key=lambda each: len(each) > trials, default=[])


def count_spare(trials: int, repeats: int) -> int:
    """Count those of a budget's trials that are not held back to complete a point."""
    return max(0, trials - (repeats - 1))


def _select_results(seeds: Seeds) -> Seeds:
    return {n: each for n, each in seeds.items() if each.state is TrialState.DONE and each.losses}


def _is_fit(seed: Observation) -> bool:
    """Whether this trial leaves its point a chance to be best."""
    if seed.state is not TrialState.DONE:
        return seed.state is TrialState.RUNNING
    is_finite = bool(seed.losses) and all(map(math.isfinite, seed.losses))
    return is_finite and not sum_violations(seed.violations)


def _has_arrived(entrant: _Entrant, rung: int) -> bool:
    """Whether it counts at this rung. One that has dropped out on the way there ranks last."""
    return entrant.reached >= rung or (not entrant.can_win and len(entrant.seeds) >= rung)


def _list_missing(entrant: _Entrant, rung: int) -> list[NextTrial]:
    return [NextTrial(entrant.number, n) for n in range(rung) if n not in entrant.seeds]


def _sort_by(entrants: Sequence[_Entrant], scores: Sequence[Score]) -> list[_Entrant]:
    keys = compute_sort_keys(scores)
    return [entrants[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]


def _measure_offsets(points: Sequence[Seeds]) -> dict[int, tuple[float, ...]]:
    """Return how much higher each repeat's losses are than the first's, as the median of pairs."""
    gaps: dict[int, list[list[float]]] = {}
    for seeds in (each for each in points if 0 in each):
        for repeat, seed in seeds.items():
            gap = [a - b for a, b in zip(seed.losses, seeds[0].losses, strict=True)]
            if all(map(math.isfinite, gap)):
                gaps.setdefault(repeat, []).append(gap)
    return {repeat: tuple(map(median, zip(*rows, strict=True))) for repeat, rows in gaps.items()}
