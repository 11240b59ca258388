"""The log of a pod that runs one attempt, so that every line is that attempt's."""

from sweeplet.logs.frames.splitter import CutOff, FrameSplitter, Loss, Piece
from sweeplet.protocol.marks import Mark
from sweeplet.protocol.pod import ONLY_ATTEMPT


class SingleFrame(FrameSplitter):
    """No line needs a mark to vouch for it, so this also reads a pod that has no runner."""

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
