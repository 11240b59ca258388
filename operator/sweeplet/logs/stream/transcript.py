"""The reports and the tail of one attempt's lines, whether a pod or a worker printed them."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from sweeplet.logs.lines import join_lines
from sweeplet.logs.metrics.fold import add_reports, finalize
from sweeplet.logs.metrics.parser import ReportParser
from sweeplet.logs.metrics.reports import (
    MetricQuery,
    Report,
    ReportedMetrics,
    mark_gap,
)
from sweeplet.logs.stream.pace import Pace
from sweeplet.logs.stream.positions import time_of
from sweeplet.protocol.pod import HELPER_PREFIX, NOTES, PREFIX
from sweeplet.terminal_text import to_bytes

TAIL_BYTES = 256_000

_PARSED_AGAIN_BYTES = 64 * 1024
_RUNNER, _HELPER = PREFIX.encode(), HELPER_PREFIX.encode()
_ERRORS_KEPT = 32
_NOTES = {beginning.encode(): beginning for beginning in NOTES}


class Transcript:
    """Collects an attempt's reports, notes and last output from its lines.

    The lines up to `earlier.cursor` have been folded in before. They rebuild the tail, and the last
    of them are parsed again to rebuild the parser's state.
    """

    def __init__(self, query: MetricQuery, earlier: ReportedMetrics) -> None:
        self.reports = earlier
        self.notes: dict[str, str] = {}
        """The rest of each line of the runner or of `sweeplet.trial`, by its beginning."""
        self.errors: tuple[tuple[datetime, str], ...] = ()
        """The last lines that name an exception, and when each was printed."""
        self.resumes_at = to_bytes(earlier.cursor or "").removesuffix(b"Z")
        """The position of the last line that an earlier operator read."""
        self.pace = Pace()
        self._query = query
        self._tail = bytearray()
        self._reported_at: dict[str, bytes] = {}
        self._known: deque[tuple[int, list[bytes]]] = deque()
        self._known_bytes = 0

    @property
    def tail(self) -> str:
        """The last 256 kB of text, without timestamps."""
        return self._tail[-TAIL_BYTES:].decode(errors="ignore")

    def add(self, positions: list[bytes], texts: list[bytes]) -> None:
        self.pace = self.pace.add(positions)
        text = b"\n".join(texts)
        if _RUNNER in text or _HELPER in text:
            positions, texts = self._take_notes(positions, texts)
        if b"Error" in text or b"Exception" in text:
            self._note_errors(positions, texts)
        if texts:
            self._keep(texts)
        if new := bisect_right(positions, self.resumes_at):
            self._pass_over(texts[:new])
        if new < len(positions):
            self._fold(positions[new:], texts[new:])

    def add_cut_off(self, texts: list[bytes]) -> None:
        self._keep(texts)

    def note_gap(self, *, certain: bool = True) -> None:
        self.reports = mark_gap(self.reports, self._query, certain=certain)
        self._parser.forget_line()

    def note_gap_before(self, position: bytes) -> None:
        # Of two kinds of line, the last may be one that is not read.
        stale = (
            name
            for name in self._query.metrics
            if self._reported_at.get(name, b"") < position
            or len(self.reports.sources.get(name, ())) > 1
        )
        self.reports = replace(
            self.reports,
            unsure=self.reports.unsure.union(stale),
            incomplete=self.reports.incomplete | self._query.take_best,
        )

    def finish(self) -> None:
        self.reports = finalize(self.reports, self._query)

    @cached_property
    def _parser(self) -> ReportParser:
        return ReportParser(self._query)

    def _take_notes(
        self, positions: list[bytes], texts: list[bytes]
    ) -> tuple[list[bytes], list[bytes]]:
        """Move the runner's and the helper's notes to `notes`, and return the trial's own lines."""
        own = []
        for index, text in enumerate(texts):
            if start := next(filter(text.startswith, _NOTES), None):
                rest = text.removeprefix(start).decode(errors="replace")
                self.notes = self.notes | {_NOTES[start]: rest}
            else:
                own.append(index)
        return [positions[index] for index in own], [texts[index] for index in own]

    def _note_errors(self, positions: list[bytes], texts: list[bytes]) -> None:
        found = [i for i, text in enumerate(texts) if b"Error" in text or b"Exception" in text]
        new = [
            (time_of(positions[i]), texts[i][:200].decode(errors="replace").rstrip())
            for i in found[-_ERRORS_KEPT:]
        ]
        self.errors = (*self.errors, *new)[-_ERRORS_KEPT:]

    def _keep(self, texts: list[bytes]) -> None:
        self._tail += join_lines(texts)
        del self._tail[:-TAIL_BYTES]

    def _pass_over(self, texts: list[bytes]) -> None:
        """Hold back the last of the lines that an earlier operator read, and skim the others."""
        size = sum(map(len, texts)) + len(texts)
        self._known.append((size, texts))
        self._known_bytes += size
        while self._known_bytes - self._known[0][0] > _PARSED_AGAIN_BYTES:
            size, oldest = self._known.popleft()
            self._known_bytes -= size
            self._parser.skim(oldest)

    def _fold(self, positions: list[bytes], texts: list[bytes]) -> None:
        while self._known:
            self._parser.recall(self._known.popleft()[1])
        reports = add_reports(self.reports, self._query, self._parse(positions, texts))
        self.reports = replace(reports, cursor=f"{positions[-1].decode()}Z")

    def _parse(self, positions: list[bytes], texts: list[bytes]) -> Iterator[Report]:
        for index, report in self._parser.read(texts):
            for name in report.values:
                self._reported_at[name] = positions[index]
            yield report
