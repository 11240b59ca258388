"""Asks of an Experiment's results whether a bound holds the search back."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from sweeplet.api.spec import ExperimentSpec
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search import Point
from sweeplet.search.bounds import Widening, list_near_bounds, select_binding
from sweeplet.search.repeats import average_losses
from sweeplet.search_space import build_space

_Seeds: TypeAlias = Sequence[TrialSummary]

ENOUGH_RESULTS = 10
_EARLIEST, _LATEST = 32, 63


class BindingBounds(NamedTuple):
    bounds: Sequence[Widening] = ()
    results: int = 0
    """How many results the model has seen."""


class BoundsCheck:
    """Models a bounded sample of the points, and remembers its answer until that sample changes."""

    def __init__(self, spec: ExperimentSpec) -> None:
        self._spec = spec
        self._known: tuple[list[_Seeds], BindingBounds] = [], BindingBounds()

    def find(
        self, best: TrialSummary, searched: _Seeds, list_counted: Callable[[int], _Seeds]
    ) -> BindingBounds:
        """Return the bounds to move. `list_counted` gives the trials that count for a point.

        With several objectives the best on one is expected at a bound, and under PBT a result does
        not come from one point.
        """
        spec, space = self._spec, build_space(self._spec)
        if spec.objectives[1:] or spec.breeds or not (point := space.place(best.observation.point)):
            return BindingBounds()
        if not (near := list(list_near_bounds(space, point))):
            return BindingBounds()
        numbers = dict.fromkeys([best.point, *_sample_points(searched)])
        found = ([s for s in list_counted(n) if self._is_compared(s)] for n in numbers)
        points: list[_Seeds] = [seeds for seeds in found if len(seeds) == spec.first_repeats]
        if points != self._known[0]:
            # The highest of the best trial's rungs that has enough results, or else the fullest.
            rungs = sorted(best.observation.rungs, reverse=True) or [0]
            samples = (list(self._list_losses(points, best, rung)) for rung in rungs)
            sample = max(samples, key=lambda each: min(len(each), ENOUGH_RESULTS))
            bounds = select_binding(space, near, point, sample) if sample[2:] else []
            self._known = points, BindingBounds(bounds, len(sample))
        return self._known[1]

    def _is_compared(self, trial: TrialSummary) -> bool:
        """Whether it has a result on one of the repeats that every point starts with."""
        has_loss = trial.observation.losses or trial.observation.rungs
        return bool(has_loss) and trial.repeat < self._spec.first_repeats

    def _list_losses(
        self, points: Sequence[_Seeds], best: TrialSummary, rung: int
    ) -> Iterator[tuple[Point, float]]:
        """Yield the points in the space, with their loss at the rung. At 0, their final one."""

        def read_loss(trial: TrialSummary) -> tuple[float, ...]:
            if rung:
                return (trial.observation.rungs.get(rung, math.inf),)
            is_level = trial.ranked_fidelity == best.ranked_fidelity
            return (is_level and trial.observation.losses[:1]) or (math.inf,)

        for seeds in points:
            point = build_space(self._spec).place(seeds[0].observation.point)
            losses = list(map(read_loss, seeds))
            if point is not None and all(math.isfinite(loss) for (loss,) in losses):
                yield point, average_losses(losses)[0]


def _sample_points(searched: _Seeds) -> list[int]:
    """Return the numbers of the earliest points and of late ones, which change ever less often."""
    numbers, end = dict[int, None](), len(searched)
    end -= end % (1 << end.bit_length() - 4) if end > 128 else 0
    for places, limit in ((range(end), _EARLIEST), (range(end)[::-1], _EARLIEST + _LATEST)):
        for place in places:
            if len(numbers) == limit:
                break
            numbers[searched[place].point] = None
    return list(numbers)
