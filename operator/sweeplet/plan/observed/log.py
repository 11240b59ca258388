"""What has been read of a pod's log, and of each attempt's part of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sweeplet.logs import (
    MetricQuery,
    ReportedMetrics,
    add_returned,
    add_summary,
    add_termination_message,
    parse_summary,
)
from sweeplet.logs.stream.pace import Pace
from sweeplet.protocol.marks import Mark
from sweeplet.protocol.pod import METRICS_READ, METRICS_UNCHANGED, RETURNED


@dataclass(frozen=True, kw_only=True)
class LogError:
    """Why several reads of a log in a row have failed."""

    message: str
    since: datetime
    hits_every_pod: bool
    """The API server itself refuses, or does not answer."""


@dataclass(frozen=True, kw_only=True)
class ObservedLog:
    """One attempt's part of a log."""

    reports: ReportedMetrics
    mark: Mark | None = None
    """The runner's latest: a begin while it runs, and then an end or a return."""
    tail: str = ""
    notes: Mapping[str, str] = field(default_factory=dict)
    """What the runner and `sweeplet.trial` have said, by the beginning of the line."""
    errors: Sequence[tuple[datetime, str]] = ()
    """The last lines that name an exception, and when each was printed."""
    reported_at: datetime | None = None
    pace: Pace = field(default_factory=Pace)
    quiet_for: timedelta = timedelta()
    """How long this operator has looked for a new line of the attempt, and seen none."""
    burst_at: datetime | None = None
    """When the last line was printed, if output was fast until then."""
    live: bool = False
    """The log is being followed, and the reader has caught up."""
    done: bool = False
    """Nothing more will be read."""
    whole: bool = False
    """It is done, and no line of the pod's log was missed."""
    error: LogError | None = None

    @property
    def end_mark(self) -> Mark | None:
        return self.mark if self.mark and self.mark["event"] == "end" else None

    @property
    def tells_of_metrics_file(self) -> bool:
        return METRICS_READ in self.notes or METRICS_UNCHANGED in self.notes

    def add_last_words(
        self, message: str, query: MetricQuery, *, granted: int | None = None
    ) -> ReportedMetrics:
        """Return the reports with the termination message, metrics file and returned value."""
        reports = add_termination_message(self.reports, query, message)
        if line := self.notes.get(METRICS_READ):
            reports = add_summary(reports, query, parse_summary(line), granted=granted)
        elif line := self.notes.get(METRICS_UNCHANGED):
            reports = add_summary(reports, query, summary := parse_summary(line), granted=granted)
            reports = replace(reports, inherited=reports.inherited.union(summary.last))
        if line := self.notes.get(RETURNED):
            reports = add_returned(reports, query, line, granted=granted)
        return reports


@dataclass(frozen=True, kw_only=True)
class FramedLog:
    """A pod's log, with a frame for each attempt. A pod of an attempt's own has just one."""

    frames: Mapping[str, ObservedLog] = field(default_factory=dict)
    """Those of the open attempts, by id. On a worker, only those of which a mark has been read."""
    counts: Mapping[int, int] = field(default_factory=dict)
    """How many attempts the runner has begun, by lane. With no lanes, all are lane 0's."""
    busy_lanes: int = 0
    is_closing: bool = False
    """One of its lanes has left, so it begins no more attempts."""
    pace: timedelta | None = None
    """How long its last few attempts took, on average. None unless the last one exited with 0."""
    busy_since: datetime | None = None
    """When the latest of the attempts that it is running began."""
    idle_since: datetime | None = None
    """When its last attempt ended, unless another has begun."""
    silent_for: timedelta = timedelta()
    """How long the log has been followed, with nothing left to read, and has brought no mark."""
    done: bool = False
    """The container has ended, and nothing more will be read."""
    whole: bool = False
    """It is done, and no part was missed. So an attempt with no frame never began."""
    error: LogError | None = None

    @property
    def count(self) -> int:
        return sum(self.counts.values())
