"""Finds an objective that has one value whatever the parameters are."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from sweeplet.api.spec import ExperimentSpec
from sweeplet.results.ranking import Result, find_results
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search import value_key

# Every pass asks, and a search that is flat for so long has had its warning.
_POINTS_COMPARED = 50


class SameValue(NamedTuple):
    metric: str
    value: float
    points: int


def find_same_value(
    spec: ExperimentSpec, summaries: Sequence[TrialSummary], best: Result
) -> SameValue | None:
    """Return the first objective that has only one value so far, if there is one.

    It compares the earliest results and the best one, each with those of the same fidelity and
    number of seeds.
    """
    first = summaries[: _POINTS_COMPARED * spec.search.repeats]
    results = list(find_results(spec, first))
    for index, objective in enumerate(spec.objectives):
        losses: dict[tuple[int, int], float] = {}
        if any(
            losses.setdefault((each.fidelity, each.seeds), each.losses[index]) != each.losses[index]
            for each in (best, *results)
        ):
            continue
        by_number = {each.number: each.observation.point for each in first}
        points: dict[tuple[int, int], set[Hashable]] = defaultdict(set)
        for each in results:
            points[each.fidelity, each.seeds].add(value_key(by_number[each.number]))
        if level := max(points, key=lambda each: len(points[each]), default=None):
            return SameValue(objective.metric, objective.loss(losses[level]), len(points[level]))
    return None
