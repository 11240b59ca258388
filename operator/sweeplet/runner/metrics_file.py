"""`metrics.file`: what one attempt has written there, told from what was there before."""

from __future__ import annotations

import json
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sweeplet.runner.metric_summary import (
    MAX_FILE_BYTES,
    Summary,
    Wanted,
    describe_problem,
    summarize,
)
from sweeplet.runner.protocol import METRICS_READ

WANTED_VARIABLE = "SWEEPLET_WANTED_METRICS"
_CLOCK_TICK_SECONDS = 0.02
_WRITE_IT = "Have the command write it, or correct spec.metrics.file"


class MetricsFile:
    """Made just before the command starts. An old file is left alone: a script may resume by it."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._wanted: Wanted = json.loads(variables[WANTED_VARIABLE])
        self._path = Path(self._wanted["path"]).absolute()
        self._wanted["path"] = str(self._path)
        directory = Path(variables.get("SWEEPLET_CHECKPOINT_DIR", ""))
        self._resumes = directory in self._path.parents and variables["SWEEPLET_ATTEMPT"] != "1"
        self._old_time, self._old_bytes, self._old_sum = 0.0, 0, 0
        with suppress(OSError, ValueError):
            self._old_time, data = self._read()
            self._old_bytes, self._old_sum = len(data), zlib.crc32(data)
        if abs(time.time() - self._old_time) < _CLOCK_TICK_SECONDS:
            time.sleep(_CLOCK_TICK_SECONDS)  # Or else a rewrite could get the same time.

    def report(self) -> str:
        """The line that tells the operator, once the command has succeeded."""
        return METRICS_READ + json.dumps(vars(self._summarize()), separators=(",", ":"))

    def _summarize(self) -> Summary:
        try:
            written_at, data = self._read()
        except FileNotFoundError:
            return describe_problem(self._wanted, f"does not exist. {_WRITE_IT}")
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            return describe_problem(self._wanted, f"cannot be read: {why}. {_WRITE_IT}")
        begins_as_before = zlib.crc32(data[: self._old_bytes]) == self._old_sum
        has_grown = len(data) > self._old_bytes
        if begins_as_before and not has_grown and written_at == self._old_time:
            return describe_problem(self._wanted, f"is from before this attempt. {_WRITE_IT}")
        old_bytes = self._old_bytes if begins_as_before and has_grown else 0
        return summarize(data, self._wanted, old_bytes=old_bytes, resumes=self._resumes)

    def _read(self) -> tuple[float, bytes]:
        written_at = self._path.stat().st_mtime
        if not self._path.is_file():  # A pipe would never end.
            raise ValueError("it is not a regular file")
        with self._path.open("rb") as file:
            return written_at, file.read(MAX_FILE_BYTES + 1)


def watch_metrics_file(variables: Mapping[str, str]) -> MetricsFile | None:
    is_wanted = WANTED_VARIABLE in variables and variables.get("SWEEPLET_RANK", "0") == "0"
    return MetricsFile(variables) if is_wanted else None
