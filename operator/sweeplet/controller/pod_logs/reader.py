"""Parsing one container's log within the budget, and knowing where it may have a gap."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

from sweeplet.controller.pod_logs.budget import LogShare
from sweeplet.logs import ContainerLog, MetricQuery, ReportedMetrics, mark_gap

_SLICE_BYTES = 32 * 1024
# The kubelet looks every ten seconds for logs to rotate.
_WHOLE_FOR = timedelta(seconds=10)
_FIRST_LINE_WITHIN = timedelta(seconds=3)


class StartCheck:
    """Whether the start of a log may have been rotated away while nobody followed it.

    Once a line has been read, a gap shows in that line not coming back. Until then only the time
    can tell. `see` and `disconnect` return whether they have found it in doubt.
    """

    def __init__(self, started_at: datetime, *, done: bool) -> None:
        self._started_at = self._followed_until = started_at
        self._has_a_line = done
        self._is_late = False

    def connect(self, now: datetime) -> None:
        self._is_late = not self._has_a_line and now - self._followed_until > _WHOLE_FOR

    def see(self, chunk: bytes) -> bool:
        if not chunk or self._has_a_line:
            return False
        self._has_a_line = True
        return self._check(_find_time(chunk))

    def disconnect(self, now: datetime) -> bool:
        self._followed_until = now
        return self._check(None)

    def _check(self, first_line_at: datetime | None) -> bool:
        from_the_start = first_line_at and first_line_at - self._started_at <= _FIRST_LINE_WITHIN
        is_late, self._is_late = self._is_late, False
        return is_late and not from_the_start


class LogReader:
    """A `ContainerLog` that is fed in the budget's thread, and may be looked at meanwhile."""

    def __init__(
        self, share: LogShare, query: MetricQuery, earlier: ReportedMetrics, started_at: datetime
    ) -> None:
        self.reports = earlier
        self._share, self._query, self._started_at = share, query, started_at
        self._log = ContainerLog(query, earlier)
        self._start = StartCheck(started_at, done=earlier.cursor is not None)

    @property
    def position(self) -> str | None:
        return self.reports.cursor

    @property
    def tail(self) -> str:
        return self._log.tail

    @property
    def runner_notes(self) -> dict[str, str]:
        return self._log.runner_notes

    def connect(self, now: datetime) -> str | None:
        self._start.connect(now)
        return self._log.connect()

    async def feed(self, chunk: bytes) -> bool:
        if self._start.see(chunk):
            self._doubt_start()
        milestones = len(self.reports.milestones)
        for part in slice_up(chunk):
            await self._share.spend(partial(self._log.feed, part))
            self.reports = self._log.reports
        return len(self.reports.milestones) > milestones

    def disconnect(self, now: datetime, *, clean: bool) -> bool:
        if self._start.disconnect(now):
            self._doubt_start()
        whole = self._log.disconnect(clean=clean)
        self.reports = self._log.reports
        return whole

    async def finish(self) -> None:
        await self._share.spend(self._log.finish)
        self.reports = self._log.reports

    def skip_ahead(self) -> "LogReader":
        """Another reader, for a stream that leaves out what follows the text read so far."""
        earlier = mark_gap(self.reports, self._query, certain=True)
        return LogReader(self._share, self._query, earlier, self._started_at)

    def _doubt_start(self) -> None:
        self._log = ContainerLog(self._query, mark_gap(self.reports, self._query))
        self._log.connect()


def slice_up(chunk: bytes) -> Iterator[bytes]:
    return (chunk[start : start + _SLICE_BYTES] for start in range(0, len(chunk), _SLICE_BYTES))


def _find_time(line: bytes) -> datetime | None:
    try:
        time = datetime.fromisoformat(line.partition(b" ")[0].decode())
    except ValueError:
        return None
    return time if time.tzinfo else None
