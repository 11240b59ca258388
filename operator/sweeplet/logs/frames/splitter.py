"""Deciding which attempt each line of a worker's log belongs to.

A begin vouches for the lines after it, until there is a gap or its repeat is due: the kubelet can
skip a whole file and say nothing. Other lines are held until a mark claims them, or are dropped.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum, auto

from sweeplet.logs.stream.positions import LineRun, position_at, time_of
from sweeplet.protocol.marks import REPEAT_SECONDS, Mark, claims_lines, is_first, parse_mark
from sweeplet.protocol.pod import ONLY_ATTEMPT, mark_prefix

_HELD_BYTES = 1024 * 1024
_VOUCHED_FOR = timedelta(seconds=REPEAT_SECONDS)


class Loss(Enum):
    HERE = auto()
    PERHAPS = auto()
    """Before the first line, unless the step of the first report shows otherwise."""
    BEFORE = auto()
    """Before the piece's position, in whichever frame that was."""
    SINCE_MARK = auto()
    """Somewhere since the frame's last mark, so its lines since then may be another's."""


@dataclass(frozen=True)
class CutOff:
    texts: list[bytes]


@dataclass(frozen=True)
class Piece:
    id: str | None
    """The attempt. None is for all."""
    position: bytes
    content: Mark | LineRun | CutOff | Loss

    @property
    def is_text(self) -> bool:
        return isinstance(self.content, LineRun)

    @property
    def time(self) -> datetime:
        return time_of(self.position)


class FrameSplitter:
    """A `LineSink`, from which `take` gets the pieces of each frame in order."""

    def __init__(self, pod_uid: str) -> None:
        self._count = 0
        self._prefix = mark_prefix(pod_uid).encode()
        self._pieces: list[Piece] = []
        self._owner: str | None = None
        self._last_begun = ""
        self._position = self._marked_at = self._vouched_until = b""
        self._held: deque[tuple[int, LineRun]] = deque()
        self._held_bytes = 0
        self._missed_a_frame = self._is_after_gap = False

    @property
    def saw_every_frame(self) -> bool:
        return not (self._missed_a_frame or self._is_after_gap)

    def take(self) -> list[Piece]:
        pieces, self._pieces = self._pieces, []
        return pieces

    def add(self, positions: list[bytes], texts: list[bytes]) -> None:
        start = 0
        if self._prefix in b"\n".join(texts):
            for index, text in enumerate(texts):
                if text.startswith(self._prefix):
                    self._add_lines(positions[start:index], texts[start:index])
                    start, self._position = index + 1, positions[index]
                    if mark := parse_mark(text.removeprefix(self._prefix)):
                        self._add_mark(mark)
        self._add_lines(positions[start:], texts[start:])
        self._position = positions[-1]

    def add_cut_off(self, texts: list[bytes]) -> None:
        self.finish()
        may_be_a_mark = self._prefix.startswith(texts[0][: len(self._prefix)])
        if self._owner and not may_be_a_mark:
            self._emit(self._owner, CutOff(texts))

    def doubt_start(self) -> None:
        """The start of the log may have been rotated away."""
        self.note_gap()

    def note_gap(self) -> None:
        if self._owner:
            self._emit(self._owner, Loss.HERE)
        self._owner, self._is_after_gap = None, True
        self._release(None)

    def note_gap_before(self, position: bytes) -> None:
        self._pieces.append(Piece(None, position, Loss.BEFORE))
        if self._marked_at < position:
            self._retract()
            self._is_after_gap = True

    def finish(self) -> None:
        """Give the held lines to the running attempt, since no mark will claim them now."""
        self._release(self._owner)

    def _add_lines(self, positions: list[bytes], texts: list[bytes]) -> None:
        sure = bisect_left(positions, self._vouched_until) if self._owner else 0
        self._emit_lines(self._owner, positions[:sure], texts[:sure])
        if sure < len(texts):
            self._hold(LineRun(positions=positions[sure:], texts=texts[sure:]))

    def _hold(self, run: LineRun) -> None:
        size = sum(map(len, run.texts)) + sum(map(len, run.positions))
        self._held.append((size, run))
        self._held_bytes += size
        while self._held_bytes > _HELD_BYTES:
            self._held_bytes -= self._held.popleft()[0]
            if self._owner:
                self._emit(self._owner, Loss.HERE)

    def _release(self, owner: str | None, *, after: bytes = b"") -> None:
        for _, run in self._held if owner else ():
            start = bisect_right(run.positions, after)
            self._emit_lines(owner, run.positions[start:], run.texts[start:])
        self._held.clear()
        self._held_bytes = 0

    def _add_mark(self, mark: Mark) -> None:
        attempt, claims, begins = mark["id"], claims_lines(mark), is_first(mark, "begin")
        is_own = attempt == self._owner
        # The owner's end was lost if another has taken its place, or if the end is repeated.
        if self._owner and (not is_own if claims or begins else is_own):
            self._retract()
        self._count_frames(mark, is_new=(claims or begins) and attempt != self._last_begun)
        if claims or begins:
            # Among the held lines may be a gap that has not shown yet.
            started = position_at(datetime.fromtimestamp(mark.get("startedAt", 0), UTC))
            self._release(attempt if claims else None, after=b"" if is_own else started)
            self._owner = attempt if mark["event"] == "begin" else None
            self._last_begun, self._marked_at = attempt, self._position
            self._vouched_until = position_at(time_of(self._position) + _VOUCHED_FOR)
        self._emit(attempt, mark)

    def _count_frames(self, mark: Mark, *, is_new: bool) -> None:
        count = mark.get("count", 0)
        self._missed_a_frame |= count > self._count + is_new
        self._count, self._is_after_gap = max(self._count, count), False

    def _retract(self) -> None:
        if self._owner:
            self._emit(self._owner, Loss.SINCE_MARK)
        self._owner = None
        self._release(None)

    def _emit_lines(self, attempt: str | None, positions: list[bytes], texts: list[bytes]) -> None:
        if texts:
            run = LineRun(positions=positions, texts=texts)
            self._pieces.append(Piece(attempt, positions[0], run))

    def _emit(self, attempt: str | None, content: Mark | CutOff | Loss) -> None:
        self._pieces.append(Piece(attempt, self._position, content))


class SingleFrame(FrameSplitter):
    """The log of a pod that runs one attempt, so that every line is that attempt's.

    No line needs a mark to vouch for it, so this also reads a pod that has no runner.
    """

    def add_cut_off(self, texts: list[bytes]) -> None:
        self._emit(ONLY_ATTEMPT, CutOff(texts))

    def doubt_start(self) -> None:
        self._lose(Loss.PERHAPS)

    def note_gap(self) -> None:
        self._lose(Loss.HERE)

    def note_gap_before(self, position: bytes) -> None:
        self._missed_a_frame = True
        self._pieces.append(Piece(ONLY_ATTEMPT, position, Loss.BEFORE))

    def _lose(self, loss: Loss) -> None:
        self._missed_a_frame = True
        self._emit(ONLY_ATTEMPT, loss)

    def _add_lines(self, positions: list[bytes], texts: list[bytes]) -> None:
        self._emit_lines(ONLY_ATTEMPT, positions, texts)

    def _add_mark(self, mark: Mark) -> None:
        self._emit(ONLY_ATTEMPT, mark)
