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


def kill_processes(pods: Collection[str], first: int | None = None) -> None:
    """Kill the processes of the pods with these folders, and `first`, each with its descendants.

    One may fork meanwhile, so it looks again.
    """
    for _ in range(_MOST_ROUNDS if pods else 0):
        found = set()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if pid == first or process.environ().get(LOCAL_POD_VARIABLE) in pods:
                    found |= {process, *process.children(recursive=True)}
        if not found:
            return
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        first = None
        time.sleep(0.01)


def uses_more_memory(pid: int, limit: float) -> bool:
    """Whether a process and its descendants do. Shared pages are left out, if that can be read."""
    sizes = {}
    with suppress(psutil.Error):
        for process in [root := psutil.Process(pid), *root.children(recursive=True)]:
            with suppress(psutil.Error):
                sizes[process] = process.memory_info().rss
    for process in sizes if sum(sizes.values()) > limit else ():
        with suppress(psutil.Error):
            sizes[process] = process.memory_full_info().uss
    return sum(sizes.values()) > limit


if __name__ == "__main__":
    folders = set(sys.stdin.read().split("\0")) - {""}
    kill_processes(folders)
    for each in folders:
        shutil.rmtree(each, ignore_errors=True)
