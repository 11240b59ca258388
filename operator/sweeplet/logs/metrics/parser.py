"""Lines of output to reports, whichever of the known shapes they have.

Most of a log is noise, so a batch is first searched as a whole for the wanted names. Only the
lines that hold one are looked at, and only those whose layout is new are decoded and parsed.
"""

import re
from collections.abc import Iterator, Sequence

from sweeplet.logs import json_lines
from sweeplet.logs.lines import TO_BE_CONTINUED
from sweeplet.logs.metrics.boxes import SECTION_MARK, BoxParser
from sweeplet.logs.metrics.counters import CounterContext, CounterReader
from sweeplet.logs.metrics.headings import EPOCH, EpochWatch, Headings, find_headings
from sweeplet.logs.metrics.layouts import Layouts
from sweeplet.logs.metrics.progress_bars import ProgressBar, split_drawing
from sweeplet.logs.metrics.reports import MetricQuery, Report, ReportKind
from sweeplet.logs.metrics.selection import Reading, ValueSelector
from sweeplet.logs.metrics.tables import TableParser
from sweeplet.logs.patterns import compile_pattern, searchable, valid_utf8
from sweeplet.protocol.curves import to_step
from sweeplet.protocol.metric_labels import HELPER
from sweeplet.protocol.metric_records import flatten, read_record
from sweeplet.terminal_text import strip_escapes, to_bytes

_CLOSING_TABLE = re.compile(r"\W{0,200}(?:Validate|Test) metric\b")
"""Lightning's table after training restates the last step's values; it is no step itself."""
_IRREGULAR = re.compile(rb'\r.|\{"|^ *\d+/| metric\b|\x1f')
"""Lines whose layout does not say all: redraws, JSON, Keras's bars, and pieces of long lines."""
_SKIMMED = 16


class ReportParser:
    def __init__(self, query: MetricQuery) -> None:
        self._patterns = [p for _, regex in query.patterns if (p := compile_pattern(regex))]
        self._alerts = {regex: p for regex in query.alerts if (p := compile_pattern(regex))}
        plain = tuple(name for name in query.metrics if name not in query.only_by_pattern)
        self._selector = ValueSelector(query)
        self._table = TableParser(plain)
        self._step_name = (query.step_name or "").lower()
        self._steps = CounterReader(query.step_name)
        self._box = BoxParser(plain, self._selector, self._steps)
        self._bar = ProgressBar(query.metrics[0] if query.metrics else None)
        self._headings = Headings(query)
        self._epochs = (
            EpochWatch(query.metrics[0]) if query.metrics and not query.step_name else None
        )
        names = [*query.metrics, query.step_name or ""]
        self._layouts = Layouts(names)
        self._unfinished: Report | None = None
        self._plain: tuple[Reading, tuple[re.Match[str], CounterContext] | None] | None = None
        self._is_closing = False
        self._lines_before = self._line_number = 0
        # Nested JSON spells `val/loss` in two places, so look for a name's last part.
        words = [re.split(r"[./_ ](?=\w{3})| ", name)[-1] for name in names]
        self._needles = {to_bytes(word).lower() for word in words if word}
        self._needles |= {b" metric", SECTION_MARK} if query.metrics else set()

    def read(self, lines: Sequence[bytes]) -> Iterator[tuple[int, Report]]:
        """Each report in these lines, after the index of the line that completed it."""
        block = strip_escapes(b"\n".join(lines) + b"\n")
        if self._patterns or self._alerts:
            block = valid_utf8(block)
        reports = self._headings.label(block, self._read_block(block, len(lines)))
        yield from self._epochs.mark(block, reports) if self._epochs else reports

    def _read_block(self, block: bytes, count: int) -> Iterator[tuple[int, Report]]:
        first, self._lines_before = self._lines_before, self._lines_before + count
        alerts, captured = self._find_alerts(block), self._find_captures(block)
        wanted, is_busy = self._find_names(block) | captured, self._is_busy
        if not (wanted or alerts or is_busy):
            return
        shapes, layouts = self._layouts.find_shapes(block), self._layouts.by_shape
        steps, is_on_watch = self._steps, self._is_on_watch
        for index, line in enumerate(block.split(b"\n")[:-1]):
            if index in alerts:
                yield index, Report(alerts=alerts[index])
            if not (is_busy or index in wanted):
                continue
            is_plain = not (is_busy or is_on_watch or index in captured)
            layout = layouts.get(shapes[index]) if is_plain else None
            if layout and not (layout.fixed and any(line[at] != b for at, b in layout.fixed)):
                places, sources, step, _ = layout
                if step:
                    steps.take(float(line[step[0]]), step[1])
                if places:
                    values = {}
                    for name, place in places:
                        values[name] = float(line[place])
                    yield index, Report(values, steps.current, sources=sources)
                continue
            self._line_number, self._plain = first + index, None
            for report in self._read_line(line):
                yield index, report
            is_busy, is_on_watch = self._is_busy, self._is_on_watch
            if is_plain and not is_busy:
                self._learn_layout(shapes[index], line)

    def recall(self, lines: Sequence[bytes]) -> None:
        """Read lines whose reports are known, for the sake of the lines that follow."""
        for _ in self.read(lines) if lines else ():
            pass

    def skim(self, lines: Sequence[bytes]) -> None:
        """Pass over lines whose reports are known, but for the last few that hold each name.

        Those are what later lines can depend on, such as the step or a table's header.
        """
        lowered = b"\n".join(lines).lower()
        headings = [index for index, _ in find_headings(strip_escapes(lowered + b"\n"))]
        last = set(headings[-_SKIMMED:])
        for needle in self._needles | ({EPOCH.encode()} if self._epochs else set()):
            index, end = len(lines) - 1, len(lowered)
            for _ in range(_SKIMMED):
                if (at := lowered.rfind(needle, 0, end)) < 0:
                    break
                index, end = index - lowered.count(b"\n", at, end), at
                last.add(index)
        self.recall([lines[index] for index in sorted(last)])

    def forget_line(self) -> None:
        """The rest of the line being read was lost, and with it that line's last word."""
        self._unfinished = None

    @property
    def _is_busy(self) -> bool:
        """Whether the next line matters even if it holds no name."""
        return self._table.is_open or self._box.is_open or self._unfinished is not None

    @property
    def _is_on_watch(self) -> bool:
        """Whether the next report may be no step of its own."""
        return self._is_closing or self._bar.may_be_restated

    def _find_names(self, block: bytes) -> set[int]:
        lowered = block.lower()
        needles = [needle for needle in self._needles if needle in lowered]
        lines = lowered.split(b"\n") if needles else []
        return {i for needle in needles for i, line in enumerate(lines) if line.find(needle) >= 0}

    def _find_captures(self, block: bytes) -> set[int]:
        indexes, text = set(), searchable(block)
        for pattern in self._patterns:
            index = start = 0
            while start < len(block) and 0 <= (at := pattern.find(text, start)) < len(block):
                index += block.count(b"\n", start, at)
                indexes.add(index)
                index, start = index + 1, block.index(b"\n", at) + 1
        return indexes

    def _find_alerts(self, block: bytes) -> dict[int, dict[str, str]]:
        alerts: dict[int, dict[str, str]] = {}
        for regex, pattern in list(self._alerts.items()):
            if found := pattern.first_line(searchable(block)):
                alerts.setdefault(block.count(b"\n", 0, found[0]), {})[regex] = found[1]
                del self._alerts[regex]
        return alerts

    def _learn_layout(self, shape: bytes, line: bytes) -> None:
        if not self._plain or _IRREGULAR.search(line):
            return
        if not self._table.is_header(line.decode(errors="replace").rstrip("\r")):
            self._layouts.remember(shape, line, *self._plain)

    def _read_line(self, line: bytes) -> Iterator[Report]:
        """What is redrawn on one line is one report, unless the printed step moves on."""
        drawings = line.removesuffix(TO_BE_CONTINUED).decode(errors="replace").split("\r")
        has_bar = False
        for drawing in filter(str.strip, drawings):
            frame, rest = split_drawing(drawing)
            if frame:
                has_bar = True
                shown = self._read_row_or_words(frame.text, is_redrawn=True)
                yield from self._bar.draw(frame, self._to_report(shown))
            if rest and (in_box := self._box.read(rest)):
                yield in_box
            if self._box.is_open:
                continue
            if rest and (report := self._read_text(rest)):
                earlier = self._unfinished
                if earlier and earlier.step != report.step:
                    yield earlier
                elif earlier:
                    kept = {k: v for k, v in earlier.sources.items() if k not in report.values}
                    report = report._replace(
                        values={**earlier.values, **report.values},
                        sources={**kept, **report.sources},
                    )
                self._unfinished = report
        if has_bar:
            self._plain = None
            yield from self._bar.flush()
        goes_on = line.endswith(TO_BE_CONTINUED)
        if self._unfinished and goes_on:
            yield self._unfinished._replace(kind=ReportKind.PARTIAL)
        elif self._unfinished:
            yield self._bar.restate(self._unfinished)
            self._unfinished = None
        # The cut at the end of a piece spoils a number, which the next piece has whole.
        if (doubts := self._selector.take_doubts()) and not goes_on:
            yield doubts

    def _read_text(self, text: str) -> Report | None:
        record = json_lines.parse(text)
        if record is not None:
            return self._read_record(record, text)
        reading = self._read_row_or_words(text)
        if not reading.values:
            self._is_closing |= bool(_CLOSING_TABLE.match(text))
            return None
        self._is_closing &= "=" not in text and ":" not in text
        kind = ReportKind.AMENDMENT if self._is_closing else ReportKind.NEW
        return self._to_report(reading, kind)

    def _read_record(self, document: json_lines.JsonObject, text: str) -> Report | None:
        record, sentence = read_record(flatten(document)), json_lines.sentence(document)
        reading = self._read_words(sentence) if sentence else Reading()
        from_helper = json_lines.is_from_helper(document)
        fields, split = record.numbers, HELPER if from_helper else record.split
        self._selector.read_record(document, fields, text, split, reading)
        if from_helper:  # It gives the step itself, whatever `train/epoch` it also reports.
            own = self._step_name
            fields = {k: value for k, value in fields.items() if "/" not in k or k.lower() == own}
        has_step = self._steps.read_fields(fields, beside_report=bool(reading.values), split=split)
        step = self._steps.current
        if not has_step and from_helper and "step" in fields:
            step = to_step(fields["step"])
        if not reading.values:
            return None
        return Report(reading.values, step, sources=reading.sources, from_helper=from_helper)

    def _read_row_or_words(self, text: str, *, is_redrawn: bool = False) -> Reading:
        if not (row := self._table.read(text, is_redrawn=is_redrawn)):
            return self._read_words(text)
        self._steps.read_fields(row.counts, beside_report=True, split=row.split)
        return self._selector.read_row(row.numbers, row.split, row.labels)

    def _read_words(self, text: str) -> Reading:
        reading = self._selector.read(text, self._line_number)
        self._plain = reading, self._steps.read(text, beside_report=bool(reading.values))
        return reading

    def _to_report(self, reading: Reading, kind: ReportKind = ReportKind.NEW) -> Report:
        return Report(reading.values, self._steps.current, kind, sources=reading.sources)
