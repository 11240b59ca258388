"""The variables that a trial's command sees."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from sweeplet.runner.protocol import POD_VARIABLE
from sweeplet.runner.worker_protocol import POD_UID_VARIABLE

_LIBRARY = Path(__file__).parents[2] / "lib"
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


def read_environment() -> dict[bytes, bytes]:
    """The container's own, without what is meant for the runner."""
    try:  # Python sets LC_CTYPE as it starts.
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
        environment = dict(entry.partition(b"=")[::2] for entry in entries if entry)
    except OSError:
        environment = dict(os.environb)
    for name in (POD_VARIABLE, POD_UID_VARIABLE):
        environment.pop(name.encode(), None)
    return environment


def add_library(environment: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """With `sweeplet.trial` at the end of the Python path."""
    paths = [environment.get(b"PYTHONPATH"), bytes(_LIBRARY)]
    return environment | {b"PYTHONPATH": b":".join(filter(None, paths))}


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace `$(NAME)` and `$$`, as the kubelet does."""
    return _REFERENCE.sub(lambda m: "$" if m[1] is None else variables.get(m[1], m[0]), text)
