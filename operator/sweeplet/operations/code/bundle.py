"""A folder as one archive. The same files give the same digest, whenever they were saved."""

import gzip
import hashlib
import io
import os
import stat
import tarfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeplet.api.model import Json
from sweeplet.formatting import format_count
from sweeplet.operations.arguments import expand_home
from sweeplet.operations.code.secrets import PRIVATE_KEY, find_token
from sweeplet.operations.code.selection import (
    IGNORE_FILE,
    NO_SECRET,
    Verdict,
    read_commit,
    select_files,
)
from sweeplet.operations.errors import SweepletError
from sweeplet.protocol.code_bundle import MAX_FILES, MAX_UNPACKED_BYTES

MAX_PACKED_BYTES = 2**20
"""What a ConfigMap holds."""

_MOST_NAMES = 12
_MOST_TOKENS_NAMED = 8


@dataclass(frozen=True)
class Bundle:
    archive: bytes
    digest: str
    files: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    """Held back, since they look like secrets."""
    outside_links: tuple[str, ...] = ()
    """Left out, since they lead out of the folder."""
    ignored: tuple[str, ...] = ()
    """The files and folders that were left out since git ignores them."""
    own_output: tuple[str, ...] = ()
    """Left out, since Sweeplet wrote them."""
    commit: str | None = None
    dirty: bool = False

    def config_map_name(self, experiment: str) -> str:
        return f"{experiment}-code-{self.digest}"

    def describe_for_spec(self, experiment: str) -> Json:
        """Return `spec.code` as a merge patch, which removes an earlier commit."""
        name = self.config_map_name(experiment)
        return {"configMap": name, "commit": self.commit, "dirty": self.dirty or None}

    def describe_contents(self) -> str:
        amount = f"{format_count(len(self.files), 'file')}, {format_size(len(self.archive))}"
        return f"{amount} compressed: {format_names(fold_names(self.files))}"

    def describe_left_out(self) -> list[str]:
        """A line for each reason why files were left out."""
        reasons = {
            "Held back as secrets": self.secrets,
            "Left out, as git ignores them": self.ignored,
            "Left out, as Sweeplet's own output": self.own_output,
        }
        lines = [
            f"{why}: {format_names(fold_names(names) if names[_MOST_NAMES:] else names)}. "
            f"To send one, add !NAME to {IGNORE_FILE}."
            for why, names in reasons.items()
            if names
        ]
        if links := self.outside_links:
            lines.append(f"Left out, as links that leave the folder: {format_names(links)}")
        return lines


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


def fold_names(names: Sequence[str]) -> list[str]:
    """The names at the top of the folder, as in `models/ (2)`."""
    tops = Counter("".join(name.partition("/")[:2]) for name in names)
    return [top if top in names else f"{top} ({count})" for top, count in tops.items()]


def format_names(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _pack(root: Path, verdicts: Mapping[str, Verdict]) -> Bundle:
    def select(wanted: Verdict) -> tuple[str, ...]:
        return tuple(name for name, verdict in verdicts.items() if verdict is wanted)

    sizes = _measure(root, [name for name, verdict in verdicts.items() if verdict.is_sent])
    contents: dict[str, bytes] = {}
    secrets, outside, buffer = list(select(Verdict.SECRET)), [], io.BytesIO()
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
            if verdicts[name] is Verdict.CODE and PRIVATE_KEY.search(content):
                secrets.append(name)
                continue
            tar.addfile(member, io.BytesIO(content))
            contents[name] = content
    if not contents:
        raise SweepletError(f"{root} has no file to send. Check .gitignore and {IGNORE_FILE}")
    archive = gzip.compress(buffer.getvalue(), compresslevel=6, mtime=0)
    if len(archive) > MAX_PACKED_BYTES:
        raise _refuse_size(sizes, len(archive), MAX_PACKED_BYTES, "compressed")
    _refuse_tokens({n: text for n, text in contents.items() if verdicts[n] is not Verdict.VOUCHED})
    commit, dirty = read_commit(root, contents)
    return Bundle(
        archive,
        compute_digest(buffer.getvalue()),  # Versions of zlib differ in what they write.
        files=tuple(contents),
        secrets=tuple(sorted(secrets)),
        outside_links=tuple(outside),
        ignored=select(Verdict.IGNORED_BY_GIT),
        own_output=select(Verdict.OWN_OUTPUT),
        commit=commit,
        dirty=dirty,
    )


def _refuse_tokens(contents: Mapping[str, bytes]) -> None:
    """Refuse rather than hold back, since trials would otherwise run without a part of the code."""
    found = {name: token for name, content in contents.items() if (token := find_token(content))}
    if not found:
        return
    places = [f"{name}, line {line}, seems to hold {kind}" for name, (line, kind) in found.items()]
    if more := places[_MOST_TOKENS_NAMED:]:
        places[_MOST_TOKENS_NAMED:] = [f"and so do {len(more):,} more"]
    raise SweepletError(
        f"{'; '.join(places)}. Nothing was sent, since whoever reads ConfigMaps could read it. "
        f"Pass it to the template from a Secret, or list the file in {IGNORE_FILE}. If it is no "
        f"secret, add this line to {IGNORE_FILE}: {NO_SECRET}{next(iter(found))}"
    )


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
