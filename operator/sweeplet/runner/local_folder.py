"""Without a cluster, the files of the user's folder that its snapshot lacks, such as data.

A pod works in a copy of the folder, so that no trial reads what another has written. What is too
large for that is shared. Files are first copied once for all pods, if there is room, so that
neither a trial nor the user changes the other's.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path

from sweeplet.protocol.pod import LOCAL_COPY_BYTES, SHARED_WRITTEN

_MOST_ENTRIES, _MOST_BYTES = 2000, 16 * 2**20
_SHALLOW_LEVELS, _MOST_SHALLOW_ENTRIES = 2, 20_000
"""Scripts write near the top, and data sets lie deeper. Each entry costs every pod a link."""
_LEVELS_ABOVE = 2
_ABSENT = (".sweeplet", "__pycache__")
_TOOLS = (".git", "node_modules", ".pixi")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")

_shared: dict[Path, tuple[os.stat_result, Path]] = {}
"""The links to files, each with its file as it was, and the place of its copy."""


def fill_in(folder: str, copies: str) -> None:
    """Add what the working directory lacks. Let `../data` lead where it did."""
    here, store = Path.cwd(), Path(copies)
    files = sorted(_mirror_folders(folder, here))
    store.mkdir(parents=True, exist_ok=True)
    with (store / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        totals = accumulate(size for size, *_ in files)
        for count, (total, (_, source, own)) in enumerate(zip(totals, files)):
            with suppress(OSError):
                if _locate_copy(source, store).with_suffix(".written").exists():
                    shutil.copy2(source, own)
                    continue
                if total <= _MOST_BYTES and count < _MOST_ENTRIES:
                    shutil.copy2(_copy_once(source, store), own)
                    continue
                if total <= LOCAL_COPY_BYTES:
                    os.link(_copy_once(source, store), own)
            with suppress(OSError):
                if not own.exists():
                    own.symlink_to(source)
                _shared[own] = own.stat(), _locate_copy(source, store)
    for above, mirror in islice(zip(Path(folder).parents, here.parents), _LEVELS_ABOVE):
        for entry in _list(str(above), _MOST_ENTRIES):
            with suppress(OSError):
                (mirror / entry.name).symlink_to(entry.path)


def _mirror_folders(folder: str, here: Path) -> Iterator[tuple[int, str, Path]]:
    """Make or link the missing folders, shallowest first. Yield each missing file and its size."""
    pending, used = deque([(folder, here)]), Counter[str]()
    while pending:
        source, target = pending.popleft()
        for entry in _list(source):
            top, *rest = (own := target / entry.name).relative_to(here).parts
            most = _MOST_SHALLOW_ENTRIES if len(rest) < _SHALLOW_LEVELS else _MOST_ENTRIES
            room = max(0, most - used[top])
            with suppress(OSError):
                if os.path.lexists(own):
                    if entry.is_dir() and own.is_dir() and not own.is_symlink():
                        pending.append((entry.path, own))
                elif entry.is_file():
                    yield entry.stat().st_size, entry.path, own
                elif (
                    _is_plain_folder(entry) and (count := len(_list(entry.path, room + 1))) <= room
                ):
                    own.mkdir()
                    pending.append((entry.path, own))
                    used[top] += count
                else:
                    own.symlink_to(entry.path)


def _locate_copy(source: str, store: Path) -> Path:
    return store / hashlib.sha256(os.fsencode(source)).hexdigest()


def _copy_once(source: str, store: Path) -> Path:
    """Return a copy from when a pod first needed the file, unless a trial has written to that."""
    copy = _locate_copy(source, store)
    note = copy.with_suffix(".json")
    if not (note.exists() and note.read_text() == json.dumps(_describe(copy.stat()))):
        Path(shutil.copy2(source, store / "draft")).replace(copy)
        note.write_text(json.dumps(_describe(copy.stat())))
    return copy


def describe_shared_change() -> str | None:
    """Name a shared file that any trial has written. Later pods get a copy each of such a file."""
    changed = []
    for path, (was, copy) in _shared.items():
        with suppress(OSError):
            if os.path.samestat(now := path.stat(), was) and _describe(now) != _describe(was):
                changed.append(os.path.relpath(path))
                copy.with_suffix(".written").touch()
    return f"{SHARED_WRITTEN}{min(changed)}" if changed else None


def _list(folder: str, most: int | None = None) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as found:
        kept = (entry for entry in found if entry.name not in _ABSENT)
        return sorted(islice(kept, most), key=lambda entry: entry.name)
    return []


def _is_plain_folder(entry: os.DirEntry[str]) -> bool:
    is_tool = entry.name in _TOOLS or any(Path(entry, mark).exists() for mark in _ENVIRONMENT_MARKS)
    return entry.is_dir(follow_symlinks=False) and not is_tool


def _describe(file: os.stat_result) -> tuple[int, int]:
    return file.st_mtime_ns, file.st_size
