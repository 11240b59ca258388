"""Splitting a pod's log into frames within the budget, and parsing those of open attempts."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

from sweeplet.controller.pod_logs.budget import LogShare
from sweeplet.controller.pod_logs.start_check import StartCheck
from sweeplet.logs import (
    FrameLog,
    LaneSplitter,
    LogStream,
    MetricQuery,
    Piece,
    ReportedMetrics,
    SingleFrame,
)
from sweeplet.plan.observed.log import FramedLog
from sweeplet.protocol.marks import Mark
from sweeplet.protocol.pod import ONLY_ATTEMPT
from sweeplet.workload.observed.pod import Pod

_SLICE_BYTES = 32 * 1024
_SPLIT_ON_THE_LOOP_BYTES = 2048
"""Splitting so little costs less than handing it to the thread."""
_PACE_OF_LAST = 8


@dataclass(frozen=True)
class OpenAttempts:
    """What a reader asks when it meets an attempt."""

    query: Callable[[], MetricQuery]
    earlier: Callable[[str], ReportedMetrics | None]
    """The stored reports of an open attempt, and None for any other id."""


class OpenFrame:
    """An open attempt's frame. `mark` and `reports` are copies, since the thread may be at work."""

    def __init__(self, query: MetricQuery, earlier: ReportedMetrics, *, is_only: bool) -> None:
        self.log = FrameLog(query, earlier, is_only=is_only)
        self.mark: Mark | None = None
        self.reports = earlier
        self._progress = earlier.step, earlier.latest, earlier.diverged
        self._reported_at: datetime | None = None
        self._lines, self._heard_at = -1, 0.0

    def date_last_report(self, now: datetime) -> datetime | None:
        """Return when the last report was first seen, which is now if it is new."""
        progress = self.reports.step, self.reports.latest, self.reports.diverged
        if progress != self._progress:
            self._progress, self._reported_at = progress, now
        return self._reported_at

    def time_silence(self, clock: float) -> timedelta:
        """Return how long ago a new line was last seen, or else the frame itself."""
        if (lines := self.log.transcript.pace.lines) != self._lines:
            self._lines, self._heard_at = lines, clock
        return timedelta(seconds=clock - self._heard_at)

    def publish(self) -> bool:
        """Returns whether there is something to act on."""
        before = self._summarize()
        self.mark, self.reports = self.log.mark, self.log.transcript.reports
        return self._summarize() != before

    def _summarize(self) -> object:
        return self.mark and self.mark["event"], len(self.reports.milestones)


_Work = list[tuple[OpenFrame, Piece]]


class LogReader:
    """Turns a pod's log into frames. It can be looked at while the budget's thread parses."""

    def __init__(self, share: LogShare, pod: Pod, attempts: OpenAttempts) -> None:
        self.frames: dict[str, OpenFrame] = {}
        self.worker = FramedLog()
        """What the marks say of the runner itself."""
        self.marks = 0
        """Rises whenever every busy lane has printed another."""
        self.burst_at: datetime | None = None
        self._running: dict[int, tuple[str, datetime | None]] = {}
        """Each busy lane's attempt, and when that began."""
        if not pod.is_worker:
            self._running[0] = ONLY_ATTEMPT, None
        self._heard: set[int] = set()
        self._share, self._attempts = share, attempts
        self._splitter = LaneSplitter(pod.uid) if pod.is_worker else SingleFrame(pod.uid)
        only = None if pod.is_worker else self._open(ONLY_ATTEMPT)
        cursor = only.log.transcript.resumes_at if only else b""
        self._stream = LogStream(self._splitter, cursor)
        self._start = StartCheck(pod.started_at or pod.created_at, done=bool(cursor))
        self._durations: deque[float] = deque(maxlen=_PACE_OF_LAST)

    @property
    def running(self) -> str | None:
        """The attempt that runs, unless the pod has several lanes."""
        return self._running[0][0] if 0 in self._running else None

    @property
    def position(self) -> bytes:
        return self._stream.position

    @property
    def saw_every_frame(self) -> bool:
        return self._splitter.saw_every_frame

    def keep_only(self, ids: Collection[str]) -> None:
        self.frames = {key: frame for key, frame in self.frames.items() if key in ids}

    def connect(self, now: datetime) -> str | None:
        self._start.connect(now)
        return self._stream.connect()

    async def feed(self, chunk: bytes) -> bool:
        if self._start.see(chunk):
            self._splitter.doubt_start()
        has_news = False
        for start in range(0, len(chunk), _SLICE_BYTES):
            part = chunk[start : start + _SLICE_BYTES]
            if len(part) <= _SPLIT_ON_THE_LOOP_BYTES:
                self._stream.feed(part)
            else:
                await self._share.spend(partial(self._stream.feed, part))
            has_news |= await self._parse()
        return has_news

    def disconnect(self, now: datetime, *, clean: bool) -> bool:
        if self._start.disconnect(now):
            self._splitter.doubt_start()
        whole = self._stream.disconnect(clean=clean)
        # All that this can bring is a gap, which has no text to parse.
        work = self._address(self._splitter.take())
        _add_all(work)
        _publish(work)
        return whole

    async def finish(self) -> None:
        await self._share.spend(self._stream.finish)
        self._splitter.finish()
        await self._parse()
        self.burst_at = self._stream.find_burst()
        for frame in self.frames.values():
            frame.log.finish()
            frame.publish()

    async def _parse(self) -> bool:
        pieces = self._splitter.take()
        work = self._address(pieces)
        if any(piece.is_text for _, piece in work):
            await self._share.spend(partial(_add_all, work))
        else:
            _add_all(work)
        before = self.worker
        for piece in pieces:
            if isinstance(piece.content, dict):
                self._note_mark(piece.content, piece.time)
        return _publish(work) or self.worker != before

    def _address(self, pieces: list[Piece]) -> _Work:
        work: _Work = []
        for piece in pieces:
            if piece.id is None:
                work += ((frame, piece) for frame in self.frames.values())
                continue
            if frame := self.frames.get(piece.id) or self._open(piece.id):
                work.append((frame, piece))
        return work

    def _open(self, key: str) -> OpenFrame | None:
        if (earlier := self._attempts.earlier(key)) is None:
            return None
        self.frames[key] = OpenFrame(self._attempts.query(), earlier, is_only=key == ONLY_ATTEMPT)
        return self.frames[key]

    def _note_mark(self, mark: Mark, at: datetime) -> None:
        lane, worker = mark.get("lane", 0), self.worker
        counts = {**worker.counts, lane: max(worker.counts.get(lane, 0), mark.get("count", 0))}
        is_running = lane in self._running and self._running[lane][0] == mark["id"]
        if mark["event"] == "begin":
            if not is_running:
                self._running[lane] = mark["id"], _time(mark.get("startedAt"), at)
            worker = replace(worker, idle_since=None)
        elif mark["event"] == "end" and (
            not mark.get("again") or is_running or self._knows_nothing
        ):
            ended = _time(mark.get("finishedAt"), at)
            if mark.get("count") == 2:
                self._durations.clear()  # The first attempt's time includes the script's loading.
            self._durations.append((ended - _time(mark.get("startedAt"), ended)).total_seconds())
            pace = timedelta(seconds=max(0, sum(self._durations)) / len(self._durations))
            worker = replace(worker, pace=pace if mark.get("code") == 0 else None, idle_since=ended)
            self._running.pop(lane, None)
        self._heard.add(lane)
        if self._heard.issuperset(self._running):
            self.marks, self._heard = self.marks + 1, set()
        self.worker = replace(
            worker,
            counts=counts,
            busy_since=max((since for _, since in self._running.values() if since), default=None),
            busy_lanes=len(self._running),
            is_closing=worker.is_closing or bool(mark.get("closing")),
        )

    @property
    def _knows_nothing(self) -> bool:
        return not (self.worker.busy_since or self.worker.idle_since)


def _add_all(work: _Work) -> None:
    for frame, piece in work:
        frame.log.add(piece)


def _publish(work: _Work) -> bool:
    return sum(frame.publish() for frame in {frame for frame, _ in work}) > 0


def _time(seconds: float | None, default: datetime) -> datetime:
    return default if seconds is None else datetime.fromtimestamp(seconds, UTC)
