"""Following a worker's log, in which each attempt has a frame."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime
from functools import partial

from sweeplet.controller.pod_logs.budget import LogShare
from sweeplet.controller.pod_logs.follower import Follower
from sweeplet.controller.pod_logs.progress import may_skip, skipped_nothing
from sweeplet.controller.pod_logs.worker_reader import OpenFrame, WorkerReader
from sweeplet.kube.api import Api
from sweeplet.logs import MetricQuery, ReportedMetrics, mark_gap
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.plan.observed.pod import Pod
from sweeplet.plan.observed.worker_log import Frame, WorkerLog
from sweeplet.runner.worker_protocol import Mark


class WorkerFollower(Follower[WorkerReader]):
    """`earlier` gives the stored reports of an open attempt, and None for any other id."""

    def __init__(
        self,
        api: Api,
        namespace: str,
        pod: Pod,
        *,
        share: LogShare,
        query: Callable[[], MetricQuery],
        earlier: Callable[[str], ReportedMetrics | None],
        now: Callable[[], datetime],
        wake: Callable[[], None],
    ) -> None:
        self._make_reader = partial(WorkerReader, share, pod, query)
        super().__init__(api, namespace, pod, reader=self._make_reader(earlier), now=now, wake=wake)

    def keep_only(self, ids: Collection[str]) -> None:
        """Forget the frames of all other attempts."""
        self._reader.keep_only(ids)

    @property
    def observed(self) -> WorkerLog:
        reader, done, now = self._reader, self.task.done(), self._now()
        return replace(
            reader.worker,
            frames={
                key: self._observe(frame, frame.mark, now)
                for key, frame in reader.frames.items()
                if frame.mark
            },
            done=done,
            whole=done and self._saw_the_end and reader.saw_every_frame,
            error=self._lasting_error,
        )

    def _observe(self, frame: OpenFrame, mark: Mark, now: datetime) -> Frame:
        reports, is_closed = frame.reports, mark["event"] != "begin"
        done = is_closed or self.task.done()
        is_cut_short = done and not (is_closed or self._saw_the_end)
        log = ObservedLog(
            reports=mark_gap(reports, frame.log.query) if is_cut_short else reports,
            tail=frame.log.transcript.tail,
            runner_notes=frame.log.transcript.runner_notes,
            reported_at=frame.clock.note(reports, now),
            live=self._is_live,
            done=done,
            error=None if is_closed else self._lasting_error,
        )
        return Frame(mark=mark, log=log)

    async def _skip_to_the_end(self) -> bool:
        """Only within the last frame, since a worker that has exited repeats no marks."""
        running = self._reader.running or ""
        frame = self._reader.frames.get(running)
        if frame is None or not may_skip(frame.log.query, frame.reports):
            return False
        earlier = mark_gap(frame.reports, frame.log.query, certain=True)
        reader = self._make_reader({running: earlier}.get)
        if not await self._read_last_lines(reader):
            return False
        await reader.finish()
        last = reader.frames.get(running)
        if last is None or reader.worker.count != self._reader.worker.count:
            return False
        if skipped := skipped_nothing(frame.reports, last.reports):
            self._reader.frames[running] = last
            self._reader.worker = reader.worker
        return skipped
