"""What a follower makes of an attempt's reports as they change."""

from datetime import datetime

from sweeplet.logs import MetricQuery, ReportedMetrics


class ReportClock:
    def __init__(self, earlier: ReportedMetrics) -> None:
        self._reported = _summarize(earlier)
        self._reported_at: datetime | None = None

    def note(self, reports: ReportedMetrics, now: datetime) -> datetime | None:
        """Returns when the last report was first noted."""
        if _summarize(reports) != self._reported:
            self._reported, self._reported_at = _summarize(reports), now
        return self._reported_at


def may_skip(query: MetricQuery, before: ReportedMetrics) -> bool:
    """Whether the last lines alone can give the result."""
    counts_steps = query.step_name and not before.step_is_printed
    return not (query.take_best or query.alerts or counts_steps)


def skipped_nothing(before: ReportedMetrics, after: ReportedMetrics) -> bool:
    """Whether they did."""
    return not after.unsure and after.milestones == before.milestones


def _summarize(reports: ReportedMetrics) -> object:
    return reports.step, reports.latest, reports.diverged
