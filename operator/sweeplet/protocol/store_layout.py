"""The names of what a trial leaves in a store. Stored files and archives rely on them.

`sweeplet.trial` writes the checkpoints, and has its own copy of their names.

An object cannot be appended to, so a kept log is a folder of segments. `<offset>.log` holds the
output from that byte on, and an empty `<size>.end` says that the runner saw the output end.
Whatever is missing thus shows in the names.
"""

from __future__ import annotations

import re

CHECKPOINTS = "sweeplet-v1"
ATTEMPT_MARKER = re.compile(rf"{CHECKPOINTS}/attempt-(?P<attempt>\d+)(?P<rank>-rank-\d+)?")
CHECKPOINT_FOLDER = re.compile(rf"{CHECKPOINTS}/checkpoint-(?P<attempt>\d+)-(?P<serial>\d+)(?=/)")
INHERITED_MARKER = ".sweeplet-inherited"
"""Written last when a parent's files are copied in an object store, where nothing is renamed."""
INHERITED_ROWS = ".sweeplet-inherited-rows"
"""Says how much of `metrics.file` came from the parent."""
NO_MODEL = re.compile(rf"\.sweeplet-.*|{CHECKPOINTS}/(?!checkpoint-[-\d]+/checkpoint\.json$).*")
"""The files that do not show that anything has been saved."""

LOG_FOLDER = re.compile(r"([0-9]{1,9})(?:\.([0-9]{1,9}))?-(.+)")
LOG_FILE = re.compile(r"([0-9]{15})\.(log|end)")


def name_log_folder(attempt: str, rank: str, pod: str) -> str:
    """Name it by the pod too, since a Job that is resumed gives its next pod the same attempt."""
    return f"{attempt}-{pod}" if rank == "0" else f"{attempt}.{rank}-{pod}"


def name_log_file(offset: int, *, is_end: bool = False) -> str:
    return f"{offset:015}.{'end' if is_end else 'log'}"
