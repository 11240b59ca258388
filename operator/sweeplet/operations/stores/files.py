"""Entries from and to tar streams, and into a local folder that they cannot lead out of."""

import io
import os
import secrets
import tarfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

from sweeplet.operations.errors import SweepletError
from sweeplet.operations.stores.store import Entry, check_path, contain_link
from sweeplet.own_output import note_written
from sweeplet.terminal_text import one_line

CHUNK_BYTES = 1 << 20


@dataclass
class SavedFiles:
    files: int = 0
    size: int = 0
    skipped: list[str] = field(default_factory=list)

    def describe_skipped(self) -> str:
        names = one_line(", ".join(self.skipped))
        return f"not copied, since they are special files or lead out of the folder: {names}"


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


def read_tar(
    chunks: Iterator[bytes],
    folder: str = "",
    read_again: Callable[[str], Iterator[bytes]] | None = None,
) -> Iterator[Entry]:
    """The entries of this folder of a store.

    For a file's second name, a hard link, tar sends no content. `read_again` then fetches it.
    """
    sizes, hard_links = {}, []
    try:
        with tarfile.open(fileobj=_Stream(chunks), mode="r|") as archive:
            for member in archive:
                entry = Entry(member.name.removeprefix("./"), modified=member.mtime)
                if member.isfile():
                    sizes[member.name] = member.size
                    raw = replace(entry, size=member.size, content=archive.extractfile(member))
                    yield replace(raw, content=open_chunks(read_chunks(raw)))
                elif member.issym():
                    yield replace(entry, link=contain_link(entry.path, member.linkname, folder))
                elif read_again and member.islnk() and member.linkname in sizes:
                    content = open_chunks(read_again(entry.path))
                    hard_links.append(replace(entry, size=sizes[member.linkname], content=content))
                elif not (member.isdir() and entry.path == "."):
                    yield replace(entry, is_folder=member.isdir())
    except tarfile.TarError as error:
        raise SweepletError(f"the files did not arrive whole ({error}). Try again") from None
    for _ in chunks:  # Whether tar could read everything is told only at the very end.
        pass
    yield from hard_links


def write_tar(entries: Iterable[Entry]) -> Iterator[bytes]:
    """Yield a tar stream. All is open to all, since the next trial there may be another user.

    Only the given folders are named, since tar would set the mode of any other, which only its
    owner may. They come last, so that filling them does not change their times.
    """
    folders = []
    for entry in entries:
        if entry.content:
            yield _header(entry, tarfile.REGTYPE, 0o666)
            yield from read_chunks(entry)
            yield bytes(-entry.size % tarfile.BLOCKSIZE)
        elif entry.link:
            yield _header(entry, tarfile.SYMTYPE, 0o777)
        elif entry.is_folder:
            folders.append(entry)
    for entry in sorted(folders, key=lambda each: each.path, reverse=True):
        yield _header(entry, tarfile.DIRTYPE, 0o777)
    yield bytes(tarfile.RECORDSIZE)


def _header(entry: Entry, kind: bytes, mode: int) -> bytes:
    """Return a pax record of the exact time, and a GNU header, which BusyBox reads at any size."""
    modified = time.time() if entry.modified is None else max(entry.modified, 0)
    record = f" mtime={modified:.9f}\n"
    record = f"{len(record) + 2}{record}"
    pax = tarfile.TarInfo("pax")
    pax.type, pax.size = tarfile.XHDTYPE, len(record)
    member = tarfile.TarInfo(f"./{check_path(entry.path)}")
    member.type, member.mode, member.mtime = kind, mode, int(modified)
    member.size, member.linkname = entry.size if entry.content else 0, entry.link or ""
    exact = pax.tobuf(tarfile.USTAR_FORMAT) + record.encode().ljust(tarfile.BLOCKSIZE, b"\0")
    return exact + member.tobuf(tarfile.GNU_FORMAT)


def save_files(entries: Iterable[Entry], folder: Path) -> SavedFiles:
    saved, root, folders = SavedFiles(), folder.resolve(), []
    try:
        for entry in entries:
            target = _resolve_target(entry, root)
            if target is None:
                saved.skipped.append(entry.path)
            elif entry.is_folder:
                target.mkdir(parents=True, exist_ok=True)
                folders.append((entry, target))
            else:
                _write(entry, target)
                note_written([target.lstat()])
                saved.files += 1
                saved.size += entry.size
        for entry, target in folders:
            _set_time(entry, target)
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SweepletError(f"cannot write to {folder}: {error.strerror}") from None
    return saved


def _resolve_target(entry: Entry, root: Path) -> Path | None:
    path = PurePosixPath(entry.path)
    if not (entry.can_be_copied and path.name) or path.is_absolute() or ".." in path.parts:
        return None
    # A link that was already in the folder must not lead out of it either.
    parent = Path(os.path.realpath(root / path.parent))
    reached = os.path.realpath(parent / (entry.link or (path.name if entry.is_folder else "")))
    is_inside = parent.is_relative_to(root) and Path(reached).is_relative_to(root)
    return parent / path.name if is_inside else None


def _write(entry: Entry, target: Path) -> None:
    """Write a file or a link through a draft, so that one cut short never passes for whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".sweeplet-{secrets.token_hex(8)}")
    try:
        if entry.link:
            draft.symlink_to(entry.link)
        else:
            with draft.open("xb") as file:
                file.writelines(read_chunks(entry))
        _set_time(entry, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _set_time(entry: Entry, path: Path) -> None:
    if entry.modified is not None:
        os.utime(path, (entry.modified, entry.modified), follow_symlinks=False)
