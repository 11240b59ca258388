"""Learning curves of a bounded size, which the operator and the runner thin in the same way."""

from __future__ import annotations

from math import isfinite
from operator import sub

Curve = tuple[tuple[int, float], ...]

CURVE_POINTS = 64
_SHARED_POINTS = 256
_LARGEST = 2**53
_NEARLY_WHOLE_BY = 0.100001


def to_step(value: float | None) -> int | None:
    """Round a counter to a step. A step counts what is finished, so epoch 2.5 is step 2.

    But 2.96 is step 3: a trainer that drops an epoch's last, short batch ends just below it.
    """
    if value is None or not 0 <= value < _LARGEST:
        return None
    return int(value + _NEARLY_WHOLE_BY)


def share_points(metrics: int) -> int:
    """Return the points of each curve after the first. They share a bound, to keep Trials small."""
    return min(CURVE_POINTS, _SHARED_POINTS // max(1, metrics - 1))


class ThinnedCurve:
    """A curve that, once full, drops the point that leaves the smallest hole.

    The first point stays, and so do the last two, which tell how often the trial reports.
    """

    def __init__(self, curve: Curve, limit: int) -> None:
        self._limit = limit
        self.steps = [step for step, _ in curve]
        self.values = [value for _, value in curve]
        self._smallest_hole = 0
        """No point before the last two leaves a smaller hole, since dropping only widens them."""

    def freeze(self) -> Curve:
        return tuple(zip(self.steps, self.values))

    def clear(self) -> None:
        self.steps, self.values, self._smallest_hole = [], [], 0

    def add(self, step: int, value: float) -> None:
        steps, values = self.steps, self.values
        # Later steps belong to a run that was abandoned for an earlier checkpoint.
        while steps and steps[-1] >= step:
            del steps[-1], values[-1]
            self._smallest_hole = 0
        if not isfinite(value):
            return
        if len(steps) == self._limit and steps[-1] - steps[-3] < self._smallest_hole:
            del steps[-2], values[-2]
        steps.append(step)
        values.append(value)
        while len(steps) > self._limit:
            holes = list(map(sub, steps[2:-1], steps))
            self._smallest_hole = min(holes[:-1])
            index = 1 + holes.index(min(self._smallest_hole, holes[-1]))
            del steps[index], values[index]
