"""The paths, variables, exit codes and lines of output of a pod that has the runner.

The entry point imports this file, so it must parse in Python 3.5, and import next to nothing.
"""

import contextlib
import os

VERSION = 2
"""Of the marks and the queue. A pod's annotation says which its runner speaks."""
DIRECTORY = "/sweeplet/runner"
RUNNER_COMMAND = ["python3", DIRECTORY]
PARAMS_DIR = "/sweeplet/params"

PREFIX = "sweeplet runner: "
"""Begins each line of the runner's own, which is no part of the trial's output."""
LOG_NOT_KEPT = PREFIX + "the log may not be kept whole: "
SCRIPT_RELOADED = PREFIX + "the script is loaded afresh: "
METRICS_READ = PREFIX + "the metrics file gives: "
METRICS_UNCHANGED = PREFIX + "the metrics file is as an earlier attempt left it: "
SHARED_WRITTEN = PREFIX + "a file that trials shared has been written: "
STILL_PRINTING = PREFIX + "a line is still being printed"

HELPER_PREFIX = "sweeplet: "
"""Begins each line in which `sweeplet.trial` tells of the attempt. It has its own copy of these."""
REPLACED = HELPER_PREFIX + "attempt "
STOP_HEEDED = HELPER_PREFIX + "should_stop is true"
NOT_SAVED = HELPER_PREFIX + "trial.save keeps nothing"
NAMES_DIFFER = HELPER_PREFIX + "parameters asked for, and not asked for: "
RETURNED = HELPER_PREFIX + "the function returned: "
NOTES = (
    LOG_NOT_KEPT,
    SCRIPT_RELOADED,
    METRICS_READ,
    METRICS_UNCHANGED,
    SHARED_WRITTEN,
    STILL_PRINTING,
    REPLACED,
    STOP_HEEDED,
    NOT_SAVED,
    NAMES_DIFFER,
    RETURNED,
)

ONLY_ATTEMPT = "own"
"""What the marks of a pod of its own call the attempt."""
CANNOT_START = PREFIX + "cannot start: "
"""Begins the termination message, when the exit code is `START_ERROR_CODE`."""
START_ERROR_CODE = 128
TERMINATED_CODE = 143
"""The exit code of a process that SIGTERM has ended."""
POD_VARIABLE = "SWEEPLET_POD"
POD_UID_VARIABLE = "SWEEPLET_POD_UID"
PARAMS_FILE_VARIABLE = "SWEEPLET_PARAMS_FILE"
PACKAGES_VARIABLE = "SWEEPLET_PACKAGES"
"""The virtual environment that holds the requirements."""
DRIVER_FOLDER = "driver"
"""Beside that, the driver for a store's URL, if the runner had to install one for itself."""
WANTED_VARIABLE = "SWEEPLET_WANTED_METRICS"
INHERITS_VARIABLE = "SWEEPLET_INHERITS"
METRICS_RANK_VARIABLE = "SWEEPLET_METRICS_RANK"
LOCAL_POD_VARIABLE = "SWEEPLET_LOCAL_POD"
"""Without a cluster, the folder that stands for the pod's file system."""
LOCAL_FOLDER_VARIABLE = "SWEEPLET_LOCAL_FOLDER"
"""Without a cluster, the user's folder that the search runs in."""
LOCAL_COPIES_VARIABLE = "SWEEPLET_LOCAL_COPIES"
"""Without a cluster, where the pods of one version share copies of the user's other files."""
LOCAL_COPY_BYTES = 2**30
"""The most that those copies hold."""
LOCAL_FILES_VARIABLE = "LOCAL_FILES_HASH"
"""In the template, and so in the version: a hash of the files there that the snapshot lacks."""
SHELLS = ("sh", "ash", "bash", "dash", "ksh", "zsh")
NEEDS_PYTHON = "Sweeplet's runner needs python3 (3.9 or later) in the image"


def mark_prefix(pod_uid: str) -> str:
    """Return how a mark begins. No trial prints this by accident, since it is not told the UID."""
    return PREFIX + pod_uid + " "


def lane_tag(pod_uid: str, lane: int) -> str:
    """Return how each line of a lane begins, in a worker that runs several attempts at once."""
    return "[" + pod_uid[:8] + " " + str(lane) + "] "


def find_message_file() -> str:
    return os.environ.get("SWEEPLET_TERMINATION_LOG") or "/dev/termination-log"


def fail_to_start(why: str) -> int:
    """Tell the operator that the command never ran. Returns the code to exit with."""
    message = (CANNOT_START + why).encode(errors="replace")
    with contextlib.suppress(OSError):
        os.write(os.open(find_message_file(), os.O_WRONLY | os.O_TRUNC), message)
    os.write(2, message + b"\n")
    return START_ERROR_CODE
