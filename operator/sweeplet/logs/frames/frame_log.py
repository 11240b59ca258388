"""One attempt's part of a pod's log."""

from sweeplet.logs.frames.splitter import CutOff, Loss, Piece
from sweeplet.logs.metrics.reports import MetricQuery, ReportedMetrics
from sweeplet.logs.stream.positions import LineRun
from sweeplet.logs.stream.transcript import Transcript
from sweeplet.protocol.marks import Mark, claims_lines, is_first


class FrameLog:
    def __init__(
        self, query: MetricQuery, earlier: ReportedMetrics, *, is_only: bool = False
    ) -> None:
        """With `is_only`, it is all of the log, whose stream finds any gap at the start."""
        self.mark: Mark | None = None
        self.transcript = Transcript(query, earlier)
        self.query = query
        self._reports_at_mark = earlier
        self._first = self._last = b"0" if is_only else b""

    @property
    def is_closed(self) -> bool:
        return self.mark is not None and self.mark["event"] != "begin"

    def add(self, piece: Piece) -> None:
        content = piece.content
        if content is Loss.BEFORE:
            if self._first < piece.position <= self._last:
                self.transcript.note_gap_before(piece.position)
            return
        if self.is_closed:
            return
        if not self._first:
            self._join(piece)
        self._last = piece.position
        match content:
            case LineRun():
                self.transcript.add(content.positions, content.texts)
                self._last = content.positions[-1]
            case CutOff():
                self.transcript.add_cut_off(content.texts)
            case Loss.HERE | Loss.PERHAPS:
                self.transcript.note_gap(certain=content is Loss.HERE)
            case Loss.SINCE_MARK:
                self.transcript = Transcript(self.query, self._reports_at_mark)
                self.transcript.note_gap()
            case _:
                self._add_mark(content)

    def finish(self) -> None:
        if not self.is_closed:
            self.transcript.finish()

    def _join(self, piece: Piece) -> None:
        """Start the frame. With no begin it has a gap, unless it was read this far before."""
        self._first, mark = piece.position, piece.content
        if isinstance(mark, dict) and (is_first(mark, "begin") or mark["event"] == "return"):
            return
        cursor = self.transcript.resumes_at
        if cursor < piece.position:
            self.transcript.note_gap(certain=bool(cursor))

    def _add_mark(self, mark: Mark) -> None:
        if mark["event"] == "end":
            if not claims_lines(mark):
                self.transcript.note_gap()
            self.transcript.finish()
        self.mark, self._reports_at_mark = mark, self.transcript.reports
