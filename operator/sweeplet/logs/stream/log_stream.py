"""The lines of one container's log, each once, across reconnects and rotations.

The kubelet says nothing when it loses or repeats lines. Whenever a stream starts or jumps back,
the last line read has to come by again. Up to that line all is a replay, and if it never comes,
there is a gap.
"""

import re
from bisect import bisect_left, bisect_right
from collections import deque
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Protocol

from sweeplet.logs.lines import TO_BE_CONTINUED, LineSplitter
from sweeplet.logs.stream.positions import LineRun, Positions, replay_from, time_of

_PIPE_BYTES = 64 * 1024
"""A runtime cannot be behind on output that fits in the container's pipe."""
_RECENT_LINES = 100
_PAUSE = timedelta(seconds=1)
_BURST = timedelta(seconds=2)
"""Output is fast if it fills the pipe within this."""

_CANNOT_FOLLOW = re.compile(rb"failed to create fsnotify watcher[^\n]{0,200}$")
"""The kubelet says this only once it has sent all there is so far."""


class LineSink(Protocol):
    def add(self, positions: list[bytes], texts: list[bytes]) -> None: ...

    def add_cut_off(self, texts: list[bytes]) -> None:
        """The log's last line, of which the rest may have been dropped."""

    def note_gap(self) -> None:
        """Lines were lost here."""

    def note_gap_before(self, position: bytes) -> None:
        """Lines were lost before one that has been added already."""


class LogStream:
    """Call `connect`, `feed` and `disconnect` for each stream, and `finish` after the last.

    The first stream starts at the beginning of the newest log file, and has to bring the line at
    `cursor`.
    """

    def __init__(self, sink: LineSink, cursor: bytes = b"") -> None:
        self.position = b""
        """That of the last line read."""
        self._sink = sink
        self._lines = LineSplitter()
        self._positions = Positions()
        self._first = b""
        self._cursor = self._awaited = cursor
        self._has_lines = self._had_gap = self._is_in_long_line = False
        self._size = 0
        self._recent: deque[bytes] = deque(maxlen=_RECENT_LINES)
        self._last_runs: deque[tuple[int, list[bytes], list[bytes]]] = deque()
        # A stream's last line, if it had no newline: more of it may come, until the container ends.
        self._open_line: list[LineRun] = []

    def find_burst(self) -> datetime | None:
        """Return when the last line was printed, if output was so fast that a runtime may lag."""
        size = 0
        for _, positions, texts in reversed(self._last_runs):
            for position, text in zip(reversed(positions), reversed(texts), strict=True):
                if (size := size + len(text) + 1) > _PIPE_BYTES:
                    last = time_of(self.position)
                    return last if last - time_of(position) < _BURST else None
        return None

    def connect(self) -> str | None:
        """Begin a stream. Returns the `sinceTime` to ask for."""
        since = replay_from(self.position) if self.position else b""
        self._lines, self._positions, self._has_lines = LineSplitter(), Positions(since), False
        self._awaited = max(self.position, self._cursor)
        return f"{since.decode()}Z" if since else None

    def feed(self, chunk: bytes) -> None:
        for batch in self._lines.feed(chunk):
            for run in self._positions.place(batch):
                self._has_lines = True
                self._take(run)

    def disconnect(self, *, clean: bool) -> bool:
        """End a stream. Returns whether it was really the log, read to its present end."""
        rest = self._lines.take_rest()
        if not clean:
            return False
        rest, cannot_follow = _CANNOT_FOLLOW.subn(b"", rest)
        open_line = self._positions.place([rest]) if rest else []
        stray = self._positions.stray
        if stray is not None or cannot_follow:
            was_all_sent = stray is None or _CANNOT_FOLLOW.match(stray)
            if not (was_all_sent and (self._has_lines or open_line)):
                return False
        if open_line:
            self._open_line = open_line
        if self._awaited and not any(run.positions == [self._awaited] for run in open_line):
            self._note_gap()
        return True

    def finish(self) -> None:
        """Pass on a last line that has no newline, once the container has ended."""
        if rest := self._lines.take_rest():
            self._open_line = self._positions.place([rest]) or self._open_line
        unread = [run for run in self._open_line if run.positions[-1] > self.position]
        if unread and self._may_be_cut_off(unread[-1].positions[-1]):
            self._sink.add_cut_off(unread[-1].texts)
            self._note_gap()
        else:
            for run in self._open_line:
                self._take(run)
        self._open_line = []

    def _may_be_cut_off(self, end: bytes) -> bool:
        """Whether the runtime may have dropped the rest of the last line as the container ended.

        It does so if it is behind, which it is not on a short output, nor after a pause. A line so
        long that it came in pieces is a progress bar, which needs no newline.
        """
        is_short = self._size <= _PIPE_BYTES and not self._had_gap
        if is_short or self._is_in_long_line:
            return False
        times = map(time_of, (*self._recent, end))
        return all(later - earlier < _PAUSE for earlier, later in pairwise(times))

    def _take(self, run: LineRun) -> None:
        positions = run.positions
        if run.is_replay:
            self._note_replay(positions[0])
        if self._awaited and positions[-1] >= self._awaited:
            if positions[bisect_left(positions, self._awaited)] != self._awaited:
                self._note_gap()
            self._awaited = b""
        start = bisect_right(positions, self.position)
        if start < len(positions):
            self._first, self.position = self._first or positions[start], positions[-1]
            self._recent.extend(positions[start:][-_RECENT_LINES:])
            texts = run.texts[start:]
            self._remember(positions[start:], texts)
            self._is_in_long_line = texts[-1].endswith(TO_BE_CONTINUED)
            self._sink.add(positions[start:], texts)

    def _remember(self, positions: list[bytes], texts: list[bytes]) -> None:
        """Keep just over a pipe's worth of the last lines."""
        size = sum(map(len, texts)) + len(texts)
        self._last_runs.append((size, positions, texts))
        self._size += size
        while self._size - self._last_runs[0][0] > _PIPE_BYTES:
            self._size -= self._last_runs.popleft()[0]

    def _note_gap(self) -> None:
        self._had_gap = True
        self._recent.clear()
        self._sink.note_gap()

    def _note_replay(self, start: bytes) -> None:
        """Note that the stream has jumped back, and a gap if it jumped to a later file.

        A kubelet that fell behind skips to the newest file, and then opens it once more. So the
        place that it jumps back to is the only trace of where lines were lost.
        """
        self._awaited = max(self.position, self._cursor)
        if start > self._first:
            self._had_gap = True
            self._sink.note_gap_before(start)
