"""What a served function has returned. It counts only for a metric that the trial never reports.

A function may return anything by chance, such as its last training loss. Only the reader of its
log, its termination message and its metrics file knows whether it has given its result otherwise.
"""

from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from sweeplet.logs.metrics.fold import add_reports
from sweeplet.logs.metrics.reports import MetricQuery, Report, ReportedMetrics
from sweeplet.logs.metrics.whole_text import repeats_last_report

_RETURNED = "returned"
"""Stored among a metric's sources, so that a later attempt may return it again."""
_COLUMNS = TypeAdapter(tuple[list[float], list[str]])


def add_returned(
    reports: ReportedMetrics, query: MetricQuery, note: str, *, granted: int | None = None
) -> ReportedMetrics:
    """Fold in the helper's note of values and names. A value with no name is the first metric."""
    try:
        numbers, names = _COLUMNS.validate_json(note)
    except ValidationError:  # Other output broke into the line.
        return reports
    given = dict(zip(query.metrics if names == [""] else names, numbers, strict=False))
    values = {k: v for k, v in given.items() if k in query.metrics and _is_open(reports, k)}
    if (first := next(iter(query.metrics), "")) in given.keys() - values.keys():
        reports = _warn_if_overruled(reports, query, given[first])
    if not values:
        return reports
    step = granted if first in values else reports.step
    sources = dict.fromkeys(values, (_RETURNED,))
    reports = add_reports(reports, query, [Report(values, step, from_helper=True)])
    return replace(reports, sources={**reports.sources, **sources})


def _is_open(reports: ReportedMetrics, name: str) -> bool:
    """Whether the trial is known to have reported it in no other way, in any attempt."""
    if name in reports.unsure or name in reports.unreadable:
        return False
    if name in reports.inherited:
        return reports.sources.get(name) == (_RETURNED,)
    return name not in reports.latest and name not in reports.diverged


def _warn_if_overruled(
    reports: ReportedMetrics, query: MetricQuery, value: float
) -> ReportedMetrics:
    name = query.metrics[0]
    is_same = repeats_last_report(Report({name: value}), reports, query)
    if is_same or name not in reports.latest or name in reports.inherited:
        return reports
    advice = (
        f"Its function returned another {name} than it had last reported, and the report counts. "
        "If the returned value is the result, give it to trial.report. If not, return nothing"
    )
    return replace(reports, ambiguous={name: advice, **reports.ambiguous})
