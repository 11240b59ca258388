"""Reading an untrusted `.tar.gz` in bounded memory. Nothing here extracts anything."""

import gzip
import os
import tarfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sweeplet.operations.archive.layout import (
    LAST_TIME,
    MAX_MEMBERS,
    MAX_PATH_BYTES,
    Progress,
    is_safe_path,
)
from sweeplet.operations.errors import SweepletError

_CHUNK = 2**20
_MAX_HEADER_BYTES = 16 * 1024


class Damaged(Exception):
    pass


class Member(NamedTuple):
    name: str
    offset: int
    size: int
    is_folder: bool
    modified: float | None = None
    link: str | None = None


class _Rationed:
    """`tarfile` reads whatever size an extended header claims, so each member gets a ration."""

    def __init__(self, file: gzip.GzipFile) -> None:
        self.tell, self.seek, self._read = file.tell, file.seek, file.read
        self.left = _MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.left:
            raise Damaged("a member's header is too long")
        self.left -= size
        return self._read(size)


class TarGz:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self.refusing_damage():
            if path.exists() and not path.is_file():
                raise SweepletError(f"{path} is not a file. Name one that sweeplet export wrote")
            self._file = path.open("rb")
        self._unzipped = gzip.GzipFile(fileobj=self._file)
        self.close = weakref.finalize(self, self._file.close)

    def scan(self, progress: Progress) -> Iterator[Member]:
        """Yield each member. None is sure until gzip's checksum is compared at the end."""
        size = os.fstat(self._file.fileno()).st_size
        rationed: Any = _Rationed(self._unzipped)
        with tarfile.TarFile(fileobj=rationed) as tar:
            for _ in range(MAX_MEMBERS + 1):
                rationed.left = _MAX_HEADER_BYTES
                if (info := tar.next()) is None:
                    break
                # Both would otherwise grow with each member.
                vars(tar).update(members=[], pax_headers={})
                progress("Opening", self._file.tell(), size)
                if info.name != ".":
                    yield _check_member(info)
            else:
                raise Damaged(f"it has more than {MAX_MEMBERS:,} members")
        # `tarfile` takes a broken header for the end, after which there can only be padding.
        while rest := self._unzipped.read(_CHUNK):
            if rest.strip(b"\0"):
                raise Damaged("a member's header is broken")

    def read(self, member: Member) -> Iterator[bytes]:
        """Going back means unzipping from the start, so read members in their order."""
        position, end = member.offset, member.offset + member.size
        with self.refusing_damage():
            while position < end:
                self._unzipped.seek(position)
                if not (chunk := self._unzipped.read(min(_CHUNK, end - position))):
                    raise EOFError
                position += len(chunk)
                yield chunk

    @contextmanager
    def refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except EOFError:
            why = "it is cut short"
        except gzip.BadGzipFile:
            why = "it is not a valid gzip file"
        except (Damaged, zlib.error, tarfile.TarError, ValueError) as error:
            why = str(error)
        except OSError as error:
            raise SweepletError(f"cannot read {self._path}: {error.strerror or error}") from None
        else:
            return
        raise SweepletError(
            f"{self._path} is damaged, or is not an archive: {why:.300}. "
            "Copy it again, or write another with sweeplet export"
        )


def _check_member(info: tarfile.TarInfo) -> Member:
    name = info.name.removeprefix("./")
    if not is_safe_path(name):
        raise Damaged(f"{name!r:.100} leads outside it, or is over {MAX_PATH_BYTES} bytes long")
    modified = info.mtime if 0 <= info.mtime < LAST_TIME else None
    if info.isdir():
        return Member(name, info.offset_data, 0, is_folder=True, modified=modified)
    if not info.isfile() or info.issparse() or info.size < 0:
        raise Damaged(f"{name!r:.100} is not a plain file")
    return Member(name, info.offset_data, info.size, is_folder=False, modified=modified)
