"""Trials grouped into points. A point has several with `search.repeats`, or when one stands in."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Generic, TypeVar

from sweeplet.api.spec import ExperimentSpec
from sweeplet.results.stand_ins import apply_stand_ins, split_repeats
from sweeplet.results.trial_summary import (
    TrialSummary,
    exchange_summaries,
    group_points,
    select_summaries,
)
from sweeplet.search import Observation, Score, TrialState
from sweeplet.search.repeats import first_trial, merge_seeds, point_number

_T = TypeVar("_T")
_POINT, _POINT_AND_NUMBER = attrgetter("point"), attrgetter("point", "number")


class PointCache(Generic[_T]):
    """Applies a function to each point's trials, and again only when those have changed."""

    def __init__(self, build: Callable[[int, list[TrialSummary]], _T]) -> None:
        self._build = build
        self._known: dict[int, tuple[list[TrialSummary], _T]] = {}

    def apply(self, summaries: Iterable[TrialSummary]) -> dict[int, _T]:
        built = {}
        for point, seeds in group_points(summaries).items():
            known = self._known.get(point)
            if known is None or known[0] != seeds:
                known = self._known[point] = seeds, self._build(point, seeds)
            built[point] = known[1]
        return built


class Points:
    """The points of these summaries, which are in order of number."""

    def __init__(self, spec: ExperimentSpec, summaries: Sequence[TrialSummary]) -> None:
        self._spec, self._summaries = spec, summaries
        self._observed = PointCache(partial(_observe_point, repeats=spec.search.repeats))

    def apply_changes(
        self,
        summaries: Sequence[TrialSummary],
        removed: Sequence[TrialSummary],
        added: Sequence[TrialSummary],
    ) -> "Points":
        """Return the points of `summaries`, which differ from the present ones by these changes."""
        points = Points(self._spec, summaries)
        points._observed = self._observed
        points.further = exchange_summaries(
            self.further, removed, added, only=self._is_further, key=_POINT_AND_NUMBER
        )
        return points

    def find(self, number: int) -> int:
        """Return the number of a trial's point. A deleted further seed passes for a point."""
        found = select_summaries(self._summaries, number, number)
        return found[0].point if found else point_number(number, self._spec.first_repeats)

    def list_seeds(self, point: int) -> Sequence[TrialSummary]:
        """Return the search's own trials of this point, in order of number."""
        count, further = self._spec.first_repeats, self.further
        first = first_trial(point, count)
        start, end = (bisect_left(further, n, key=_POINT) for n in (point, point + 1))
        return [*select_summaries(self._summaries, first, first + count - 1), *further[start:end]]

    def list_counted(self, point: int) -> Sequence[TrialSummary]:
        """Return the trials that count for this point, which may be repeats."""
        repeats = (each for each in self._repeats if each.point == point)
        return apply_stand_ins(self.list_seeds(point), repeats)

    @cached_property
    def further(self) -> list[TrialSummary]:
        """The trials that ASHA gave to points after their first, in order of point."""
        summaries = self._summaries if self._spec.halves_repeats else ()
        return sorted(filter(self._is_further, summaries), key=_POINT_AND_NUMBER)

    def observe(self, summaries: Sequence[TrialSummary]) -> list[Observation]:
        """Return one observation for each point of these trials, under the point's number."""
        if self._spec.search.repeats == 1:
            return [
                replace(each.observation, number=each.point) if each.repeat_of else each.observation
                for each in summaries
            ]
        observed = self._observed.apply(summaries)
        return [observed[number] for number in sorted(observed)]

    @cached_property
    def _repeats(self) -> Sequence[TrialSummary]:
        return split_repeats(self._summaries)[1]

    def _is_further(self, summary: TrialSummary) -> bool:
        return summary.repeat >= self._spec.first_repeats and not summary.repeat_of


def observe_seeds(seeds: Sequence[TrialSummary]) -> dict[int, Observation]:
    """Return a point's trials by repeat. Of two for the same repeat, the first counts."""
    return {each.repeat: each.observation for each in reversed(seeds)}


def _observe_point(number: int, seeds: list[TrialSummary], repeats: int) -> Observation:
    """Merge a point's seeds. It is failed if a seed failed, and void if a seed is missing."""
    members = list(observe_seeds(seeds).values())[::-1]
    states = {member.state for member in members} | (
        {TrialState.VOID} if len(members) < repeats else set()
    )
    state = next(
        s
        for s in (TrialState.FAILED, TrialState.RUNNING, TrialState.VOID, TrialState.DONE)
        if s in states
    )
    losses, violations = merge_seeds(members) if state is TrialState.DONE else Score(())
    return Observation(
        number=number, point=members[0].point, state=state, losses=losses, violations=violations
    )
