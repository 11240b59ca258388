"""Entries from and to tar streams, and into a local folder that they cannot lead out of."""

import io
import secrets
import shutil
import tarfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any

from sweeplet.client.errors import SweepletError
from sweeplet.client.stores.store import Entry, check_path
from sweeplet.own_output import note_written

CHUNK_BYTES = 1 << 20


@dataclass
class SavedFiles:
    files: int = 0
    size: int = 0
    skipped: list[str] = field(default_factory=list)


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


def open_chunks(chunks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Stream(chunks))


def read_chunks(entry: Entry) -> Iterator[bytes]:
    """Exactly as many bytes as the entry states."""
    left = entry.size
    while entry.content and left:
        try:
            chunk = entry.content.read(min(left, CHUNK_BYTES))
        except tarfile.TarError:
            chunk = b""
        if not chunk:
            raise SweepletError(f"{entry.path} was cut short while it was read. Try again")
        left -= len(chunk)
        yield chunk


def read_tar(chunks: Iterator[bytes]) -> Iterator[Entry]:
    try:
        with tarfile.open(fileobj=_Stream(chunks), mode="r|") as archive:
            for member in archive:
                path = member.name.removeprefix("./")
                if member.isfile():
                    raw = Entry(path, member.size, archive.extractfile(member))
                    yield Entry(path, member.size, open_chunks(read_chunks(raw)))
                elif not (member.isdir() and path == "."):
                    yield Entry(path, is_folder=member.isdir())
    except tarfile.TarError as error:
        raise SweepletError(f"the files did not arrive whole ({error}). Try again") from None
    for _ in chunks:  # Whether tar could read everything is told only at the very end.
        pass


def write_tar(entries: Iterable[Entry]) -> Iterator[bytes]:
    """Folders are open to all, since the trial that writes in them next may be another user."""
    made: set[str] = set()
    for entry in entries:
        if not (entry.content or entry.is_folder):
            continue
        path = PurePosixPath(check_path(entry.path))
        folders = [*reversed(path.parents[:-1]), *([path] if entry.is_folder else [])]
        for name in map(str, folders):
            if name not in made:
                made.add(name)
                yield _header(name, tarfile.DIRTYPE, 0o777, 0)
        if entry.content:
            yield _header(entry.path, tarfile.REGTYPE, 0o666, entry.size)
            yield from read_chunks(entry)
            yield bytes(-entry.size % tarfile.BLOCKSIZE)
    yield bytes(tarfile.RECORDSIZE)


def _header(name: str, kind: bytes, mode: int, size: int) -> bytes:
    member = tarfile.TarInfo(f"./{name}")
    member.type, member.mode, member.size = kind, mode, size
    member.mtime = int(time.time())
    return member.tobuf(tarfile.GNU_FORMAT)


def save_files(entries: Iterable[Entry], folder: Path) -> SavedFiles:
    saved, root = SavedFiles(), folder.resolve()
    try:
        for entry in entries:
            target = _resolve_target(entry, root)
            if target is None:
                saved.skipped.append(entry.path)
            elif entry.content:
                _write(entry.content, target)
                note_written([target.stat()])
                saved.files += 1
                saved.size += entry.size
            else:
                target.mkdir(parents=True, exist_ok=True)
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SweepletError(f"cannot write to {folder}: {error.strerror}") from None
    return saved


def _resolve_target(entry: Entry, root: Path) -> Path | None:
    path = PurePosixPath(entry.path)
    if not (entry.content or entry.is_folder) or path.is_absolute() or ".." in path.parts:
        return None
    # A link that was already in the folder must not lead out of it either.
    target = (root / path).resolve()
    return target if root in target.parents else None


def _write(source: IO[bytes], target: Path) -> None:
    """A file that was cut short never takes the name of a whole one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".sweeplet-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            shutil.copyfileobj(source, file)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
