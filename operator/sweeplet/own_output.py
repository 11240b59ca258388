"""Telling the files that Sweeplet wrote from the user's, so that they do not count as code.

Reports, archives and tables of results are known by how they begin. A downloaded model or a saved
log can hold anything, so those are noted on this machine as they are written. A note holds the
file's inode, size and time: it follows a file that is renamed, and lapses when the file is edited.
"""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_STDOUT_AND_STDERR = (1, 2)
_START = re.compile(
    rb'<!doctype html>.{0,200}<meta name="generator" content="Sweeplet">'
    rb"|(\xef\xbb\xbf)?number,trial,phase,value,"
    rb'|\[\s+\{\s+"number": \d+,\s+"trial": "[^"]+",\s+"phase":'
    rb"|TRIAL {2,}PHASE\s",
    re.DOTALL,
)


class OwnOutput:
    """The files that Sweeplet has written, and those that this command's output is going to."""

    def __init__(self, is_archive: Callable[[bytes], bool]) -> None:
        self._is_archive = is_archive
        self._noted = set(map(_identify, _find_redirections().values()))
        with suppress(OSError, RuntimeError):
            self._noted.update(_locate_notes().read_text("latin-1").splitlines())

    def __contains__(self, path: Path) -> bool:
        if path.is_symlink():
            return _identify(path.lstat()) in self._noted
        if not path.is_file():
            return False
        if _identify(path.stat()) in self._noted:
            return True
        with path.open("rb") as file:
            start = file.read(1024)
        return bool(_START.match(start)) or self._is_archive(start)


def note_written(files: Iterable[os.stat_result]) -> None:
    """Note files as Sweeplet's own. With no home folder to write to, they count as the user's."""
    if lines := [f"{_identify(file)}\n" for file in files]:
        with suppress(OSError, RuntimeError):
            (notes := _locate_notes()).parent.mkdir(parents=True, exist_ok=True)
            with notes.open("a", encoding="ascii") as out:
                out.writelines(lines)


@contextmanager
def noting_redirections() -> Iterator[None]:
    """Note the files that hold only this command's output, and not one that it appends to."""
    new = [number for number, file in _find_redirections().items() if not file.st_size]
    try:
        yield
    finally:
        with suppress(OSError):  # The command has said so already.
            sys.stdout.flush()
        note_written(file for number, file in _find_redirections().items() if number in new)


def _find_redirections() -> dict[int, os.stat_result]:
    found = {}
    for number in _STDOUT_AND_STDERR:
        with suppress(OSError):  # It may be closed.
            found[number] = os.fstat(number)
    return {n: file for n, file in found.items() if stat.S_ISREG(file.st_mode) and file.st_nlink}


def _identify(file: os.stat_result) -> str:
    return f"{file.st_ino} {file.st_size} {file.st_mtime_ns}"


def _locate_notes() -> Path:
    return Path(
        os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "sweeplet/written"
    )
