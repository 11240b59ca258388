"""`metrics.file`: what one attempt has written there, told from what was there before."""

from __future__ import annotations

import json
import re
import sys
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sweeplet.protocol.event_folder import holds_events, list_event_files, summarize_events
from sweeplet.protocol.metric_history import Fingerprints, has_grown
from sweeplet.protocol.metric_rows import Unreadable
from sweeplet.protocol.metric_summary import (
    MAX_FILE_BYTES,
    Summary,
    Wanted,
    describe_problem,
    fingerprint_file,
    summarize,
)
from sweeplet.protocol.pod import (
    INHERITS_VARIABLE,
    METRICS_RANK_VARIABLE,
    METRICS_READ,
    METRICS_UNCHANGED,
    WANTED_VARIABLE,
)
from sweeplet.protocol.store_layout import INHERITED_ROWS

_CLOCK_TICK_SECONDS = 0.02
_QUIET_SECONDS, _QUIET_TRIES = 0.1, 20
_TAIL_BYTES = 256
_WRITE_IT = "Have the command write it, or correct spec.metrics.file"


_EventFiles = dict[str, tuple[int, int]]
"""Each file's size, and the checksum of its last bytes, which hold the time of writing."""


class MetricsFile:
    """The file as it was before the command started, so that new rows can be told from old.

    An old file is left alone, since a script may resume by it. In the checkpoint directory, its
    rows are the trial's own history, unless they came from its parent. Elsewhere they are not.
    """

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._wanted: Wanted = json.loads(variables[WANTED_VARIABLE])
        self._path = Path(self._wanted["path"]).absolute()
        self._wanted["path"] = str(self._path)
        self._old_time, self._old = 0.0, b""
        with suppress(OSError, ValueError):
            self._old_time, self._old = self._read()
        self._old_events = self._measure_events()
        self._rank, trial = variables.get("SWEEPLET_RANK"), variables.get("SWEEPLET_TRIAL", "")
        hosts = re.compile(rf"\.{re.escape(trial)}-\d+-(?P<rank>\d+)(\.|$)")
        self._hosts = hosts if int(variables.get("SWEEPLET_PODS") or 1) > 1 else None
        self._granted = int(variables.get("SWEEPLET_FIDELITY") or 0)
        directory = Path(variables.get("SWEEPLET_CHECKPOINT_DIR", ""))
        self._is_saved = directory.is_absolute() and self._path.resolve().is_relative_to(
            directory.resolve()
        )
        self._foreign_rows: Fingerprints = {}
        self._foreign_events = {} if self._is_saved else self._old_events
        if self._is_saved and INHERITS_VARIABLE in variables:
            self._recall_inherited(directory, trial)
        if abs(time.time() - self._old_time) < _CLOCK_TICK_SECONDS:
            time.sleep(_CLOCK_TICK_SECONDS)  # Or else a rewrite could get the same time.

    def report(self) -> str:
        """The line that tells the operator, once the command has succeeded."""
        summarize_path = self._summarize_events if holds_events(self._path) else self._summarize
        beginning, summary = summarize_path()
        return beginning + json.dumps(vars(summary), separators=(",", ":"))

    def _recall_inherited(self, directory: Path, trial: str) -> None:
        """Take what this trial's first attempt found for the parent's. That one writes it down."""
        record = directory / INHERITED_ROWS
        with suppress(OSError, ValueError):
            owner, rows, events = json.loads(record.read_bytes())
            if owner == trial and isinstance(rows, dict):  # Up to 693249f it held only a size.
                self._foreign_rows, self._foreign_events = rows, events
                return
        self._foreign_rows = fingerprint_file(self._old, self._wanted)
        self._foreign_events = self._old_events
        with suppress(OSError):
            record.write_text(json.dumps([trial, self._foreign_rows, self._foreign_events]))

    def _measure_events(self) -> _EventFiles:
        files = {}
        for path in list_event_files(self._path):
            with suppress(OSError):
                size = path.stat().st_size
                files[str(path.relative_to(self._path))] = size, _check_tail(path, size)
        return files

    def _find_kept(self, files: _EventFiles) -> dict[Path, int]:
        """Return the sizes that these files had, if they have at most grown since."""
        kept = {}
        for name, (size, checksum) in files.items():
            with suppress(OSError):
                if _check_tail(self._path / name, size) == checksum:
                    kept[self._path / name] = size
        return kept

    def _is_a_peers(self, path: Path) -> bool:
        """Whether another pod of the trial wrote it. Every writer puts its host into the name."""
        host = self._hosts and self._hosts.search(path.name)
        return bool(host and host["rank"] != self._rank)

    def _summarize_events(self) -> tuple[str, Summary]:
        # In a script that stays loaded, the thread of a writer that is left open may be behind.
        for _ in range(_QUIET_TRIES):
            before = self._measure_events()
            time.sleep(_QUIET_SECONDS)
            if self._measure_events() == before:
                break
        old, foreign = map(self._find_kept, (self._old_events, self._foreign_events))
        foreign |= dict.fromkeys(
            filter(self._is_a_peers, list_event_files(self._path)), sys.maxsize
        )
        summary, is_old = summarize_events(self._wanted, self._granted, old, foreign)
        summary = replace(summary, is_kept=self._is_saved and len(old) == len(self._old_events))
        if is_old and summary.is_counted:
            return self._refuse("is from before this attempt")
        return METRICS_UNCHANGED if is_old else METRICS_READ, summary

    def _summarize(self) -> tuple[str, Summary]:
        try:
            written_at, data = self._read()
        except FileNotFoundError:
            return self._refuse("does not exist")
        except (OSError, ValueError) as error:
            return self._refuse(f"cannot be read: {getattr(error, 'strerror', error)}")
        found, foreign = self._old, self._foreign_rows
        if not self._is_saved:
            found = found if has_grown(found, data) else b""
            foreign = fingerprint_file(found, self._wanted)
        summary = summarize(data, self._wanted, found=found, foreign=foreign)
        summary = replace(summary, is_kept=self._is_saved and summary.is_kept)
        if (written_at, data) != (self._old_time, self._old):
            return METRICS_READ, summary
        # Only its steps can show that an earlier attempt of this trial wrote it to the end.
        is_own = self._is_saved and fingerprint_file(data, self._wanted) != foreign
        if not is_own or summary.is_counted:
            return self._refuse("is from before this attempt")
        return METRICS_UNCHANGED, summary

    def _refuse(self, what: str) -> tuple[str, Summary]:
        return METRICS_READ, describe_problem(self._wanted, Unreadable(what, _WRITE_IT))

    def _read(self) -> tuple[float, bytes]:
        written_at = self._path.stat().st_mtime
        if not self._path.is_file():  # A pipe would never end.
            raise ValueError("it is not a regular file")
        with self._path.open("rb") as file:
            return written_at, file.read(MAX_FILE_BYTES + 1)


def _check_tail(path: Path, size: int) -> int:
    with path.open("rb") as file:
        start = file.seek(max(0, size - _TAIL_BYTES))
        return zlib.crc32(file.read(size - start))


def watch_metrics_file(variables: Mapping[str, str]) -> MetricsFile | None:
    reports = variables.get("SWEEPLET_RANK", "0") == variables.get(METRICS_RANK_VARIABLE, "0")
    return MetricsFile(variables) if reports and WANTED_VARIABLE in variables else None
