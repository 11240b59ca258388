"""A folder as one archive. The same files give the same digest, whenever they were saved."""

import gzip
import hashlib
import io
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from sweeplet.api.model import Json
from sweeplet.formatting import format_count
from sweeplet.operations.archive.layout import Progress, ignore_progress
from sweeplet.operations.arguments import expand_home
from sweeplet.operations.code import snapshot as snapshots
from sweeplet.operations.code.secrets import SecretScan
from sweeplet.operations.code.selection import (
    IGNORE_FILE,
    NO_SECRET,
    Verdict,
    read_commit,
    refuse_amount,
    select_files,
)
from sweeplet.operations.code.tar_file import (
    TarFile,
    Unreadable,
    explain_full_disk,
    explain_unreadable,
)
from sweeplet.operations.code.unsent import hash_unsent_files
from sweeplet.operations.errors import SweepletError
from sweeplet.protocol.code_bundle import (
    MAX_UNPACKED_BYTES,
    STORED_DIGEST_LENGTH,
    name_config_map,
)

MAX_PACKED_BYTES = 2**20
"""What a ConfigMap holds."""
_MAX_SMALL_BYTES, _MAX_SMALL_FILES = 20 * 2**20, 5000
"""More goes to the store, however well it compresses."""

_DIGEST_LENGTH = 10
_MOST_NAMES = 12
_MOST_TOKENS_NAMED = 8


@dataclass(frozen=True)
class Bundle:
    archive: bytes
    """Empty if it is too large for a ConfigMap, and so goes to a store."""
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
    omitted: tuple[str, ...] = ()
    """What a snapshot leaves out in place of refusing: files, and groups as `data/` or `*.jpg`."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    checksums: Mapping[str, int] = field(default_factory=dict)
    """Of each file, to tell which have changed."""
    tar: TarFile | None = None
    """What goes to a store. Absent for a version that was read back, which is in one already."""
    folder: Path | None = None
    """Where it was packed from, if a local search is to find there what it lacks."""
    unsent: Mapping[str, str] = field(default_factory=dict)
    """What it lacks there, each with its size and time."""
    requirements: str | None = None
    """The file in it to install. Without one, the Experiment keeps the one that it has."""

    @property
    def identity(self) -> str:
        """What tells it from another that could give other values."""
        return " ".join(
            filter(None, [self.digest, self.requirements, hash_unsent_files(self.unsent)])
        )

    @property
    def is_stored(self) -> bool:
        return not self.archive

    def config_map_name(self, experiment: str) -> str:
        return name_config_map(experiment, self.digest, is_stored=self.is_stored)

    def describe_for_spec(self, experiment: str) -> Json:
        """Return `spec.code` as a merge patch, which removes an earlier commit."""
        name = self.config_map_name(experiment)
        code: Json = {"configMap": name, "commit": self.commit, "dirty": self.dirty or None}
        code["hasRequirementsTxt"] = "requirements.txt" in self.files or None
        return code | ({"requirements": self.requirements} if self.requirements else {})

    def describe_contents(self) -> str:
        size = f"{format_size(len(self.archive))} compressed"
        size = format_size(sum(self.sizes.values())) if self.is_stored else size
        count = format_count(len(self.files), "file")
        return f"{count}, {size}: {format_names(fold_names(self.files))}"

    def describe_largest(self) -> str:
        return _describe_largest(self.sizes)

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


def pack(
    directory: str | os.PathLike[str],
    *,
    snapshot: bool = False,
    progress: Progress = ignore_progress,
) -> Bundle:
    """Pack the folder. A snapshot leaves out what would otherwise be refused, and may be empty."""
    root = find_folder(directory)
    with explain_unreadable():
        verdicts = select_files(root, snapshot=snapshot)
    with explain_full_disk():
        return _pack(root, verdicts, snapshot, progress)


def pack_files(root: Path, verdicts: Mapping[str, Verdict]) -> Bundle:
    """Pack files that the caller has chosen."""
    with explain_full_disk():
        return _pack(root, verdicts, False, ignore_progress)


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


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


@dataclass
class _Packed:
    """What became of each file that was to be sent."""

    checksums: dict[str, int] = field(default_factory=dict)
    tokens: dict[str, tuple[int, str]] = field(default_factory=dict)
    private_keys: list[str] = field(default_factory=list)
    outside_links: list[str] = field(default_factory=list)
    unreadable: dict[str, Unreadable] = field(default_factory=dict)


def _pack(
    root: Path, verdicts: Mapping[str, Verdict], snapshot: bool, progress: Progress
) -> Bundle:
    def select(wanted: Verdict) -> tuple[str, ...]:
        return tuple(name for name, verdict in verdicts.items() if verdict is wanted)

    sizes, omitted = _measure(root, [n for n, v in verdicts.items() if v.is_sent], snapshot)
    tar = TarFile()
    packed = _add_files(tar, root, {n: verdicts[n] for n in sizes}, sum(sizes.values()), progress)
    if not snapshot:
        if packed.unreadable:
            raise next(iter(packed.unreadable.values()))
        _refuse_tokens(packed.tokens)
        if not packed.checksums:
            raise SweepletError(f"{root} has no file to send. Check .gitignore and {IGNORE_FILE}")
    sizes = {name: sizes[name] for name in packed.checksums}
    digest = tar.finish(progress)  # Before compression: versions of zlib differ in what they write.
    archive = _compress_if_small(tar, sizes)
    commit, dirty = read_commit(root, sizes)
    return Bundle(
        archive,
        digest[: _DIGEST_LENGTH if archive else STORED_DIGEST_LENGTH],
        files=tuple(sizes),
        secrets=tuple(sorted([*select(Verdict.SECRET), *packed.private_keys])),
        outside_links=tuple(packed.outside_links),
        ignored=select(Verdict.IGNORED_BY_GIT),
        own_output=select(Verdict.OWN_OUTPUT),
        commit=commit,
        dirty=dirty,
        omitted=tuple(
            sorted([*omitted, *packed.unreadable, *packed.tokens, *select(Verdict.TOO_MANY)])
        ),
        sizes=sizes,
        checksums=packed.checksums,
        tar=None if archive else tar,
    )


def _add_files(
    tar: TarFile, root: Path, verdicts: Mapping[str, Verdict], total: int, progress: Progress
) -> _Packed:
    """Add each file, and take it back if it turns out to hold a secret."""
    packed, done = _Packed(), 0

    def inspect(chunk: bytes) -> None:
        nonlocal done
        progress("Reading the code", done := done + len(chunk), total)
        if verdict is not Verdict.VOUCHED:
            scan.feed(chunk)

    for name, verdict in verdicts.items():
        path, scan = root / name, SecretScan()
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(root):
            packed.outside_links.append(name)
            continue
        try:
            checksum = tar.add(path, name, inspect)
        except Unreadable as error:
            packed.unreadable[name] = error
        else:
            scan.finish()
            if scan.has_private_key and verdict is Verdict.CODE:
                packed.private_keys.append(name)
            elif scan.token:
                packed.tokens[name] = scan.token
            else:
                packed.checksums[name] = checksum
                continue
        tar.take_back()
    return packed


def _compress_if_small(tar: TarFile, sizes: Mapping[str, int]) -> bytes:
    """Return the compressed archive if it fits a ConfigMap, and else nothing."""
    if len(sizes) > _MAX_SMALL_FILES or sum(sizes.values()) > _MAX_SMALL_BYTES:
        return b""
    archive = io.BytesIO()
    with gzip.GzipFile("", "wb", compresslevel=6, fileobj=archive, mtime=0) as file:
        while archive.tell() <= MAX_PACKED_BYTES and (chunk := tar.file.read(MAX_PACKED_BYTES)):
            file.write(chunk)
    return archive.getvalue() if archive.tell() <= MAX_PACKED_BYTES else b""


def _refuse_tokens(found: Mapping[str, tuple[int, str]]) -> None:
    """Refuse rather than hold back, since trials would otherwise run without a part of the code."""
    if not found:
        return
    places = [f"{name}, line {line}, seems to hold {kind}" for name, (line, kind) in found.items()]
    if more := places[_MOST_TOKENS_NAMED:]:
        places[_MOST_TOKENS_NAMED:] = [f"and so do {len(more):,} more"]
    raise SweepletError(
        f"{'; '.join(places)}. Nothing was sent, since others could read it in the cluster. "
        f"Pass it to the template from a Secret, or list the file in {IGNORE_FILE}. If it is no "
        f"secret, add this line to {IGNORE_FILE}: {NO_SECRET}{next(iter(found))}"
    )


def _measure(root: Path, names: list[str], snapshot: bool) -> tuple[dict[str, int], list[str]]:
    """Return the size of each file and link, and what a snapshot omits.

    Too much is refused before any of it is read.
    """
    sizes, omitted = {}, []
    is_real = cache(lambda folder: os.path.realpath(folder) == str(folder))
    for name in names:
        # Git also lists a tracked file that was deleted, or whose folder has become a link.
        path = root / name
        try:
            if is_real(path.parent) and (path.is_file() or path.is_symlink()):
                sizes[name] = path.lstat().st_size
        except OSError as error:
            if not snapshot:
                raise Unreadable(path, error.strerror) from None
            omitted.append(name)
    if snapshot:
        omitted += [name for name, size in sizes.items() if size > snapshots.MAX_FILE_BYTES]
        sizes = {name: size for name, size in sizes.items() if size <= snapshots.MAX_FILE_BYTES}
        omitted += (excess := snapshots.find_excess(sizes, snapshots.MAX_BYTES))
        sizes = {n: size for n, size in sizes.items() if snapshots.name_group(n) not in excess}
    if (total := sum(sizes.values())) > MAX_UNPACKED_BYTES:
        limit = format_size(MAX_UNPACKED_BYTES)
        raise refuse_amount(
            f"{format_size(total)}, and the limit is {limit}. {_describe_largest(sizes)}"
        )
    return sizes, omitted


def _describe_largest(sizes: Mapping[str, int]) -> str:
    largest = (f"{name} ({format_size(size)})" for name, size in Counter(sizes).most_common(5))
    return f"The largest files are {', '.join(largest)}"
