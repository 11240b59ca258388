"""The search space and the scheduler that a spec declares."""

from typing import Any

from sweeplet.api.search import Parameter, ParameterType, SchedulerName
from sweeplet.api.spec import ExperimentSpec, cache_for_each_spec
from sweeplet.search import ActiveWhen, Choice, Float, Int, Scheduler, Space, make_scheduler


@cache_for_each_spec
def build_space(spec: ExperimentSpec) -> Space:
    return Space([_dimension(each) for each in spec.parameters], where=spec.search.where)


@cache_for_each_spec
def build_scheduler(spec: ExperimentSpec) -> Scheduler:
    """Return the spec's scheduler. One from a later release counts as none.

    The operator refuses such a spec, but commands still show its results.
    """
    return _make_scheduler(spec, modelled=None)


@cache_for_each_spec
def build_guided_scheduler(spec: ExperimentSpec) -> Scheduler:
    """Return the scheduler that chooses promotions while the sampler is GP.

    It is apart from `build_scheduler` because only the status names a default sampler.
    """
    return _make_scheduler(spec, modelled=build_space(spec))


def _make_scheduler(spec: ExperimentSpec, *, modelled: Space | None) -> Scheduler:
    low, high = (spec.fidelity.min, spec.fidelity.max) if spec.fidelity else (1, 1)
    given = spec.search.scheduler
    options = given.model_dump(exclude={"name"}, exclude_none=True) if given else {}
    name = spec.scheduler if spec.scheduler in tuple(SchedulerName) else None
    return make_scheduler(name, low=low, high=high, modelled=modelled, **options)


def _dimension(parameter: Parameter) -> Float | Int | Choice:
    low, high, log, when = parameter.min, parameter.max, parameter.log, parameter.when
    common: dict[str, Any] = {
        "name": parameter.name,
        "prior": parameter.prior,
        "default": parameter.default,
        "confidence": parameter.confidence or "Medium",
        "when": when and ActiveWhen(when.parameter, when.values),
    }
    if low is None or high is None:
        return Choice(values=parameter.values or (), **common)
    if parameter.type is ParameterType.FLOAT:
        return Float(low=low, high=high, log=log, step=parameter.step, **common)
    return Int(low=int(low), high=int(high), log=log, step=int(parameter.step or 1), **common)
