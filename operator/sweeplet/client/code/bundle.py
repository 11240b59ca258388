"""A folder as one archive. The same files give the same digest, whenever they were saved."""

import gzip
import hashlib
import io
import os
import re
import stat
import tarfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sweeplet.client.code.selection import IGNORE_FILE, Verdict, select_files
from sweeplet.client.errors import SweepletError
from sweeplet.client.paths import expand_home
from sweeplet.runner.code import MAX_FILES, MAX_UNPACKED_BYTES

MAX_PACKED_BYTES = 2**20
"""What a ConfigMap holds."""

# In a file of its own, within JSON as in a service account's key, or in a kubeconfig's base64.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----(\s|\\[rn]){1,40}[\w+/-]{7}"
    rb"|client-key-data[\"': ]+LS0tLS1"
)


@dataclass(frozen=True)
class Bundle:
    archive: bytes
    digest: str
    files: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    """Held back, since they look like secrets."""
    outside_links: tuple[str, ...] = ()
    """Left out, since they lead out of the folder."""

    def config_map_name(self, experiment: str) -> str:
        return f"{experiment}-code-{self.digest}"


def find_folder(directory: str | os.PathLike[str]) -> Path:
    root = expand_home(directory).resolve()
    if not (os.fspath(directory) and os.path.isdir(root)):  # noqa: PTH112 - it never raises
        raise SweepletError(
            f"{os.fspath(directory)!r} is not a folder. Name the one that holds the code"
        )
    return root


def pack(directory: str | os.PathLike[str]) -> Bundle:
    root = find_folder(directory)
    try:
        return _pack(root, select_files(root))
    except OSError as error:
        raise SweepletError(
            f"cannot read {error.filename}: {error.strerror}. Correct that, or list it in "
            f"{IGNORE_FILE}"
        ) from None


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]


def format_size(size: int) -> str:
    scale = min(3, max(1, (size.bit_length() - 1) // 10))
    return f"{size / 1024**scale:.1f} {'KMG'[scale - 1]}iB"


def _pack(root: Path, verdicts: Mapping[str, Verdict]) -> Bundle:
    secrets = [name for name, verdict in verdicts.items() if verdict is Verdict.SECRET]
    sizes = _measure(root, [name for name in verdicts if verdicts[name] is not Verdict.SECRET])
    files, outside, buffer = [], [], io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", encoding="utf-8") as tar:
        for name in sizes:
            path, member, content = root / name, tarfile.TarInfo(name), b""
            if not (real := Path(os.path.realpath(path))).is_relative_to(root):
                outside.append(name)
                continue
            if path.is_symlink():
                member.type, member.linkname = tarfile.SYMTYPE, os.path.relpath(real, path.parent)
            else:
                content = path.read_bytes()
                member.size = len(content)
                member.mode = 0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644
            if verdicts[name] is Verdict.CODE and _PRIVATE_KEY.search(content):
                secrets.append(name)
                continue
            tar.addfile(member, io.BytesIO(content))
            files.append(name)
    if not files:
        raise SweepletError(f"{root} has no file to send. Check .gitignore and {IGNORE_FILE}")
    archive = gzip.compress(buffer.getvalue(), compresslevel=6, mtime=0)
    if len(archive) > MAX_PACKED_BYTES:
        raise _refuse_size(sizes, len(archive), MAX_PACKED_BYTES, "compressed")
    digest = compute_digest(buffer.getvalue())  # Versions of zlib differ in what they write.
    return Bundle(archive, digest, tuple(files), tuple(sorted(secrets)), tuple(outside))


def _measure(root: Path, names: list[str]) -> dict[str, int]:
    """The size of each file and link. Too much is refused before any of it is read."""
    if len(names) > MAX_FILES:
        folders = Counter(name.partition("/")[0] if "/" in name else "." for name in names)
        most = ", ".join(f"{name}/ ({count:,})" for name, count in folders.most_common(5))
        raise _refuse(f"{len(names):,} files, and the limit is {MAX_FILES:,}. Most are in {most}")
    sizes = {}
    for name in names:
        # Git also lists a tracked file that was deleted, or whose folder has become a link.
        path = root / name
        if os.path.realpath(path.parent) == str(path.parent) and (
            path.is_symlink() or path.is_file()
        ):
            sizes[name] = path.lstat().st_size
    if (total := sum(sizes.values())) > MAX_UNPACKED_BYTES:
        raise _refuse_size(sizes, total, MAX_UNPACKED_BYTES, "before compression")
    return sizes


def _refuse_size(sizes: Mapping[str, int], size: int, limit: int, how: str) -> SweepletError:
    largest = ", ".join(f"{name} ({format_size(n)})" for name, n in Counter(sizes).most_common(5))
    return _refuse(
        f"{format_size(size)} {how}, and the limit is {format_size(limit)}. The largest files are "
        f"{largest}"
    )


def _refuse(amount: str) -> SweepletError:
    return SweepletError(
        f"the code is {amount}. List what trials do not need in {IGNORE_FILE}, and put data in "
        "the image or on a volume"
    )
