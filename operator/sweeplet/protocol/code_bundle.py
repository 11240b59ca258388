"""The archive in which code is shipped, where a large one is stored, and how one is unpacked.

Code that fits no ConfigMap is in the Experiment's store, at

    sweeplet-code-<digest>/<size>-<token>/code.tar.gz

Every upload has a folder of its own, so that none can spoil another, and it is whole once its file
has the size in that folder's name. The digest is that of the archive before compression.
"""

from __future__ import annotations

import gzip
import hashlib
import io
import os
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

KEY = "code.tar.gz"
MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 2 * 2**30
STORED_DIGEST_LENGTH = 20
_FOLDER_PREFIX = "sweeplet-code-"
_DIGEST = f"([0-9a-f]{{{STORED_DIGEST_LENGTH}}})"
_CHUNK_BYTES = 2**18


class CannotUnpack(Exception):
    pass


class Damaged(CannotUnpack):
    """The archive is not what was sent."""


def name_config_map(experiment: str, digest: str, *, is_stored: bool) -> str:
    """Name a version of the code. The name alone tells the operator where a pod finds it."""
    return f"{experiment}-{'stored-' * is_stored}code-{digest}"


def read_stored_digest(config_map: str | None) -> str | None:
    """Return the digest of the code with this name, if that is in a store."""
    match = re.fullmatch(f".+-stored-code-{_DIGEST}", config_map or "")
    return match[1] if match else None


def name_code_folder(digest: str) -> str:
    return _FOLDER_PREFIX + digest


def is_code_folder(name: str) -> bool:
    return bool(re.fullmatch(_FOLDER_PREFIX + _DIGEST, name))


def name_upload(size: int) -> str:
    return f"{size}-{os.urandom(4).hex()}"


def find_whole_upload(sizes: Mapping[str, int]) -> str | None:
    """Return the path of an archive that is whole, given the size of each by its path."""
    paths = (path for path in sorted(sizes) if path.endswith(f"/{KEY}"))
    return next((p for p in paths if p.split("/")[-2].startswith(f"{sizes[p]}-")), None)


def unpack(
    archive: IO[bytes], target: Path, *, spare: Sequence[str] = (), digest: str = ""
) -> None:
    """Unpack it, overwriting nothing, and writing nothing outside the target or at spared paths.

    Python 3.9 may have no extraction filters, so `extractall` will not do.
    """
    size = 0
    with _read_checked(archive, digest) as plain:
        target.mkdir(parents=True, exist_ok=True)
        root = target.resolve()
        with tarfile.open(fileobj=plain, mode="r|", encoding="utf-8", bufsize=2**16) as tar:
            for count, member in enumerate(iter(tar.next, None), 1):
                tar.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
                size += member.size
                if count > MAX_FILES or size > MAX_UNPACKED_BYTES:
                    raise CannotUnpack("it is larger than any that Sweeplet packs")
                if not any(map(PurePosixPath(member.name).is_relative_to, spare)):
                    _extract(tar, member, root)


def verify(archive: IO[bytes], digest: str) -> None:
    """Raise CannotUnpack unless the archive has this digest."""
    with _read_checked(archive, digest):
        pass


class _HashingReader(io.RawIOBase):
    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file, self.hash = file, hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        self.hash.update(memoryview(buffer)[:count])
        return count


@contextmanager
def _read_checked(archive: IO[bytes], digest: str) -> Iterator[IO[bytes]]:
    """Yield the archive without its compression, and afterwards check all of it."""
    try:
        reader = _HashingReader(gzip.GzipFile(fileobj=archive, mode="rb"))
        yield (plain := io.BufferedReader(reader, _CHUNK_BYTES))
        while plain.read(_CHUNK_BYTES):
            pass
    except (EOFError, gzip.BadGzipFile, tarfile.TarError, zlib.error) as error:
        raise Damaged(f"it is damaged ({error})") from None
    except (OSError, ValueError) as error:
        raise CannotUnpack(str(error)) from None
    if not reader.hash.hexdigest().startswith(digest):
        raise Damaged("it is damaged (its digest differs)")


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, root: Path) -> None:
    path = root / member.name
    leads_to = path.parent / member.linkname if member.issym() else path
    if not all(Path(os.path.realpath(each)).is_relative_to(root) for each in {path, leads_to}):
        raise CannotUnpack(f"{member.name!r:.200} leads out of the folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    if member.isdir():
        path.mkdir(exist_ok=True)
    elif member.issym():
        path.symlink_to(member.linkname)
    elif member.isfile() and (content := tar.extractfile(member)):
        with path.open("xb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(0o755 if member.mode & 0o100 else 0o644)
    else:
        raise CannotUnpack(f"{member.name!r:.200} is not a file, a folder or a symbolic link")
