"""A search space that holds every trial, however the spec was edited, for tables and plots."""

from collections.abc import Sequence
from typing import Any

from sweeplet.api.search import Parameter, ParameterType
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Trial
from sweeplet.search import Point, fits_type, value_key
from sweeplet.search_space import build_space


def widen_parameters(spec: ExperimentSpec, trials: Sequence[Trial]) -> ExperimentSpec:
    """Return the spec with room for all the trials' values. A removed parameter is a Choice."""
    return widen_to_points(spec, [trial.spec.parameters for trial in trials])


def widen_to_points(spec: ExperimentSpec, points: Sequence[Point]) -> ExperimentSpec:
    space = build_space(spec)
    dimensions = {dimension.name: dimension for dimension in space.dimensions}
    outside: dict[str, list[Any]] = {}
    for point in points:
        for name, value in space.complete(point).items():
            if name not in dimensions or dimensions[name].find_error(value):
                outside.setdefault(name, []).append(value)
    parameters = {parameter.name: parameter for parameter in spec.parameters}
    for name, values in outside.items():
        known = parameters.get(name)
        if known and not known.values and all(fits_type(dimensions[name], v) for v in values):
            parameters[name] = _widen_range(known, values)
        else:
            used = [point[name] for point in points if name in point]
            parameters[name] = _list_values(name, known, [*values, *used])
    return spec.but(parameters=tuple(parameters.values())) if outside else spec


def _widen_range(parameter: Parameter, values: list[Any]) -> Parameter:
    bounds: list[Any] = [parameter.min, parameter.max, *values]
    low, high = min(bounds), max(bounds)
    return parameter.but(min=low, max=high, step=None, log=parameter.log and low > 0)


def _list_values(name: str, declared: Parameter | None, values: list[Any]) -> Parameter:
    listed = declared.values or () if declared else ()
    distinct = {value_key(value): value for value in [*listed, *values]}
    # Skip the schema's limits, since there may be more values than a spec may list.
    return Parameter.model_construct(
        name=name,
        type=ParameterType.CHOICE,
        values=tuple(distinct.values()),
        when=declared.when if declared else None,
        default=declared.default if declared else None,
    )
