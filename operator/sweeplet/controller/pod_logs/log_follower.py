"""Following the log of an attempt that has a pod to itself."""

from collections.abc import Callable
from datetime import datetime

from sweeplet.controller.pod_logs.budget import LogShare
from sweeplet.controller.pod_logs.follower import Follower
from sweeplet.controller.pod_logs.progress import ReportClock, may_skip, skipped_nothing
from sweeplet.controller.pod_logs.reader import LogReader
from sweeplet.kube.api import Api
from sweeplet.logs import MetricQuery, ReportedMetrics, mark_gap
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.plan.observed.pod import Pod


class LogFollower(Follower[LogReader]):
    def __init__(
        self,
        api: Api,
        namespace: str,
        pod: Pod,
        *,
        share: LogShare,
        query: MetricQuery,
        earlier: ReportedMetrics,
        now: Callable[[], datetime],
        wake: Callable[[], None],
    ) -> None:
        self._query, self._clock = query, ReportClock(earlier)
        reader = LogReader(share, query, earlier, pod.started_at or pod.created_at)
        super().__init__(api, namespace, pod, reader=reader, now=now, wake=wake)

    @property
    def observed(self) -> ObservedLog:
        reports, done = self._reader.reports, self.task.done()
        return ObservedLog(
            reports=mark_gap(reports, self._query) if done and not self._saw_the_end else reports,
            tail=self._reader.tail,
            runner_notes=self._reader.runner_notes,
            reported_at=self._clock.note(reports, self._now()),
            live=self._is_live,
            done=done,
            error=self._lasting_error,
        )

    async def _skip_to_the_end(self) -> bool:
        before, reader = self._reader.reports, self._reader.skip_ahead()
        if not (may_skip(self._query, before) and await self._read_last_lines(reader)):
            return False
        if skipped := skipped_nothing(before, reader.reports):
            self._reader = reader
        return skipped
