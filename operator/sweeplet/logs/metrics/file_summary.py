"""The runner's summary of `metrics.file`. It replaces what the log said of the same metrics."""

from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from sweeplet.logs.metrics.fold import add_reports
from sweeplet.logs.metrics.reports import MetricQuery, Report, ReportedMetrics, ReportKind
from sweeplet.logs.metrics.steps import find_file_offset
from sweeplet.masking import mask_secrets
from sweeplet.protocol.curves import to_step
from sweeplet.protocol.metric_summary import Summary

_SUMMARY = TypeAdapter(Summary)


def parse_summary(line: str) -> Summary:
    try:
        summary = _SUMMARY.validate_json(line)
    except ValidationError:
        return Summary(problem="Other output broke into the runner's line about the metrics file")
    return replace(summary, problem=mask_secrets(summary.problem))


def add_summary(
    reports: ReportedMetrics, query: MetricQuery, summary: Summary, *, granted: int | None = None
) -> ReportedMetrics:
    if problem := summary.problem:
        voided = add_reports(
            reports, query, [Report(unreadable=dict.fromkeys(query.metrics, problem))]
        )
        return replace(voided, unsure=frozenset(), incomplete=frozenset(), file_fix=summary.fix)
    last = {k: v for k, v in summary.last.items() if k in query.metrics}
    printed = {*reports.latest, *reports.diverged, *reports.unreadable} - reports.inherited
    lacks = {k: v for k, v in summary.lacks.items() if k not in printed}
    shift, had_steps = 0, reports.step_is_printed
    if query.metrics and query.metrics[0] in last:
        reports, shift = _add_curve(reports, query, summary, granted)
    if not (had_steps or shift):  # The log's reports were only counted, and a history is better.
        histories = {name for name, curve in summary.other_curves.items() if len(curve) > 1}
        kept = {k: v for k, v in reports.other_curves.items() if k not in histories}
        reports = replace(reports, other_curves=kept)
    reports = _add_other_curves(reports, query, summary, shift)
    reports = add_reports(reports, query, [Report(last, kind=ReportKind.PARTIAL, unreadable=lacks)])
    best = dict(reports.file_best)
    for name, extremes in summary.extremes.items():
        choose = max if name in query.maximize else min
        best[name] = choose(*extremes, best.get(name, extremes[0]))
    return replace(
        reports,
        best={k: v for k, v in reports.best.items() if k not in last}
        | {k: v for k, v in best.items() if k in last},
        file_best=best,
        file_spans={k: v for k, v in summary.spans.items() if k in query.take_best},
        file_is_kept=summary.is_kept,
        file_counters=tuple(summary.counters),
        incomplete=reports.incomplete.difference(last),
        ambiguous={k: v for k, v in reports.ambiguous.items() if k not in last},
    )


def _add_curve(
    reports: ReportedMetrics, query: MetricQuery, summary: Summary, granted: int | None
) -> tuple[ReportedMetrics, int]:
    """Add the file's curve of the first metric. Also return the offset of its steps."""
    name, is_counted = query.metrics[0], summary.is_counted
    points = [(at, v) for step, v in summary.curve if (at := to_step(step)) is not None]
    if not points:
        return reports, 0
    is_history = len(points) > 1
    shift = find_file_offset(reports, name, points[-1][0], granted) if is_counted else 0
    # The file goes over steps that the log has shown, which is no restart of the training.
    start = ReportedMetrics(
        step=reports.step,
        curve=() if is_history and not (reports.step_is_printed or shift) else reports.curve,
    )
    redrawn = add_reports(start, query, [Report({name: v}, at + shift) for at, v in points])
    return replace(
        reports,
        step=redrawn.step,
        curve=redrawn.curve,
        step_is_printed=reports.step_is_printed or not is_counted,
    ), shift


def _add_other_curves(
    reports: ReportedMetrics, query: MetricQuery, summary: Summary, shift: int
) -> ReportedMetrics:
    """Add the file's other curves. A lone value with no step gets the trial's last step."""
    more = [
        Report({name: value}, at + shift)
        for name, curve in summary.other_curves.items()
        for step, value in curve
        if name in query.metrics[1:] and (at := to_step(step)) is not None
    ]
    lone = {
        k: v
        for k, v in summary.last.items()
        if k in query.metrics[1:] and k not in summary.other_curves
    }
    more.append(Report(lone, 1 if reports.step is None else reports.step))
    return replace(reports, other_curves=add_reports(reports, query, more).other_curves)
