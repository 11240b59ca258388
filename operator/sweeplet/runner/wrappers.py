"""The shells between a worker and a script that serves. They wait for as long as it does."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from sweeplet.protocol.pod import SHELLS
from sweeplet.runner.container import find_parent


def may_run_more_after(pid: int) -> bool:
    """Whether a shell has, or may have, another command to run once this process has ended."""
    with suppress(OSError):
        while (parent := find_parent(pid)) != os.getpid():
            program, *arguments = _read_command(parent)
            if Path(program).name in SHELLS and not _ends_with(arguments, pid):
                return True
            pid = parent
    return False


def _ends_with(shell_arguments: list[str], pid: int) -> bool:
    """The name of the program is left out, since a shim or a `#!` line changes it."""
    program, *words = _read_command(pid)
    words = words or [program]
    for option, text in zip(shell_arguments, shell_arguments[1:]):
        if re.fullmatch(r"-[a-z]*c[a-z]*", option):
            with suppress(ValueError):
                return shlex.split(text.replace("\\\n", ""))[-len(words) :] == words
    return False


def _read_command(pid: int) -> list[str]:
    return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).removesuffix("\0").split("\0")
