"""Running pip, with no credential in what it prints."""

from __future__ import annotations

import os
import re
import subprocess
from collections import deque
from collections.abc import Sequence
from pathlib import Path

_OPTIONS = (
    *("--no-input", "--no-user", "--no-cache-dir", "--progress-bar=off"),
    *("--disable-pip-version-check", "--no-warn-script-location"),
)
# pip masks most of these itself. A password may hold a slash, and a port is none.
_CREDENTIALS = re.compile(r"(?<=://)(?:[^\s/:]*:(?!\d+/)\S*|[^\s/]*)(?=@)")
_ROUTINE = re.compile(
    r"(Collecting|Downloading|Obtaining|Processing|Using cached|Requirement already|Installing"
    r"|Preparing|Getting|Building|Created|Stored|Successfully|Looking in|INFO:|note:|hint:"
    r"|WARNING: Running pip as|To fix this|[12]\. |ERROR: Ignored the|.*See above|\W*$)"
)
_LINE_LENGTH, _ERROR_LENGTH = 300, 900


class InstallError(Exception):
    pass


def run_pip(python: str, arguments: Sequence[str], scratch: Path) -> None:
    run_step([python, "-m", "pip", "install", *_OPTIONS, *arguments], scratch)


def run_step(command: Sequence[str], scratch: Path) -> None:
    """Run it, with its temporary files in `scratch`. If it fails, raise with its last words."""
    variables = os.environ | {"TMPDIR": str(scratch), "PYTHONUNBUFFERED": "1", "NO_COLOR": "1"}
    last: deque[str] = deque(maxlen=40)
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        for raw in process.stdout or ():
            line = mask_urls(raw.decode(errors="replace").rstrip())
            say(line)
            if not _ROUTINE.match(line := line.strip()):
                if last and "Retrying" in line and "Retrying" in last[-1]:
                    last.pop()
                last.append(_shorten(line))
    if process.returncode < 0:
        raise InstallError("pip was killed, likely because it ran out of memory")
    if process.returncode:
        while sum(map(len, last)) > _ERROR_LENGTH:
            last.popleft()
        raise InstallError("\n".join(last) or f"pip exited with code {process.returncode}")


def mask_urls(text: str) -> str:
    return _CREDENTIALS.sub("***", text)


def say(line: str) -> None:
    os.write(1, line.encode(errors="replace") + b"\n")


def _shorten(line: str) -> str:
    """Leave out whole words from the middle, since a cut one could be half of a secret."""
    if len(line) <= _LINE_LENGTH:
        return line
    half = _LINE_LENGTH // 2
    return f"{line[:half].rpartition(' ')[0]} ... {line[-half:].partition(' ')[2]}"
