"""A stream and a transcript with nothing between them, for the tests of both."""

from sweeplet.logs.metrics.reports import MetricQuery, ReportedMetrics
from sweeplet.logs.stream.log_stream import LogStream
from sweeplet.logs.stream.transcript import Transcript


class ContainerLog(LogStream):
    """A stream whose lines all go into one transcript."""

    def __init__(self, query: MetricQuery, earlier: ReportedMetrics) -> None:
        self._transcript = Transcript(query, earlier)
        super().__init__(self._transcript, self._transcript.resumes_at)

    @property
    def reports(self) -> ReportedMetrics:
        return self._transcript.reports

    @property
    def tail(self) -> str:
        return self._transcript.tail

    @property
    def notes(self) -> dict[str, str]:
        return self._transcript.notes

    def finish(self) -> None:
        super().finish()
        self._transcript.finish()
