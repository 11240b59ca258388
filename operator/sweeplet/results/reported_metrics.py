"""What a trial has reported, between the log reader's form and the stored one."""

from collections.abc import Mapping

from sweeplet.api.search import Direction, Objective, Take
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Curve, Reading, Rung, TrialStatus
from sweeplet.formatting import format_value
from sweeplet.logs import MetricQuery, ReportedMetrics, pattern_error
from sweeplet.search_space import build_scheduler


def build_query(spec: ExperimentSpec) -> MetricQuery:
    """Say what to look for in a log. Broken patterns are left out, so that reading can go on."""
    patterns = [p for p in spec.metrics.patterns if not pattern_error(p.regex, groups=1)]
    alerts = [rule.log_pattern for rule in spec.failure_policy.rules if rule.log_pattern]
    stops_at_rungs = build_scheduler(spec).clears_rungs
    return MetricQuery(
        metrics=spec.metric_names,
        maximize=frozenset(o.metric for o in spec.objectives if o.direction is Direction.MAXIMIZE),
        take_best=frozenset(o.metric for o in spec.objectives if o.take is Take.BEST),
        step_name=spec.fidelity.name if spec.fidelity else None,
        patterns=tuple((pattern.metric, pattern.regex) for pattern in patterns),
        only_by_pattern=frozenset(pattern.metric for pattern in patterns if pattern.only),
        alerts=tuple(alert for alert in alerts if not pattern_error(alert)),
        milestones=build_scheduler(spec).rungs[:-1] if stops_at_rungs else (),
        judged=spec.judged_metrics,
    )


def objective_value(objective: Objective, reports: ReportedMetrics) -> float | None:
    metric, has_diverged = objective.metric, objective.metric in reports.diverged
    if objective.take is Take.BEST and (has_diverged or metric in reports.latest):
        return reports.best.get(metric, None if has_diverged else reports.latest[metric])
    return None if has_diverged else reports.latest.get(metric)


def load_reports(status: TrialStatus) -> ReportedMetrics:
    reading, curve = status.reading or Reading(), status.curve
    return ReportedMetrics(
        latest=status.metrics or {},
        best=reading.best or {},
        file_best=reading.file_best or {},
        diverged=frozenset(reading.diverged),
        unsure=frozenset(reading.unsure),
        incomplete=frozenset(reading.incomplete),
        inherited=frozenset(reading.inherited),
        unreadable=reading.unreadable or {},
        ambiguous=reading.ambiguous or {},
        sources=reading.sources or {},
        uses_helper=reading.uses_helper,
        step=status.step,
        step_is_printed=reading.step_is_printed,
        steps_before_restart=reading.steps_before_restart or 0,
        steps_before_resume=reading.steps_before_resume or 0,
        curve=curve.points if curve else (),
        other_curves={name: each.points for name, each in (status.other_curves or {}).items()},
        cursor=reading.cursor,
        alerts=reading.alerts or {},
        # A stored rung never changes, so the reader needs to know only that it was reached.
        milestones={rung.fidelity: {} for rung in status.rungs},
    )


def store_reports(
    status: TrialStatus, reports: ReportedMetrics, spec: ExperimentSpec
) -> TrialStatus:
    reading = (status.reading or Reading()).but(
        cursor=reports.cursor,
        best=dict(reports.best) or None,
        file_best=dict(reports.file_best) or None,
        diverged=tuple(sorted(reports.diverged)),
        unsure=tuple(sorted(reports.unsure)),
        incomplete=tuple(sorted(reports.incomplete)),
        inherited=tuple(sorted(reports.inherited)),
        unreadable=dict(reports.unreadable) or None,
        ambiguous=dict(reports.ambiguous) or None,
        sources=dict(reports.sources) or None,
        uses_helper=reports.uses_helper,
        step_is_printed=reports.step_is_printed,
        steps_before_restart=reports.steps_before_restart or None,
        steps_before_resume=reports.steps_before_resume or None,
        alerts=dict(reports.alerts) or None,
    )
    # An earlier value must not meet a constraint for a metric that ended as NaN.
    void = reports.diverged.intersection(spec.judged_metrics[len(spec.objectives) :])
    status = status.but(
        metrics={name: v for name, v in reports.latest.items() if name not in void} or None,
        step=reports.step,
        curve=Curve.of(reports.curve) if reports.curve else None,
        other_curves={name: Curve.of(each) for name, each in reports.other_curves.items()} or None,
        reading=None if reading == Reading() else reading,
    )
    values = [objective_value(objective, reports) for objective in spec.objectives]
    return set_values(add_rungs(status, reports.milestones, spec), *values)


def set_values(status: TrialStatus, *values: float | None) -> TrialStatus:
    known = tuple(value for value in values if value is not None)
    return status.but(
        value=values[0] if values else None,
        values=known if len(known) == len(values) > 1 else (),
        display=status.display.but(value=format_value(values[0] if values else None)),
    )


def add_rungs(
    status: TrialStatus, results: Mapping[int, Mapping[str, float]], spec: ExperimentSpec
) -> TrialStatus:
    known = {rung.fidelity for rung in status.rungs}
    new = [
        Rung(
            fidelity=fidelity,
            value=values.get(spec.objectives[0].metric),
            metrics={k: values[k] for k in spec.judged_metrics[1:] if k in values} or None,
        )
        for fidelity, values in sorted(results.items())
        if fidelity not in known
    ]
    return status.but(rungs=(*status.rungs, *new)) if new else status
