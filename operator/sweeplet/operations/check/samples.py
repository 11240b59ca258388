"""Samples of what a trial writes, as given to `check`: its log, and its file of metrics."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from sweeplet.api.spec import ExperimentSpec
from sweeplet.logs import MetricQuery, ReportedMetrics, read_chunks
from sweeplet.manifests.source import read_up_to
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.errors import SweepletError
from sweeplet.protocol.event_folder import holds_events, summarize_events
from sweeplet.protocol.metric_summary import MAX_FILE_BYTES, Summary, summarize
from sweeplet.workload.inputs import describe_wanted

_MAX_BYTES = 256 * 1024**2
_CHUNK_BYTES = 1024**2
_TAIL_BYTES = 256_000


class SampleLog:
    """A log, held in memory since each Experiment reads it and standard input comes only once."""

    def __init__(self, path: str, progress: Progress) -> None:
        self._progress = progress
        try:
            data = read_up_to(_MAX_BYTES, path)
        except OSError as error:
            raise SweepletError(
                f"{path}: {error.strerror}. Give --log a file that holds a trial's output"
            ) from None
        if len(data) > _MAX_BYTES:
            raise SweepletError(
                f"{path}: larger than {_MAX_BYTES // 1024**2} MiB. Give --log the end of it"
            )
        self._data = data.removeprefix(codecs.BOM_UTF8)

    @property
    def tail(self) -> str:
        """As much of the end as the operator would keep."""
        return self._data[-_TAIL_BYTES:].decode(errors="replace")

    def read(self, query: MetricQuery) -> ReportedMetrics:
        """Return what the log reports."""

        def list_chunks() -> Iterator[bytes]:
            for start in range(0, len(self._data), _CHUNK_BYTES):
                self._progress("Reading the log", start, len(self._data))
                yield self._data[start : start + _CHUNK_BYTES]

        return read_chunks(query, list_chunks())


class SampleFile:
    def __init__(self, path: str) -> None:
        self._path = path
        if holds_events(Path(path)):
            return
        try:
            with Path(path).open("rb") as file:
                self._data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise SweepletError(
                f"{path}: {error.strerror}. Give --metrics-file a file that a trial has written"
            ) from None

    def summarize(self, spec: ExperimentSpec) -> Summary:
        if not spec.metrics.file:
            raise SweepletError(
                f"no trial would read {self._path}. Set spec.metrics.file, or use --log"
            )
        wanted = describe_wanted(spec, self._path)
        if holds_events(Path(self._path)):
            granted = spec.fidelity.max if spec.fidelity else None
            return summarize_events(wanted, granted, {}, {})[0]
        return summarize(self._data, wanted)
