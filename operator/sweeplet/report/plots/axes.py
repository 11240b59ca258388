"""Parameters and objectives on a common scale from 0 to 1, for the plots that compare them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sweeplet.api.search import Direction, Objective, Parameter
from sweeplet.api.spec import ExperimentSpec
from sweeplet.formatting import format_parameter, format_value
from sweeplet.report.plots.figure import sample_evenly, wants_log
from sweeplet.search import Choice, Dimension, Point
from sweeplet.search_space import build_space

_MAX_CHOICE_TICKS = 12


@dataclass(frozen=True)
class ParameterAxis:
    parameter: Parameter
    dimension: Dimension

    def position(self, point: Point) -> float | None:
        """Return the position from 0 to 1, or None if the point does not use the parameter."""
        name = self.parameter.name
        if name not in point or self.dimension.find_error(point[name]):
            return None
        return min(max(self.dimension.to_unit(point[name]), 0), 1)

    def ticks(self) -> dict[float, str]:
        dimension = self.dimension
        if isinstance(dimension, Choice):
            values = sample_evenly(dimension.values, _MAX_CHOICE_TICKS)
            return {dimension.to_unit(v): format_parameter(v) for v in values}
        numbers: Sequence[float]
        if dimension.count is not None and dimension.count < 10:
            numbers = [dimension.at(index) for index in range(dimension.count)]
        else:
            numbers = _decades(dimension.low, dimension.high) if dimension.log else ()
            numbers = numbers or [dimension.from_unit(quarter / 4) for quarter in range(5)]
        return {dimension.to_unit(n): format_parameter(n) for n in numbers}


def parameter_axes(spec: ExperimentSpec) -> list[ParameterAxis]:
    """Return an axis for each parameter that varies."""
    pairs = zip(spec.parameters, build_space(spec).dimensions, strict=True)
    return [ParameterAxis(p, dimension) for p, dimension in pairs if dimension.count != 1]


def _decades(low: float, high: float) -> list[float]:
    powers = range(math.ceil(math.log10(low) - 1e-9), math.floor(math.log10(high) + 1e-9) + 1)
    return [10.0**power for power in sample_evenly(powers, 8)] if len(powers) > 2 else []


class ObjectiveAxis:
    """An objective's values on a scale whose best is 1, whatever the direction."""

    def __init__(self, objective: Objective, values: Sequence[float]) -> None:
        self.log = wants_log(values)
        worst, best = min(values), max(values)
        if objective.direction is Direction.MINIMIZE:
            worst, best = best, worst
        self._worst, self._best = self._scaled(worst), self._scaled(best)

    def position(self, value: float) -> float:
        width = self._best - self._worst
        return (self._scaled(value) - self._worst) / width if width else 1

    def ticks(self) -> dict[float, str]:
        units = [0, 0.25, 0.5, 0.75, 1] if self._best != self._worst else [1]
        scaled = {unit: self._worst + unit * (self._best - self._worst) for unit in units}
        return {u: format_value(math.exp(s) if self.log else s * 2) for u, s in scaled.items()}

    def _scaled(self, value: float) -> float:
        # Halved, because the width of a range can overflow where its ends do not.
        return math.log(value) if self.log else value / 2
