"""Following one pod's log, in which each attempt has a frame.

A follower takes text no faster than the budget lets it parse, and the rest waits in the node's log
files. If the kubelet rotates those first, the reader notices the gap, and still gets the end.
"""

import asyncio
import contextlib
import logging
import math
from collections.abc import AsyncGenerator, Callable, Collection
from dataclasses import replace
from datetime import datetime, timedelta

from sweeplet.controller.pod_logs.budget import LogShare
from sweeplet.controller.pod_logs.reader import LogReader, OpenAttempts, OpenFrame
from sweeplet.kube.api import Api, ApiError, Forbidden, NotFound, Unreachable
from sweeplet.logs import mark_gap
from sweeplet.plan.observed.log import FramedLog, LogError, ObservedLog
from sweeplet.workload.observed.pod import Pod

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


class Follower:
    def __init__(
        self,
        api: Api,
        namespace: str,
        pod: Pod,
        *,
        share: LogShare,
        attempts: OpenAttempts,
        now: Callable[[], datetime],
        wake: Callable[[], None],
    ) -> None:
        self._api, self._namespace, self._pod = api, namespace, pod
        self._share, self._attempts, self._now, self._wake = share, attempts, now, wake
        self._reader = LogReader(share, pod, attempts)
        self._live_at = self._skip_at = math.inf
        self._marked_at = -math.inf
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

    def keep_only(self, ids: Collection[str]) -> None:
        """Forget the frames of all other attempts."""
        self._reader.keep_only(ids)

    @property
    def observed(self) -> FramedLog:
        reader, done = self._reader, self.task.done()
        log = replace(
            reader.worker,
            silent_for=timedelta(seconds=max(0, _clock() - max(self._live_at, self._marked_at))),
            done=done,
            whole=done and self._saw_the_end and reader.saw_every_frame,
            error=self._error if self._failures > _FAILURES_IN_SILENCE else None,
        )
        shown = (each for each in reader.frames.items() if each[1].mark or not self._pod.is_worker)
        return replace(log, frames={key: self._observe(frame, log) for key, frame in shown})

    def _observe(self, frame: OpenFrame, log: FramedLog) -> ObservedLog:
        transcript, is_closed = frame.log.transcript, frame.mark and frame.mark["event"] != "begin"
        is_cut_short = log.done and not (is_closed or self._saw_the_end)
        return ObservedLog(
            reports=mark_gap(frame.reports, frame.log.query) if is_cut_short else frame.reports,
            mark=frame.mark,
            tail=transcript.tail,
            notes=transcript.notes,
            errors=transcript.errors,
            reported_at=frame.date_last_report(self._now()),
            pace=transcript.pace,
            quiet_for=frame.time_silence(_clock()),
            burst_at=self._reader.burst_at,
            live=_clock() >= self._live_at,
            done=bool(is_closed) or log.done,
            whole=log.whole,
            error=None if is_closed else log.error,
        )

    async def _skip_to_the_end(self) -> bool:
        """Far behind after the exit, settle for the last lines if the rest cannot matter.

        It skips only within the last frame, since a runner that has exited repeats no marks.
        """
        behind = self._reader
        frame = behind.frames.get(running := behind.running or "")
        if frame is None or _needs_every_line(frame):
            return False
        earlier = {running: mark_gap(frame.reports, frame.log.query, certain=True)}
        reader = LogReader(self._share, self._pod, replace(self._attempts, earlier=earlier.get))
        if not await self._read_last_lines(reader):
            return False
        await reader.finish()
        last = reader.frames.get(running)
        if last is None or reader.worker.count > max(1, behind.worker.count):
            return False
        if (
            skipped := not last.reports.unsure
            and last.reports.milestones == frame.reports.milestones
        ):
            reader.frames = behind.frames | reader.frames
            reader.worker = replace(reader.worker, counts=behind.worker.counts)
            self._reader = reader
        return skipped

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
                if await self._skip_to_the_end():
                    self._saw_the_end = True
                    raise _SkippedToTheEnd
        before, marks = self._reader.position, self._reader.marks
        has_news = await self._reader.feed(chunk)
        if self._reader.marks != marks:
            self._marked_at = _clock()
        self._live_at = min(self._live_at, _clock() + _CATCH_UP_SECONDS)
        if self._over.is_set() and self._reader.position != before:
            self._clear_error()
        if has_news:
            self._wake()

    async def _read_last_lines(self, reader: LogReader) -> bool:
        """Whether they all came."""
        stream = self._open(last_lines=_LAST_LINES)
        reader.connect(self._now())
        try:
            async with contextlib.aclosing(stream):
                while (chunk := await self._receive(stream, follow=False)) is not None:
                    await reader.feed(chunk)
        except (ApiError, TimeoutError):
            return False
        return reader.disconnect(self._now(), clean=True)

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


async def stop_followers(followers: dict[str, Follower], *, keep: Collection[str]) -> None:
    """Stop and remove all but those with these keys."""
    stopped = [followers.pop(key) for key in list(followers) if key not in keep]
    for follower in stopped:
        follower.task.cancel()
    await asyncio.gather(*(follower.task for follower in stopped), return_exceptions=True)
    for follower in stopped:
        del follower.task  # Its traceback leads back here, and the cycle would hold the log.


def _needs_every_line(frame: OpenFrame) -> bool:
    query = frame.log.query
    counts_steps = query.step_name and not frame.reports.step_is_printed
    return bool(query.take_best or query.alerts or counts_steps)


class _SkippedToTheEnd(Exception):
    pass


def _clock() -> float:
    return asyncio.get_running_loop().time()
