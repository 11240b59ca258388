"""The variables that a trial's command sees."""

from __future__ import annotations

import os

from sweeplet.protocol.pod import POD_UID_VARIABLE, POD_VARIABLE

_LIBRARY = os.path.normpath(f"{__file__}/../../../lib")


def read_environment() -> dict[bytes, bytes]:
    """The container's own, without what is meant for the runner."""
    try:  # Python sets LC_CTYPE as it starts.
        with open("/proc/self/environ", "rb") as file:  # noqa: PTH123
            entries = file.read().split(b"\0")
        environment = dict(entry.partition(b"=")[::2] for entry in entries if entry)
    except OSError:
        environment = dict(os.environb)
    for name in (POD_VARIABLE, POD_UID_VARIABLE):
        environment.pop(name.encode(), None)
    return environment


def add_library(environment: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """With `sweeplet.trial` at the end of the Python path."""
    paths = [environment.get(b"PYTHONPATH"), os.fsencode(_LIBRARY)]
    return environment | {b"PYTHONPATH": b":".join(filter(None, paths))}
