"""Finding and ending a local pod's processes, even after the operator has been killed.

Each has the pod's folder in a variable, and so is found though it has left its parent and its
session. Run as a program, this is the janitor: it reads pods' folders from a pipe, and ends their
processes when the pipe closes, which it does however the operator ends.
"""

import shutil
import sys
import time
from collections.abc import Collection
from contextlib import suppress

import psutil

from sweeplet.protocol.pod import LOCAL_POD_VARIABLE

_MOST_ROUNDS = 20


def kill_processes(pods: Collection[str]) -> None:
    """Kill the processes of the pods with these folders. One may fork meanwhile, so look again."""
    for _ in range(_MOST_ROUNDS if pods else 0):
        found = set()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).environ().get(LOCAL_POD_VARIABLE) in pods:
                    found |= {process, *process.children(recursive=True)}
        if not found:
            return
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.01)


def uses_more_memory(pid: int, limit: float) -> bool:
    """Whether a process and its descendants do. Pages that they share are not counted."""
    with suppress(psutil.Error):
        family = [root := psutil.Process(pid), *root.children(recursive=True)]
        if sum(each.memory_info().rss for each in family) > limit:
            return sum(int(each.memory_full_info().uss) for each in family) > limit
    return False


if __name__ == "__main__":
    folders = set(sys.stdin.read().split("\0")) - {""}
    kill_processes(folders)
    for each in folders:
        shutil.rmtree(each, ignore_errors=True)
