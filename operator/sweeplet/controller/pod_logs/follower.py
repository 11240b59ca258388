"""Following one pod's log.

A follower takes text no faster than the budget lets it parse, and the rest waits in the node's log
files. If the kubelet rotates those first, the reader notices the gap, and still gets the end.
"""

import asyncio
import contextlib
import logging
import math
from collections.abc import AsyncGenerator, Callable
from datetime import datetime

from sweeplet.controller.pod_logs.budget import LogShare
from sweeplet.controller.pod_logs.reader import LogReader
from sweeplet.kube.api import Api, ApiError, Forbidden, NotFound, Unreachable
from sweeplet.logs import MetricQuery, ReportedMetrics, mark_gap
from sweeplet.plan.observed.log import LogError, ObservedLog
from sweeplet.plan.observed.pod import Pod

logger = logging.getLogger(__name__)

_IDLE_SECONDS = 60
_IDLE_SECONDS_AT_THE_END = 5
_CATCH_UP_SECONDS = 3
_STEADY_SECONDS = 3
_BACKLOG_BYTES = 16 * 1024
"""A chunk this large has piled up while the follower waited for its turn."""
_SKIP_AFTER_SECONDS = 20
_LAST_LINES = 2000
_RETRY_SECONDS = (2, 1, 2, 4, 8)
"""By the number of reads that have failed in a row."""
_FAILURES_IN_SILENCE = 2


class LogFollower:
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
        self._api, self._namespace, self._pod = api, namespace, pod
        self._query, self._now, self._wake = query, now, wake
        self._reader = LogReader(share, query, earlier, pod.started_at or pod.created_at)
        self._reported = _reports(earlier)
        self._reported_at: datetime | None = None
        self._live_at = self._skip_at = math.inf
        self._saw_the_end = False
        self._error: LogError | None = None
        self._failures = 0
        self._over = asyncio.Event()
        self._idle: asyncio.Timeout | None = None
        self.update_pod(pod)
        self.task = asyncio.create_task(self._run(), name=f"follow {namespace}/{pod.name}")
        self.task.add_done_callback(lambda _: wake())

    def update_pod(self, pod: Pod) -> None:
        self._pod = pod
        if pod.is_over and not self._over.is_set():
            self._over.set()
            self._skip_at = _clock() + _SKIP_AFTER_SECONDS
            if self._idle and not self._idle.expired():
                self._idle.reschedule(_clock() + _IDLE_SECONDS_AT_THE_END)

    @property
    def observed(self) -> ObservedLog:
        reports, done = self._reader.reports, self.task.done()
        if _reports(reports) != self._reported:
            self._reported, self._reported_at = _reports(reports), self._now()
        return ObservedLog(
            reports=mark_gap(reports, self._query) if done and not self._saw_the_end else reports,
            tail=self._reader.tail,
            runner_warning=self._reader.runner_warning,
            reported_at=self._reported_at,
            live=_clock() >= self._live_at,
            done=done,
            error=self._error if self._failures > _FAILURES_IN_SILENCE else None,
        )

    async def _run(self) -> None:
        try:
            with contextlib.suppress(_SkippedToTheEnd):
                while not self._over.is_set():
                    await self._read(follow=True)
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._over.wait(), self._retry_seconds())
                # A stream also ends when its connection does, so read once more after the exit.
                while not await self._read(follow=False):
                    if not self._may_have_a_result():
                        break
                    await asyncio.sleep(self._retry_seconds())
            await self._reader.finish()
        except Exception:
            self._saw_the_end = False
            logger.exception("Cannot read the log of %s/%s", self._namespace, self._pod.name)

    def _may_have_a_result(self) -> bool:
        return not (self._pod.gone or self._pod.disturbance or self._pod.kubelet_reason)

    def _retry_seconds(self) -> float:
        return _RETRY_SECONDS[min(self._failures, len(_RETRY_SECONDS) - 1)]

    async def _read(self, *, follow: bool) -> bool:
        """Whether there is nothing more to be had for now."""
        stream = self._open(since=self._reader.connect(self._now()), follow=follow)
        opened, error = False, None
        try:
            async with contextlib.aclosing(stream), contextlib.AsyncExitStack() as cleanup:
                while (chunk := await self._receive(stream, follow=follow)) is not None:
                    if follow and not opened:  # A stream that stays open works, even in silence.
                        loop = asyncio.get_running_loop()
                        cleanup.callback(loop.call_later(_STEADY_SECONDS, self._clear_error).cancel)
                    opened = True
                    await self._feed(chunk)
        except (ApiError, TimeoutError) as caught:
            error = caught
        whole = opened and self._reader.disconnect(self._now(), clean=error is None)
        if isinstance(error, NotFound):
            return True
        self._saw_the_end = whole or (self._saw_the_end and not follow)
        # A quiet trial and a dead connection look alike; a new stream tells them apart.
        if whole or (follow and opened and isinstance(error, TimeoutError)):
            self._clear_error()
        else:
            self._note_error(error or ApiError("its node sent no log"), opened=opened)
        return whole

    def _open(
        self, *, since: str | None = None, follow: bool = False, last_lines: int | None = None
    ) -> AsyncGenerator[bytes]:
        where = self._namespace, self._pod.name, self._pod.container
        return self._api.log(*where, since=since, follow=follow, last_lines=last_lines)

    async def _receive(self, stream: AsyncGenerator[bytes], *, follow: bool) -> bytes | None:
        is_ending = follow and self._over.is_set()
        seconds = _IDLE_SECONDS_AT_THE_END if is_ending else _IDLE_SECONDS
        try:
            async with asyncio.timeout(seconds) as idle:
                self._idle = idle if follow else None
                return await anext(stream, None)
        finally:
            self._idle = None

    async def _feed(self, chunk: bytes) -> None:
        if len(chunk) >= _BACKLOG_BYTES:
            self._live_at = math.inf
            if _clock() >= self._skip_at:
                self._skip_at = math.inf
                await self._try_skipping()
        before = self._reader.reports
        await self._reader.feed(chunk)
        after = self._reader.reports
        self._live_at = min(self._live_at, _clock() + _CATCH_UP_SECONDS)
        if self._over.is_set() and after.cursor != before.cursor:
            self._clear_error()
        if len(after.milestones) > len(before.milestones):
            self._wake()

    async def _try_skipping(self) -> None:
        """Far behind after the exit, settle for the last lines if the rest cannot matter."""
        query, before = self._query, self._reader.reports
        counts_steps = query.step_name and not before.step_is_printed
        if query.take_best or query.alerts or counts_steps:
            return
        reader, stream = self._reader.skip_ahead(), self._open(last_lines=_LAST_LINES)
        reader.connect(self._now())
        try:
            async with contextlib.aclosing(stream):
                while (chunk := await self._receive(stream, follow=False)) is not None:
                    await reader.feed(chunk)
        except (ApiError, TimeoutError):
            return
        whole, after = reader.disconnect(self._now(), clean=True), reader.reports
        if whole and not after.unsure and after.milestones == before.milestones:
            self._reader, self._saw_the_end = reader, True
            raise _SkippedToTheEnd

    def _note_error(self, error: Exception, *, opened: bool) -> None:
        message = str(error) or "timed out"
        logger.debug("The log of %s/%s broke off: %s", self._namespace, self._pod.name, message)
        hits_every_pod = isinstance(error, Forbidden | Unreachable) and not opened
        # The first words are kept: later ones differ in a port number, and would each cost a write.
        if self._error is None or self._error.hits_every_pod != hits_every_pod:
            self._error = LogError(
                message=message, since=self._now(), hits_every_pod=hits_every_pod
            )
        self._live_at = math.inf
        self._failures += 1
        if self._failures > _FAILURES_IN_SILENCE:
            self._wake()

    def _clear_error(self) -> None:
        self._error, self._failures = None, 0


class _SkippedToTheEnd(Exception):
    pass


def _reports(reports: ReportedMetrics) -> object:
    return reports.step, reports.latest, reports.diverged


def _clock() -> float:
    return asyncio.get_running_loop().time()
