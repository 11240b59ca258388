"""ASHA over a point's seeds or folds: every point gets the first, and only contenders get more.

Each number of repeats is a rung. Points at a rung are compared by their mean over the same repeats,
so it does not matter that one fold is harder than another. The best one in eta goes on, and a
rung's leader always does, so that there is a point with every repeat from early in the search.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, count, islice
from operator import add, sub
from statistics import median
from typing import TypeAlias

from sweeplet.search.history import Observation, Score, TrialState, sum_violations
from sweeplet.search.repeats import NEW_POINT, NextTrial, average_losses, merge_seeds
from sweeplet.search.score_order import compute_sort_keys

Seeds: TypeAlias = Mapping[int, Observation]
"""The trials of one point, by repeat. Deleted and withdrawn ones are missing."""


class Entrant:
    """One point in the race. All that its own trials decide is worked out once, here."""

    __slots__ = (
        "arrived",
        "can_win",
        "done",
        "gaps",
        "means",
        "number",
        "reached",
        "score",
        "seeds",
    )

    def __init__(self, number: int, seeds: Seeds) -> None:
        results = {n: s for n, s in seeds.items() if s.state is TrialState.DONE and s.losses}
        self.number, self.seeds = number, seeds
        self.done = tuple(results)
        """The repeats that have a result."""
        self.score = merge_seeds(results.values()) if results else None
        self.reached = next(repeat for repeat in count() if repeat not in results)
        """How many repeats have a result, counted from the first and with none missing."""
        self.can_win = 0 in seeds and all(map(_is_fit, seeds.values()))
        self.arrived = self.reached if self.can_win else max(self.reached, len(seeds))
        """The highest rung that it counts at. One that dropped out on the way there ranks last."""
        self.means = [merge_seeds(seeds[n] for n in range(r + 1)) for r in range(self.reached)]
        """Its score over the first repeat, over the first two, and so on."""
        self.gaps = list(_list_gaps(results))


class RepeatHalving:
    """The decisions for one history. It is built anew whenever a trial changes."""

    def __init__(self, entrants: Iterable[Entrant], *, repeats: int, eta: int) -> None:
        self.entrants, self.repeats, self.eta = list(entrants), repeats, eta
        self._chosen: dict[tuple[int, int, int], list[NextTrial]] = {}

    def choose(self, *, slots: int, trials: int, new_points: int) -> list[NextTrial]:
        """Fill at most `slots` with further repeats and then new points.

        The budget has `trials` left, of which at most `new_points` may be new points. The last
        trials are held back to complete a late point, since a sampler's last points are often its
        best.
        """
        if (key := (slots, trials, new_points)) not in self._chosen:
            self._chosen[key] = self._choose(*key)
        return self._chosen[key]

    def _choose(self, slots: int, trials: int, new_points: int) -> list[NextTrial]:
        spare = count_spare(trials, self.repeats)
        due = self._list_promotions(more_points=new_points > 0)
        chosen = list(islice(due, min(slots, spare)))
        chosen += [NEW_POINT] * min(new_points, min(slots, spare) - len(chosen))
        if chosen or any(each.can_win and not each.reached for each in self.entrants):
            return chosen
        last = self._complete_leader(trials, uses_up=not spare) or [NEW_POINT][:new_points]
        return last[: min(slots, trials)]

    def estimate(self, history: Sequence[Observation]) -> list[Observation]:
        """Return these points for a sampler: one is done as soon as a repeat has a result."""
        return [
            Observation(
                number=each.number,
                point=each.point,
                state=TrialState.DONE,
                losses=score.losses,
                violations=score.violations,
            )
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
        offsets = _measure_offsets(self.entrants)
        overall = average_losses(offsets.values())

        @cache
        def find_shift(done: tuple[int, ...]) -> tuple[float, ...]:
            own = average_losses(offsets[repeat] for repeat in done if repeat in offsets)
            return tuple(map(sub, overall, own))

        return {
            each.number: Score(tuple(map(add, score.losses, shift)), score.violations)
            if (shift := find_shift(each.done))
            else score
            for each in self.entrants
            if (score := each.score)
        }

    def _list_promotions(self, *, more_points: bool) -> Iterator[NextTrial]:
        """Yield the repeats that are due, from the highest rung down."""
        rungs, arrived = {}, self.entrants
        for rung in range(1, self.repeats):
            rungs[rung] = arrived = [each for each in arrived if each.arrived >= rung]
        for rung, arrived in reversed(rungs.items()):
            if rung == 1 and more_points and len(arrived) < self.eta:
                return  # The first point would lead for want of rivals.
            rivals = [each for each in arrived if each.can_win]
            means = [each.means[rung - 1] for each in rivals]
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
        rivals = [each for each in self.entrants if each.can_win]
        ranked = _sort_by(rivals, [self.estimates[each.number] for each in rivals])
        missing = [_list_missing(each, self.repeats) for each in ranked[: None if uses_up else 1]]
        return min(filter(None, missing), key=lambda each: len(each) > trials, default=[])


def count_spare(trials: int, repeats: int) -> int:
    """Count those of a budget's trials that are not held back to complete a point."""
    return max(0, trials - (repeats - 1))


def _is_fit(seed: Observation) -> bool:
    """Whether this trial leaves its point a chance to be best."""
    if seed.state is not TrialState.DONE:
        return seed.state is TrialState.RUNNING
    is_finite = bool(seed.losses) and all(map(math.isfinite, seed.losses))
    return is_finite and not sum_violations(seed.violations)


def _list_missing(entrant: Entrant, rung: int) -> list[NextTrial]:
    return [NextTrial(entrant.number, n) for n in range(rung) if n not in entrant.seeds]


def _sort_by(entrants: Sequence[Entrant], scores: Sequence[Score]) -> list[Entrant]:
    keys = compute_sort_keys(scores)
    return [entrants[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]


def _list_gaps(results: Seeds) -> Iterator[tuple[int, tuple[float, ...]]]:
    """Yield each repeat of a point that has several, with how much it lost more than the first."""
    for repeat, seed in results.items() if 0 in results and len(results) > 1 else ():
        gap = tuple(a - b for a, b in zip(seed.losses, results[0].losses, strict=True))
        if all(map(math.isfinite, gap)):
            yield repeat, gap


def _measure_offsets(entrants: Iterable[Entrant]) -> dict[int, tuple[float, ...]]:
    """Return how much higher each repeat's losses are than the first's, as the median of pairs."""
    gaps: dict[int, list[tuple[float, ...]]] = defaultdict(list)
    for repeat, gap in chain.from_iterable(each.gaps for each in entrants):
        gaps[repeat].append(gap)
    return {repeat: tuple(map(median, zip(*rows, strict=True))) for repeat, rows in gaps.items()}
