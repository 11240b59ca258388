"""What the runner and the operator agree on. Like the entry point, it must parse in Python 3.5."""

import contextlib
import os

DIRECTORY = "/sweeplet/runner"
RUNNER_COMMAND = ["python3", DIRECTORY]

PREFIX = "sweeplet runner: "
"""Begins each line of the runner's own, which is no part of the trial's output."""
LOG_NOT_KEPT = PREFIX + "the log may not be kept whole: "
SCRIPT_RELOADED = PREFIX + "the script is loaded afresh: "
METRICS_READ = PREFIX + "the metrics file gives: "
NOTES = (LOG_NOT_KEPT, SCRIPT_RELOADED, METRICS_READ)
CANNOT_START = PREFIX + "cannot start: "
"""Begins the termination message, when the exit code is `START_ERROR_CODE`."""
START_ERROR_CODE = 128
POD_VARIABLE = "SWEEPLET_POD"
NEEDS_PYTHON = "Sweeplet's runner needs python3 (3.9 or later) in the image"


def find_message_file() -> str:
    return os.environ.get("SWEEPLET_TERMINATION_LOG") or "/dev/termination-log"


def fail_to_start(why: str) -> int:
    """Tell the operator that the command never ran. Returns the code to exit with."""
    message = (CANNOT_START + why).encode(errors="replace")
    with contextlib.suppress(OSError):
        os.write(os.open(find_message_file(), os.O_WRONLY | os.O_TRUNC), message)
    os.write(2, message + b"\n")
    return START_ERROR_CODE
