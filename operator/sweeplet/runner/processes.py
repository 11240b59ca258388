"""What the runner must know of other processes.

A pod has /proc. macOS has none, but the runner gets there only under `--local`, on a Python that
has psutil. Each function raises OSError for a process that cannot be read.
"""

from __future__ import annotations

import os
import signal
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HAS_PROC = os.path.isdir("/proc/self")  # noqa: PTH112
_PR_SET_CHILD_SUBREAPER = 36


def find_parent(pid: int) -> int:
    if not _HAS_PROC:
        return int(_ask_psutil(pid, "ppid"))
    return int(_read(pid, "stat").rpartition(b")")[2].split()[1])


def find_program(pid: int) -> str:
    if not _HAS_PROC:
        return str(_ask_psutil(pid, "exe"))
    return os.readlink(f"/proc/{pid}/exe")  # noqa: PTH115


def read_command(pid: int) -> list[str]:
    if not _HAS_PROC:
        return list(_ask_psutil(pid, "cmdline") or [""])
    return os.fsdecode(_read(pid, "cmdline")).removesuffix("\0").split("\0")


def list_open_files(pid: int) -> list[str]:
    if not _HAS_PROC:
        return [each.path for each in _ask_psutil(pid, "open_files")]
    folder = f"/proc/{pid}/fd"
    return [os.path.realpath(f"{folder}/{name}") for name in os.listdir(folder)]  # noqa: PTH208


def adopt_orphans() -> None:
    """Become the parent of orphans, even in a pod where another process is number 1."""
    if _HAS_PROC and os.getpid() != 1:
        with suppress(ImportError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_children() -> None:
    """Kill the runner's children, and so adopt theirs. A probe or a `kubectl exec` is spared."""
    for pid in _list_pids():
        with suppress(OSError, IndexError):
            if find_parent(pid) == os.getpid():
                os.kill(pid, signal.SIGKILL)


def kill_unadopted(variable: str, value: str) -> None:
    """Where orphans cannot be adopted, kill those that have inherited this variable."""
    for pid in () if _HAS_PROC else _list_pids():
        with suppress(OSError):
            if _ask_psutil(pid, "environ").get(variable) == value:
                os.kill(pid, signal.SIGKILL)


def _list_pids() -> list[int]:
    if _HAS_PROC:
        return [int(name) for name in os.listdir("/proc") if name.isdecimal()]  # noqa: PTH208
    with suppress(ImportError):
        import psutil

        return psutil.pids()
    return []


def _read(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb") as file:  # noqa: PTH123
        return file.read()


def _ask_psutil(pid: int, method: str) -> Any:
    try:
        import psutil

        return getattr(psutil.Process(pid), method)()
    except Exception as error:
        raise OSError(f"cannot read process {pid}") from error
