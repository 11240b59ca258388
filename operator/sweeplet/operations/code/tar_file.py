"""The archive of a folder while it is packed: a temporary file, since it may take gigabytes."""

import hashlib
import os
import stat
import tarfile
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.code.selection import IGNORE_FILE
from sweeplet.operations.errors import SweepletError

_CHUNK_BYTES = 2**18


class Unreadable(SweepletError):
    def __init__(self, path: object, why: str | None) -> None:
        super().__init__(f"cannot read {path}: {why}. Correct that, or list it in {IGNORE_FILE}")


class TarFile:
    """Writes the same bytes as `tarfile`, and can take a member back. It goes with this object."""

    def __init__(self) -> None:
        self.file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._last = 0
        weakref.finalize(self, _close_quietly, self.file)

    def add(self, path: Path, name: str, inspect: Callable[[bytes], None]) -> int:
        """Append a file or a link, and return its checksum. `inspect` sees just what is written."""
        self._last, member = self.file.tell(), _describe(path, name)
        self.file.write(member.tobuf(encoding="utf-8"))
        checksum = begin_checksum(member)
        for chunk in _read(path, member.size) if member.isfile() else ():
            self.file.write(chunk)
            checksum = zlib.crc32(chunk, checksum)
            inspect(chunk)
        self.file.write(bytes(-member.size % tarfile.BLOCKSIZE))
        return checksum

    def take_back(self) -> None:
        """Remove whatever the last call of `add` wrote."""
        self.file.truncate(self.file.seek(self._last))

    def finish(self, progress: Progress) -> str:
        """End the archive, and return its SHA-256."""
        self.file.write(bytes(2 * tarfile.BLOCKSIZE))
        self.file.write(bytes(-self.file.tell() % tarfile.RECORDSIZE))
        digest = hashlib.sha256()
        for chunk in report_chunks(self.file, "Hashing the code", progress):
            digest.update(chunk)
        self.file.seek(0)
        return digest.hexdigest()


def begin_checksum(member: tarfile.TarInfo) -> int:
    """Return the checksum of all but a file's content, for `zlib.crc32` to go on from."""
    return zlib.crc32(os.fsencode(f"{member.mode} {member.linkname}"))


def report_chunks(file: IO[bytes], task: str, progress: Progress) -> Iterator[bytes]:
    """Yield all of the file, and tell how far it has come."""
    size, _ = file.seek(0, os.SEEK_END), file.seek(0)
    while chunk := file.read(_CHUNK_BYTES):
        progress(task, file.tell(), size)
        yield chunk


@contextmanager
def explain_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SweepletError(
            f"cannot write the code to {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with room for twice its size"
        ) from None


@contextmanager
def explain_unreadable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unreadable(error.filename or "a file", error.strerror) from None


@contextmanager
def open_spool() -> Iterator[IO[bytes]]:
    with explain_full_disk():
        file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        yield file
    finally:
        _close_quietly(file)


def _describe(path: Path, name: str) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    with explain_unreadable():
        found = path.lstat()
    if stat.S_ISLNK(found.st_mode):
        member.type = tarfile.SYMTYPE
        member.linkname = os.path.relpath(os.path.realpath(path), path.parent)
    else:
        member.size, member.mode = found.st_size, 0o755 if found.st_mode & stat.S_IXUSR else 0o644
    return member


def _read(path: Path, left: int) -> Iterator[bytes]:
    with explain_unreadable(), path.open("rb") as file:
        while left:
            if not (chunk := file.read(min(left, _CHUNK_BYTES))):
                raise Unreadable(path, "it changed while it was read")
            left -= len(chunk)
            yield chunk


def _close_quietly(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, it tries once more to write.
        file.close()
