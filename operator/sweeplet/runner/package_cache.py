"""Installed packages as one archive in the store, so that later pods need no index.

An archive appears whole or not at all, and its name covers all that it depends on. Pods that write
the same one at once therefore do no harm. The cache only saves time, so no error in it is fatal.
"""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
import tarfile
import uuid
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from sweeplet.protocol.pod import DRIVER_FOLDER
from sweeplet.protocol.url_store import UrlStore, read_modified
from sweeplet.runner.pip_process import InstallError, run_pip, say

_ORIGIN = "installed-at"
"""The last member, so an archive that has it is whole. It holds the path that scripts name."""
_FILES_KEPT = 4
_DRIVERS = {"s3": "s3fs", "s3a": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"}
_DRIVERS |= dict.fromkeys(("az", "abfs", "abfss"), "adlfs")


def provide_driver(address: str, volume: Path) -> None:
    """Let the pod's runners open a URL in an image that has no fsspec, such as a stock Python."""
    scheme, is_url, _ = address.partition("://")
    wanted = _DRIVERS.get(scheme, "fsspec")
    if is_url and not importlib.util.find_spec(wanted):
        with suppress(InstallError):  # Whatever then needs the driver says that it is missing.
            folder = str(volume / DRIVER_FOLDER)
            run_pip(sys.executable, ["--retries=1", f"--target={folder}", wanted], volume)
            sys.path.insert(1, folder)
            importlib.invalidate_caches()


class PackageCache:
    def __init__(self, address: str) -> None:
        """The address is a folder or a URL."""
        self._address, self._is_url = address, "://" in address

    def load(self, key: str, target: Path) -> bool:
        """Fill the target from the cache, and return whether that worked."""
        try:
            with self._open(f"{key}.tar") as file, tarfile.open(fileobj=file, mode="r|") as tar:
                tar.extraction_filter = _as_own
                tar.extractall(target, map(_as_own, tar))
            _move_scripts((target / _ORIGIN).read_bytes(), target)
        except Exception as error:
            if not isinstance(error, FileNotFoundError):
                say(f"The cache cannot be read: {type(error).__name__}")
            shutil.rmtree(target, ignore_errors=True)
            return False
        say("The packages are taken from the store")
        return True

    def save(self, key: str, source: Path, scratch: Path) -> None:
        draft = (scratch if self._is_url else Path(self._address)) / f"{uuid.uuid4().hex}.draft"
        try:
            _write_archive(source, draft)
            if self._is_url:
                self._upload(draft, f"{key}.tar")
            else:
                draft.replace(draft.with_name(f"{key}.tar"))
                for old in sorted(draft.parent.iterdir(), key=os.path.getmtime)[:-_FILES_KEPT]:
                    old.unlink()
        except Exception as error:
            say(f"The cache cannot be written: {type(error).__name__}")
        finally:
            with suppress(OSError):
                draft.unlink()

    def _open(self, name: str) -> IO[bytes]:
        if not self._is_url:
            return Path(self._address, name).open("rb")
        store = UrlStore(self._address)
        file: IO[bytes] = store.filesystem.open(f"{store.root}/{name}")
        return file

    def _upload(self, draft: Path, name: str) -> None:
        store = UrlStore(self._address)
        store.upload(str(draft), f"{store.root}/{name}")
        files = sorted(store.list_folder(store.root), key=lambda each: read_modified(each) or 0)
        for old in files[:-_FILES_KEPT]:
            store.remove_file(old["name"])


def _write_archive(source: Path, path: Path) -> None:
    entries = [each for each in source.iterdir() if each.name != _ORIGIN]
    (source / _ORIGIN).write_bytes(bytes(source))
    with path.open("wb") as file:
        with tarfile.open(fileobj=file, mode="w") as tar:
            for each in (*entries, source / _ORIGIN):
                tar.add(each, each.name)
        file.flush()
        os.fsync(file.fileno())


def _as_own(member: tarfile.TarInfo, _: Any = None) -> tarfile.TarInfo:
    """Give it to this user. An environment links to its Python, which Python's filters refuse."""
    if member.name.startswith("/") or ".." in member.name.split("/"):
        raise tarfile.TarError(member.name)
    member.uid, member.gid, member.uname, member.gname = os.getuid(), os.getgid(), "", ""
    return member


def _move_scripts(origin: bytes, target: Path) -> None:
    """Point the scripts at this copy's Python. Without a cluster, each pod has its own path."""
    for script in (target / "bin").iterdir() if origin != bytes(target) else ():
        if script.is_file() and not script.is_symlink():
            with script.open("rb") as file:
                text = b"#!" + file.read() if file.read(2) == b"#!" else b""
            if origin in text:
                script.write_bytes(text.replace(origin, bytes(target)))
