"""Without a cluster, the files of the user's folder that its snapshot lacks, such as data.

A pod works in a copy of the folder, so that no trial reads what another has written. What is too
large for that is linked, and so shared. If it can be, it is copied once for all pods, so that a
trial that writes to it does not overwrite the user's own.
"""

from __future__ import annotations

import fcntl
import os
import shutil
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MOST_ENTRIES, _MOST_BYTES = 2000, 16 * 2**20
_SHALLOW_LEVELS, _MORE_SHALLOW_ENTRIES = 2, 18_000
"""Scripts write near the top, and data sets lie deeper. Each entry costs every pod a link."""
_MOST_SHARED_BYTES = 2**30
_LEVELS_ABOVE = 2
_ABSENT = (".sweeplet", "__pycache__")
_TOOLS = (".git", "node_modules", ".pixi")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")

_shared: dict[Path, os.stat_result] = {}
"""The links to files, each with its file as it was."""


def fill_in(folder: str, copies: str) -> None:
    """Add what the working directory lacks, shallowest first. Let `../data` lead where it did."""
    copy = Path.cwd()
    pending, entries, size = deque([(folder, copy)]), _MOST_ENTRIES, _MOST_BYTES
    large = []
    while pending:
        source, target = pending.popleft()
        for entry in _list(source):
            own = target / entry.name
            with suppress(OSError):
                if os.path.lexists(own):
                    if entry.is_dir() and own.is_dir() and not own.is_symlink():
                        pending.append((entry.path, own))
                elif entry.is_dir(follow_symlinks=False) and not _is_tool(entry):
                    is_shallow = len(own.relative_to(copy).parts) <= _SHALLOW_LEVELS
                    room = max(0, entries + _MORE_SHALLOW_ENTRIES * is_shallow)
                    if (count := len(_list(entry.path, room + 1))) > room:
                        own.symlink_to(entry.path)
                        continue
                    own.mkdir()
                    pending.append((entry.path, own))
                    entries -= count
                elif entry.is_file(follow_symlinks=False) and entry.stat().st_size <= size:
                    size -= max(entry.stat().st_size, _MOST_BYTES // _MOST_ENTRIES)
                    shutil.copy2(entry.path, own)
                elif entry.is_file():
                    large.append((entry.stat().st_size, Path(entry), own))
                else:
                    own.symlink_to(entry.path)
    _link_files(sorted(large), Path(copies).resolve())
    for above, mirror in islice(zip(Path(folder).parents, copy.parents), _LEVELS_ABOVE):
        for entry in _list(str(above), _MOST_ENTRIES):
            with suppress(OSError):
                (mirror / entry.name).symlink_to(entry.path)


def _link_files(files: list[tuple[int, Path, Path]], copies: Path) -> None:
    """Link each to a copy that all pods share, or, once those take too much room, to itself."""
    room = _MOST_SHARED_BYTES
    copies.mkdir(exist_ok=True)
    with (copies / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for size, source, link in files:
            room -= size
            with suppress(OSError):
                if room >= 0:  # A hard link stays as it is when the next pod finds a newer file.
                    os.link(_copy_once(source, copies / source.relative_to("/")), link)
            with suppress(OSError):
                if not link.exists():
                    link.symlink_to(source)
                _shared[link] = link.stat()


def _copy_once(source: Path, copy: Path) -> Path:
    if not copy.exists() or _describe(copy.stat()) != _describe(source.stat()):
        copy.parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy2(source, copy.with_name(".sweeplet"))).replace(copy)
    return copy


def describe_shared_change() -> str | None:
    """Name a shared file that has been written since the last call, by whichever trial."""
    changed = []
    for path, was in _shared.items():
        with suppress(OSError):
            now = path.stat()
            if os.path.samestat(now, was) and _describe(now) != _describe(was):
                changed.append(path)
                _shared[path] = now
    if not changed:
        return None
    return (
        f"Error: {min(changed).name} changed while this trial ran. All trials share it, since the "
        "folder is too large to copy for each. If trials write it, move it out of the folder"
    )


def _list(folder: str, most: int | None = None) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as found:
        kept = (entry for entry in found if entry.name not in _ABSENT)
        return sorted(islice(kept, most), key=lambda entry: entry.name)
    return []


def _is_tool(entry: os.DirEntry[str]) -> bool:
    return entry.name in _TOOLS or any(Path(entry, mark).exists() for mark in _ENVIRONMENT_MARKS)


def _describe(file: os.stat_result) -> tuple[int, int]:
    return file.st_mtime_ns, file.st_size
