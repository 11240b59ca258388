"""The archive in which code is shipped, and how both a pod and the client unpack it."""

from __future__ import annotations

import io
import os
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

KEY = "code.tar.gz"
MAX_FILES = 5000
MAX_UNPACKED_BYTES = 20 * 2**20


class CannotUnpack(Exception):
    pass


def unpack(archive: bytes, target: Path, *, spare: Sequence[str] = ()) -> None:
    """Unpack it, overwriting nothing, and writing nothing outside the target or at spared paths.

    Python 3.9 may have no extraction filters, so `extractall` will not do.
    """
    size = 0
    try:
        target.mkdir(parents=True, exist_ok=True)
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz", encoding="utf-8") as tar:
            for count, member in enumerate(tar, 1):
                size += member.size
                if count > MAX_FILES or size > MAX_UNPACKED_BYTES:
                    raise CannotUnpack("it is larger than any that Sweeplet packs")
                if not any(map(PurePosixPath(member.name).is_relative_to, spare)):
                    _extract(tar, member, target.resolve())
    except (OSError, EOFError, ValueError, tarfile.TarError, zlib.error) as error:
        raise CannotUnpack(str(error)) from None


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, root: Path) -> None:
    path = root / member.name
    leads_to = path.parent / member.linkname if member.issym() else path
    if not all(Path(os.path.realpath(each)).is_relative_to(root) for each in (path, leads_to)):
        raise CannotUnpack(f"{member.name!r:.200} leads out of the folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    if member.isdir():
        path.mkdir(exist_ok=True)
    elif member.issym():
        path.symlink_to(member.linkname)
    elif member.isfile() and (content := tar.extractfile(member)):
        with path.open("xb") as file:
            file.write(content.read())
        path.chmod(0o755 if member.mode & 0o100 else 0o644)
    else:
        raise CannotUnpack(f"{member.name!r:.200} is not a file, a folder or a symbolic link")
