"""Without a cluster, the files of the user's folder that its snapshot lacks, such as data.

A pod works in a copy of the folder, so that no trial reads what another has written. What is too
large to copy is linked, and so shared.
"""

from __future__ import annotations

import os
import shutil
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MOST_ENTRIES, _MOST_BYTES = 2000, 16 * 2**20
_LEVELS_ABOVE = 2
_ABSENT = (".sweeplet", "__pycache__")
_TOOLS = (".git", "node_modules", ".pixi")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")

_shared: dict[str, tuple[int, int] | None] = {}
"""The linked files, each with its time and size."""


def fill_in(folder: str) -> None:
    """Add what the working directory lacks, shallowest first. Let `../data` lead where it did."""
    copy = Path.cwd()
    pending, entries, size = deque([(folder, copy)]), _MOST_ENTRIES, _MOST_BYTES
    while pending:
        source, target = pending.popleft()
        for entry in _list(source):
            own = target / entry.name
            with suppress(OSError):
                if os.path.lexists(own):
                    if entry.is_dir() and own.is_dir() and not own.is_symlink():
                        pending.append((entry.path, own))
                elif entry.is_dir(follow_symlinks=False) and not _is_tool(entry):
                    if (count := len(_list(entry.path, entries + 1))) > entries:
                        own.symlink_to(entry.path)
                        continue
                    own.mkdir()
                    pending.append((entry.path, own))
                    entries -= count
                elif entry.is_file(follow_symlinks=False) and entry.stat().st_size <= size:
                    size -= entry.stat().st_size
                    shutil.copy2(entry.path, own)
                else:
                    own.symlink_to(entry.path)
                    if entry.is_file():
                        _shared[entry.path] = _read_version(entry.path)
    for above, mirror in islice(zip(Path(folder).parents, copy.parents), _LEVELS_ABOVE):
        for entry in _list(str(above), _MOST_ENTRIES):
            with suppress(OSError):
                (mirror / entry.name).symlink_to(entry.path)


def describe_shared_change() -> str | None:
    """Name a linked file that has changed since the last call. Another trial may have done it."""
    changed = {path: now for path, was in _shared.items() if (now := _read_version(path)) != was}
    _shared.update(changed)
    if not changed:
        return None
    return (
        f"Error: {min(changed)} changed while this trial ran, and all trials share it, since it is "
        "too large to copy. If trials write it, move it out of the folder"
    )


def _list(folder: str, most: int | None = None) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as found:
        kept = (entry for entry in found if entry.name not in _ABSENT)
        return sorted(islice(kept, most), key=lambda entry: entry.name)
    return []


def _is_tool(entry: os.DirEntry[str]) -> bool:
    return entry.name in _TOOLS or any(Path(entry, mark).exists() for mark in _ENVIRONMENT_MARKS)


def _read_version(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        found = Path(path).stat()
        return found.st_mtime_ns, found.st_size
    return None
