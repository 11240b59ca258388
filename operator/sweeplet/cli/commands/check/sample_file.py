"""A file of metrics, as given to `sweeplet check --metrics-file`."""

from pathlib import Path

from sweeplet.api.spec import ExperimentSpec
from sweeplet.cli.options import fail
from sweeplet.protocol.metric_summary import MAX_FILE_BYTES, Summary, summarize
from sweeplet.workload.inputs import describe_wanted


class SampleFile:
    def __init__(self, path: str) -> None:
        self._path = path
        try:
            with Path(path).open("rb") as file:
                self._data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            fail(f"{path}: {error.strerror}. Give --metrics-file a file that a trial has written")

    def summarize(self, spec: ExperimentSpec) -> Summary:
        if not spec.metrics.file:
            fail(f"no trial would read {self._path}. Set spec.metrics.file, or use --log")
        return summarize(self._data, describe_wanted(spec, self._path))
