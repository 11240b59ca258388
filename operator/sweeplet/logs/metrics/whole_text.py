"""Output that is all there at once and has no timestamps: a termination message, a local run."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from operator import itemgetter

from sweeplet.logs.lines import LineSplitter
from sweeplet.logs.metrics.fold import add_reports, finalize
from sweeplet.logs.metrics.parser import ReportParser
from sweeplet.logs.metrics.reports import (
    MetricQuery,
    Report,
    ReportedMetrics,
    ReportKind,
)
from sweeplet.logs.metrics.sources import drop_outranked
from sweeplet.protocol.pod import NOTES, PREFIX
from sweeplet.terminal_text import to_bytes

_MESSAGE_BYTES = 4096
_FALLBACK_BYTES = range(2048, 2055)
"""The size of a full FallbackToLogsOnError message, whose cut character may have been replaced."""


def read_text(query: MetricQuery, text: str | bytes) -> ReportedMetrics:
    """What a program reported, if it printed this and ended."""
    return read_chunks(query, [to_bytes(text) if isinstance(text, str) else text])


def read_chunks(query: MetricQuery, chunks: Iterable[bytes]) -> ReportedMetrics:
    """The same for output that comes in pieces, which may be cut anywhere."""
    return finalize(
        add_reports(ReportedMetrics(), query, _reports(ReportParser(query), chunks)), query
    )


def add_termination_message(
    reports: ReportedMetrics, query: MetricQuery, message: str
) -> ReportedMetrics:
    """Fold in a termination message. It outlives the log, so it has the last word."""
    parser = ReportParser(replace(query, only_by_pattern=frozenset()))
    # What the message does not say clearly is left to the log.
    found = [
        report._replace(
            unreadable={k: v for k, v in report.unreadable.items() if k not in reports.latest}
        )
        for report in drop_outranked(list(_reports(parser, [to_bytes(whole_lines(message))])))
    ]
    repeats = [i for i, each in enumerate(found) if repeats_last_report(each, reports, query)]
    known = repeats[-1] if repeats else -1
    for index, report in enumerate(found):
        if index <= known and report.step is None and report.kind is ReportKind.NEW:
            report = report._replace(kind=ReportKind.AMENDMENT)
        reports = add_reports(reports, query, [report])
        # The helper writes the last value. A user's own is taken for the best, unless it is beaten.
        if not report.from_helper:
            given = (
                name for name, value in report.values.items() if value == reports.best.get(name)
            )
            reports = replace(reports, incomplete=reports.incomplete.difference(given))
    return reports


def whole_lines(message: str) -> str:
    """A termination message less its first line, if the kubelet may have cut that one."""
    size = len(to_bytes(message))
    is_full = size >= _MESSAGE_BYTES or size in _FALLBACK_BYTES
    return message.partition("\n")[2] if is_full else message


def drop_runners_lines(message: str) -> str:
    """Return the command's own part of a termination message, which may be the end of the log.

    A first line that was cut goes too, since the size of what is left no longer shows the cut.
    """
    lines = whole_lines(message).splitlines(keepends=True)
    own = [line for line in lines if not line.startswith((PREFIX, *NOTES))]
    return message if own == lines else "".join(own)


def _reports(parser: ReportParser, chunks: Iterable[bytes]) -> Iterator[Report]:
    lines = LineSplitter()
    for chunk in chunks:
        for batch in lines.feed(chunk):
            yield from map(itemgetter(1), parser.read(batch))
    if rest := lines.take_rest():
        yield from map(itemgetter(1), parser.read([rest]))


def repeats_last_report(report: Report, reports: ReportedMetrics, query: MetricQuery) -> bool:
    """Whether this is the log's last report again, perhaps with more digits."""
    if not query.metrics or (name := query.metrics[0]) not in report.values:
        return False
    value, logged = report.values[name], reports.latest.get(name)
    if name in reports.diverged or not math.isfinite(value):
        return name in reports.diverged and not math.isfinite(value)
    if logged is None:
        return False
    _, digits, exponent = Decimal(repr(logged)).as_tuple()
    # A short number like 0.5 was more likely printed in full than rounded.
    return value == logged or (len(digits) > 1 and round(value, -int(exponent)) == logged)
