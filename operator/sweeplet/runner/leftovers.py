"""What an attempt leaves in a worker's folders, where a pod of its own would find nothing."""

from __future__ import annotations

import errno
import fnmatch
import os
import re
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_MOST_ENTRIES = 20_000
"""Every attempt pays for a look at each. The shallowest are looked at first."""
_MOST_FILES = 2_000
_SYSTEM = ("/bin", "/etc", "/lib", "/lib64", "/opt/conda", "/run", "/sbin", "/usr", "/var")
LIBRARIES = (".git", "dist-packages", "node_modules", "site-packages")
"""No trial keeps its state in these, and they would take up all of the entries."""
_CACHES = re.compile("|".join(map(fnmatch.translate, ["__pycache__", "pymp-*", "torchinductor_*"])))
"""Python and its libraries make these on first use, and a loaded script counts on them."""


class Scope:
    """The folders that are cleaned, less the paths that are spared and all volumes.

    Other pods may be writing to a volume, so only those named as `scratch` are cleaned. Without
    a container, only what lies within the `boundary` is, since all else is the user's.
    """

    def __init__(
        self,
        roots: Iterable[str],
        *,
        spared: Iterable[str],
        scratch: Iterable[str],
        boundary: str = "",
    ):
        self._boundary = boundary and os.path.realpath(boundary)
        self._mounts, self._scratch = _list_mounts(), {"/", *map(os.path.realpath, scratch)}
        self._shared = {os.path.realpath(os.path.expanduser(path)) for path in spared}  # noqa: PTH111
        self._spared = {*self._shared, *self._mounts, *_SYSTEM}
        self.roots: set[str] = set()
        for root in roots:
            self.add(root)

    def add(self, root: str) -> None:
        path = Path(root).resolve()
        lineage = [str(each) for each in (path, *path.parents)]
        volume = next((each for each in lineage if each in self._mounts), "/")
        is_ours = self._boundary in lineage if self._boundary else volume in self._scratch
        if is_ours and self._shared.isdisjoint(lineage):
            self.roots.add(str(path))

    def spare_new_mounts(self) -> tuple[str, ...]:
        """A script may mount a volume itself. Returns how the paths inside those begin."""
        new = _list_mounts() - self._mounts
        self._spared |= new
        return tuple(f"{path}/" for path in new)

    def spares(self, entry: os.DirEntry[str]) -> bool:
        return entry.path in self._spared or bool(_CACHES.match(entry.name))


class Inventory:
    """What the folders held at one moment."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._names: dict[str, set[str]] = {}
        self._files: dict[str, tuple[int, int] | None] = {}
        scope.spare_new_mounts()
        folders, room = deque(sorted(scope.roots)), _MOST_ENTRIES
        while folders:
            entries = list_folder(folder := folders.popleft())
            if len(entries) >= room and folder not in scope.roots:
                continue  # Such as a dataset.
            self._names[folder], room = {entry.name for entry in entries}, room - len(entries) - 1
            for entry in (each for each in entries if not scope.spares(each)):
                if entry.name in LIBRARIES:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif len(self._files) < _MOST_FILES:
                    self._files[entry.path] = read_version(entry.path)

    def remove_additions(self) -> None:
        """Remove what is not in the inventory. Raise OSError if that fails."""
        mounted = self._scope.spare_new_mounts()
        for folder, names in self._names.items():
            if not f"{folder}/".startswith(mounted):
                added = [each for each in list_folder(folder) if each.name not in names]
                if added and os.path.realpath(folder) != folder:  # What it leads to is not ours.
                    raise OSError(errno.ENOTDIR, "it has become a link", folder)
                for entry in added:
                    self._remove(entry)

    def accept_changes(self) -> None:
        """Take the files as they are now for how they should be."""
        self._files = {path: read_version(path) for path in self._files}

    def find_change(self) -> str | None:
        """A file that has been changed or deleted, and so cannot be had back."""
        return next((path for path, was in self._files.items() if read_version(path) != was), None)

    def _remove(self, entry: os.DirEntry[str]) -> bool:
        """Returns whether all of it went."""
        if self._scope.spares(entry):
            return False
        with suppress(FileNotFoundError):
            if not entry.is_dir(follow_symlinks=False):
                Path(entry).unlink()
                return True
            went = [self._remove(each) for each in list_folder(entry.path)]
            if not all(went):
                return False
            Path(entry).rmdir()
        return True


def list_folder(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def read_version(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        found = os.lstat(path)
        return found.st_mtime_ns, found.st_size
    return None


def _list_mounts() -> set[str]:
    table = Path("/proc/self/mountinfo")
    lines = table.read_bytes().splitlines() if sys.platform == "linux" else []
    escaped = (line.split()[4] for line in lines)
    return {
        os.fsdecode(re.sub(rb"\\(\d{3})", lambda octal: bytes([int(octal[1], 8)]), path))
        for path in escaped
    }
