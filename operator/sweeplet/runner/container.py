"""What a container runtime does for a pod of its own, and a worker must do for each attempt."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path

_MESSAGE_BYTES = 4096
_COSTLY_IN_JSON = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufffd]")


def read_message(path: str) -> str:
    """The end of the termination message, in at most three times its size as JSON."""
    with suppress(OSError), Path(path).open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _MESSAGE_BYTES))
        text = file.read(_MESSAGE_BYTES).decode(errors="replace")
        fits = len(json.dumps(text)) <= 3 * _MESSAGE_BYTES
        return text if fits else _COSTLY_IN_JSON.sub("?", text)
    return ""


def empty_message(path: str) -> None:
    with suppress(OSError):
        os.truncate(path, 0)


def point_at(link: Path, directory: str | None) -> None:
    link.unlink(missing_ok=True)
    if directory:
        Path(directory).mkdir(parents=True, exist_ok=True)
        link.symlink_to(directory)


class OomWatch:
    def __init__(self, cgroups: Path) -> None:
        self._file = _find_oom_counter(cgroups)
        self._at_start = self._count()

    def has_killed(self) -> bool:
        return self._count() > self._at_start

    def _count(self) -> int:
        with suppress(OSError):
            if self._file and (found := re.search(rb"oom_kill (\d+)", self._file.read_bytes())):
                return int(found[1])
        return 0


def _find_oom_counter(cgroups: Path) -> Path | None:
    """Find the file that counts OOM kills. A privileged container sees every cgroup."""
    own = {}
    with suppress(OSError):
        lines = Path("/proc/self/cgroup").read_text().splitlines()
        own = dict(line.split(":", 2)[1:] for line in lines)
    for controller, name in (("memory", "memory.oom_control"), ("", "memory.events")):
        for group in (own.get(controller, "").lstrip("/"), ""):
            if os.access(path := cgroups / controller / group / name, os.R_OK):
                return path
    return None
