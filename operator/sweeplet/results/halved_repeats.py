"""The Trials as ASHA over repeats sees them. Its decisions are in `search/schedulers`."""

from collections.abc import Iterable

from sweeplet.api.spec import ExperimentSpec
from sweeplet.results.points import PointCache, observe_seeds
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search.schedulers.repeat_halving import Entrant, RepeatHalving
from sweeplet.search_space import build_scheduler


class HalvingAdapter:
    """Enters the points in a race. It outlasts an index, so only changed points are read again."""

    def __init__(self, spec: ExperimentSpec) -> None:
        self._spec = spec
        self._entrants = PointCache(lambda point, seeds: Entrant(point, observe_seeds(seeds)))

    def build(self, counted: Iterable[TrialSummary]) -> RepeatHalving:
        entrants = self._entrants.apply(each for each in counted if not each.withdrawn)
        repeats, eta = self._spec.search.repeats, build_scheduler(self._spec).eta
        return RepeatHalving(entrants.values(), repeats=repeats, eta=eta)
