"""The files that a worker's lanes have in common, and each lane's copy of the working directory."""

from __future__ import annotations

import os
import shutil
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sweeplet.runner.leftovers import LIBRARIES, Scope, list_folder, read_version

_MOST_ENTRIES = 20_000
_COPIED_BYTES = 64 * 2**20
"""For each lane. The files beyond this are linked."""


class SharedFiles:
    """What some folders held before any attempt, so that a write to them can be noticed.

    A folder's own time shows a file that has come and gone again.
    """

    def __init__(self, scope: Scope, roots: Iterable[str], files: Iterable[str] = ()) -> None:
        self._scope, self._home = scope, os.path.realpath(os.path.expanduser("~"))  # noqa: PTH111
        folders, room = deque(sorted(roots)), _MOST_ENTRIES
        self._versions = {path: read_version(path) for path in (*folders, *files)}
        self._names: dict[str, set[str]] = {}
        first = set(folders)
        while folders:
            entries = list_folder(folder := folders.popleft())
            if folder in self._names or (len(entries) >= room and folder not in first):
                continue  # Such as a dataset.
            self._names[folder], room = {entry.name for entry in entries}, room - len(entries)
            for entry in (each for each in entries if not self._spares(each)):
                self._versions[entry.path] = read_version(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)

    def find_change(self) -> str | None:
        """Return a path that has been written since the start."""
        for path, was in self._versions.items():
            if (now := read_version(path)) == was:
                continue
            added = [e for e in list_folder(path) if e.name not in self._names.get(path, ())]
            if path not in self._names or not added:
                return path
            if written := [entry.path for entry in added if not self._spares(entry)]:
                return min(written)
            self._versions[path] = now
            self._names[path].update(entry.name for entry in added)
        return None

    def mirror(self, folder: Path, top: Path, target: Path) -> Path:
        """Copy a folder below `target`, which stands for `top`. `../data` leads where it did."""
        for name in folder.relative_to(top).parts:
            target.mkdir(parents=True, exist_ok=True)
            for entry in (each for each in list_folder(str(top)) if each.name != name):
                (target / entry.name).symlink_to(entry.path)
            top, target = top / name, target / name
        pending, room = deque([(str(folder), target)]), _COPIED_BYTES
        target.mkdir(parents=True)
        while pending:
            source, copy = pending.popleft()
            for entry in list_folder(source):
                own, version = copy / entry.name, self._versions.get(entry.path)
                if entry.path in self._names:
                    own.mkdir()  # Now, since its parent may become read-only.
                    pending.append((entry.path, own))
                    continue
                if version and (entry.is_symlink() or (entry.is_file() and version[1] <= room)):
                    with suppress(PermissionError):
                        shutil.copy2(entry.path, own, follow_symlinks=False)
                        room -= version[1]
                        continue
                own.unlink(missing_ok=True)
                own.symlink_to(entry.path)
            if not os.access(source, os.W_OK):  # A pod of its own could not write there either.
                copy.chmod(0o555)
        return target

    def _spares(self, entry: os.DirEntry[str]) -> bool:
        """Libraries keep their settings and kernels in the home's hidden folders, such as `.nv`."""
        is_hidden = entry.name.startswith(".") and entry.path == str(Path(self._home, entry.name))
        return (
            (is_hidden and entry.is_dir()) or entry.name in LIBRARIES or self._scope.spares(entry)
        )
