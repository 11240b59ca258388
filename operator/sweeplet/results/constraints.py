"""What a trial's reports say of `spec.constraints`, as numbers and in words."""

from collections.abc import Mapping

from sweeplet.api.search import Constraint
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import WITH_RESULT, Phase, Rung, TrialStatus


def collect_values(spec: ExperimentSpec, status: TrialStatus) -> dict[str, float]:
    """Return each metric's value: an objective's by its `take`, and any other's last report."""
    objectives = zip(spec.objectives, status.values or (status.value,), strict=False)
    return (status.metrics or {}) | {o.metric: v for o, v in objectives if v is not None}


def collect_rung_values(spec: ExperimentSpec, rung: Rung) -> dict[str, float]:
    first = {} if rung.value is None else {spec.objectives[0].metric: rung.value}
    return first | (rung.metrics or {})


def measure_violations(spec: ExperimentSpec, values: Mapping[str, float]) -> tuple[float, ...]:
    return tuple(each.violation(values.get(each.metric)) for each in spec.constraints or ())


def explain_infeasible(spec: ExperimentSpec, status: TrialStatus) -> str:
    """Say which constraints a trial's result breaks. It is empty if it breaks none."""
    if not spec.constraints or status.phase not in WITH_RESULT:
        return ""
    values = collect_values(spec, status)
    if spec.pauses and status.rungs and status.phase is not Phase.SUCCEEDED:
        values = collect_rung_values(spec, status.rungs[-1])
    broken = [
        _describe_violation(each, values.get(each.metric))
        for each in spec.constraints
        if each.violation(values.get(each.metric)) > 0
    ]
    return f"Infeasible: {'; '.join(broken)}" if broken else ""


def note_infeasible(status: TrialStatus, spec: ExperimentSpec) -> TrialStatus:
    if not (why := explain_infeasible(spec, status)):
        return status
    return status.but(message=". ".join(filter(None, [status.message, why])))


def _describe_violation(constraint: Constraint, value: float | None) -> str:
    """Say how a value breaks a constraint. It is not rounded, which could hide a near miss."""
    if value is None:
        return f"{constraint.metric} was not reported as a finite number"
    if constraint.min is not None and value < constraint.min:
        return f"{constraint.metric} {value:.15g} is below {constraint.min:.15g}"
    return f"{constraint.metric} {value:.15g} is above {constraint.max:.15g}"
