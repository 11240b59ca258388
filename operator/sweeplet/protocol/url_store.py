"""The files under a URL, through fsspec, without the surprises of its drivers.

This is the only wrapper of fsspec but for the one in trial.py, which has to stand alone. fsspec is
imported only when a store is opened, since most images do not have it.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import IO, Any

Listed = dict[str, Any]
"""An entry of fsspec's listing, with its `name`, `type` and `size`."""
_BLOCK_BYTES = 8 * 2**20
"""How much of an open file is held in memory. Some drivers would take 50 MiB."""


class UrlStore:
    """A store at a URL. Paths are the driver's own, and begin with `root`.

    Nothing is answered from a cache, and a read that fails raises an error. fsspec's own `find`
    and `exists` would take it for an empty folder or an absent file.
    """

    def __init__(self, url: str) -> None:
        import fsspec

        self.filesystem, self.root = fsspec.core.url_to_fs(url)

    def list_folder(self, folder: str) -> list[Listed]:
        self.filesystem.invalidate_cache()
        try:
            found = self.filesystem.ls(folder, detail=True)
        except FileNotFoundError:
            return []
        named = (each | {"name": each["name"].rstrip("/")} for each in found)
        return [each for each in named if each["name"] != folder]

    def walk(self, folder: str, *, with_folders: bool = False) -> Iterator[Listed]:
        for each in self.list_folder(folder):
            if each["type"] == "directory" and not each.get("islink"):
                yield from [each] * with_folders
                yield from self.walk(each["name"], with_folders=with_folders)
            else:
                yield each

    def exists(self, path: str) -> bool:
        self.filesystem.invalidate_cache()
        try:
            self.filesystem.info(path)
        except FileNotFoundError:
            return False
        return True

    def write(self, path: str, data: bytes) -> None:
        self.filesystem.pipe_file(self._make_way(path), data)

    def open(self, path: str) -> IO[bytes]:
        file: IO[bytes] = self.filesystem.open(path, "rb", block_size=_BLOCK_BYTES)
        return file

    def create(self, path: str) -> IO[bytes]:
        """Open a file to write. Closing it commits whatever has been written."""
        file: IO[bytes] = self.filesystem.open(self._make_way(path), "wb", block_size=_BLOCK_BYTES)
        return file

    def upload(self, local_path: str, path: str) -> None:
        self.filesystem.put_file(local_path, self._make_way(path))

    def copy(self, source: str, path: str) -> None:
        """Copy a file, and return when it is whole. Azure's driver would only start the copy."""
        if "abfs" in self.filesystem.protocol:
            with self.open(source) as reader, self.create(path) as writer:
                shutil.copyfileobj(reader, writer, _BLOCK_BYTES)
        else:
            self.filesystem.cp_file(source, self._make_way(path))

    def remove_file(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.rm_file(path)

    def remove_folder(self, folder: str) -> None:
        """Remove it, and check that it is gone: a driver may drop the errors of a bulk delete."""
        if set(folder) & set("*?["):
            raise ValueError(f"{folder} is not removed, since fsspec would read it as a pattern")
        with suppress(FileNotFoundError):
            self.filesystem.rm(folder, recursive=True)
        if next(self.walk(folder), None):
            raise PermissionError(f"files are left in {folder}")

    def _make_way(self, path: str) -> str:
        if (
            not self.filesystem.async_impl
        ):  # Object stores have no folders, and would make a bucket.
            self.filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
        return path


def read_modified(info: Listed) -> float | None:
    """Return when a file was written, for which each driver has a name of its own."""
    found = next(filter(None, map(info.get, ("mtime", "LastModified", "last_modified"))), None)
    if isinstance(found, datetime):
        return found.timestamp()
    return found if isinstance(found, (int, float)) else None


def explain_in_pod(error: Exception, url: str, action: str) -> str:
    """Say in one line why the runner could not do this at a URL. Each driver has its own errors."""
    if isinstance(error, ImportError):
        return f"the image needs fsspec and a driver for {url} ({error})"
    return " ".join(f"cannot {action} ({type(error).__name__}: {error})".split())
