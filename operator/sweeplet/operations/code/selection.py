"""Which of a folder's files are code. Git reads every pattern, in a repository or not."""

import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from pathlib import Path

from sweeplet.operations.archive.layout import begins_archive
from sweeplet.operations.code import snapshot as snapshots
from sweeplet.operations.code.secrets import SECRET_NAMES
from sweeplet.operations.errors import SweepletError
from sweeplet.own_output import OwnOutput
from sweeplet.protocol.code_bundle import MAX_FILES

IGNORE_FILE = ".sweepletignore"
NO_SECRET = "# no secret in: "
"""A line of the ignore file that begins so vouches for the content of the file that it names."""

_CLUTTER = """
    .git .hg/ .svn/ .venv/ node_modules/ __pycache__/ *.pyc .cache/ .mypy_cache/ .pytest_cache/
    .ruff_cache/ .hypothesis/ .tox/ .nox/ .pixi/ .ipynb_checkpoints/ .DS_Store .*.swp
    events.out.tfevents.* mlruns/ mlflow.db
"""
LOG_FILES = ("*.log", "nohup.out")
"""No snapshot holds them, since they grow while a search runs."""
_NEEDS_GIT = "sending code needs git, to read ignore files. Install git"
_OWN_FOLDER = ".sweeplet"
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta/history")
# A git hook sets these, for its own repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class Verdict(Enum):
    CODE = auto()
    NAMED = auto()
    """A `!` line names it, so it is sent even with a private key. It is still read for tokens."""
    VOUCHED = auto()
    """The user has said that it only looks like a secret, so it is sent unread."""
    SECRET = auto()
    IGNORED_BY_GIT = auto()
    OWN_OUTPUT = auto()
    TOO_MANY = auto()
    """Of a group of files that a snapshot has no room for."""

    @property
    def is_sent(self) -> bool:
        return self in (Verdict.CODE, Verdict.NAMED, Verdict.VOUCHED)


def select_files(root: Path, *, snapshot: bool = False) -> dict[str, Verdict]:
    """A verdict for each path from the root, in order. A folder that git ignores ends with `/`.

    Clutter, and what the ignore file lists, are absent: nobody needs to be told about those.
    """
    path = root / IGNORE_FILE
    text = os.fsdecode(path.read_bytes()).removeprefix("\ufeff") if path.exists() else ""
    lines = [line.rstrip("\r") for line in text.split("\n")]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            _run_git(empty := Path(scratch), "init", "--quiet", "--template=")
            if not (empty / ".git").exists():  # As with the stand-in that macOS comes with.
                raise SweepletError(_NEEDS_GIT)
            return dict(_judge(root, lines, empty, snapshot))
    except SweepletError:
        if not snapshot:
            raise
    return dict(_judge(root, lines, None, snapshot))


def _judge(
    root: Path, lines: list[str], empty: Path | None, snapshot: bool
) -> Iterator[tuple[str, Verdict]]:
    """`empty` is an empty repository for git to work in, or None to do without git."""
    ignored, asked_for = set[str](), set[str]()
    lines = [*LOG_FILES, *lines] if snapshot else lines
    if empty:
        unignored, asked_for = set(_list(root, empty)), _list_asked_for(root, lines, empty)
        ignored = set() if snapshot else set(_list(root, empty, ignored=True))
    else:
        clutter = snapshots.compile_patterns(_CLUTTER.split())
        unignored = set(
            snapshots.list_without_git(
                root, lambda name: bool(clutter(name)) or is_environment(root / name)
            )
        )
    if snapshot:  # It names nothing that git ignores, and judges no more than it can hold.
        names = _drop_environments(root, sorted(unignored | asked_for))
        names, excess = _drop_excess(names, lines, empty)
        yield from ((group, Verdict.TOO_MANY) for group in excess)
    else:
        names = _drop_environments(root, sorted(unignored | ignored | asked_for))
    # In git, nothing comes back from a folder that is left out. Here a whole path does.
    paths = {line[1:].strip().removeprefix("/") for line in lines if line.startswith("!")}
    vouched = {line.removeprefix(NO_SECRET).strip() for line in lines if line.startswith(NO_SECRET)}
    deciding = _match(names, [*_CLUTTER.split(), *lines], empty)
    # Now, since it would take long to judge them all.
    kept = (name for name in names if deciding[name][:1] in ("", "!") or name in paths)
    _refuse_too_many([name for name in kept if name in unignored or name in asked_for])
    excluding = _match(names, [line for line in lines if not line.startswith("!")], empty)
    secrets, own_output = _match(names, SECRET_NAMES.split(), empty), OwnOutput(begins_archive)
    for name in names:
        is_kept = deciding[name][:1] in ("", "!")
        is_secret = secrets[name][:1] not in ("", "!")
        # After `*`, the line `!*.py` takes back only that, and not what git ignores.
        is_asked_for = name in asked_for and not excluding[name]
        if name.endswith("/"):
            if is_kept and not is_secret and not any(a.startswith(name) for a in asked_for):
                yield name, Verdict.IGNORED_BY_GIT
        # A pattern as wide as `!src/**` is no decision about a secret.
        elif (is_kept and deciding[name].endswith(name.rpartition("/")[2])) or (
            name in paths and not deciding[name].endswith(name)
        ):
            yield name, Verdict.VOUCHED if is_secret or name in vouched else Verdict.NAMED
        elif not is_kept:
            continue
        elif is_secret:
            yield name, Verdict.SECRET
        elif name not in unignored and not is_asked_for:
            yield name, Verdict.IGNORED_BY_GIT
        elif not is_asked_for and _is_own_output(root / name, own_output):
            yield name, Verdict.OWN_OUTPUT
        else:
            yield name, Verdict.VOUCHED if name in vouched else Verdict.CODE


def refuse_amount(amount: str) -> SweepletError:
    return SweepletError(
        f"the code is {amount}. List what trials do not need in {IGNORE_FILE}, and put data in "
        "the image or on a volume"
    )


def _refuse_too_many(names: list[str]) -> None:
    if len(names) > MAX_FILES:
        folders = Counter(name.partition("/")[0] if "/" in name else "." for name in names)
        most = ", ".join(f"{name}/ ({count:,})" for name, count in folders.most_common(5))
        amount = f"{len(names):,} files, and the limit is {MAX_FILES:,}"
        raise refuse_amount(f"{amount}. Most are in {most}")


def _is_own_output(path: Path, own_output: OwnOutput) -> bool:
    with suppress(OSError):  # What cannot be read is dealt with when it is packed.
        return path in own_output
    return False


def _drop_excess(
    names: list[str], lines: list[str], empty: Path | None
) -> tuple[list[str], list[str]]:
    """Return the names that a snapshot has room for, and the groups that it has none for.

    To ask about every file would be slow, so only those in an excluded folder go uncounted.
    """
    if len(names) <= snapshots.MAX_FILES:
        return names, []
    folders = {name: name[: name.rfind("/") + 1] for name in names}
    deciding = _match(sorted(set(folders.values()) - {""}), [*_CLUTTER.split(), *lines], empty)
    paths = {line[1:].strip().removeprefix("/") for line in lines if line.startswith("!")}
    names = [n for n in names if deciding.get(folders[n], "")[:1] in ("", "!") or n in paths]
    excess = snapshots.find_excess(dict.fromkeys(names, 1), snapshots.MAX_FILES)
    return [name for name in names if snapshots.name_group(name) not in excess], sorted(excess)


def _list(root: Path, empty: Path, *, ignored: bool = False) -> Iterator[str]:
    """List what git does not ignore. With `ignored`, list the rest, a folder as one name."""
    listing = ("ls-files", "-z", "--others", "--exclude-standard", f"--exclude={_OWN_FOLDER}/")
    place: tuple[str, ...] = ()
    is_in_repository = any((each / ".git").exists() for each in (root, *root.parents))
    names = _run_git(root, *listing, "--cached") if is_in_repository else []
    if not (names or (root / ".git").exists()):  # A repository above may ignore all of it.
        place = _as_work_tree(empty)
        names = _run_git(root, *place, *listing)
    if ignored:
        yield from _run_git(root, *place, *listing, "--ignored", "--directory")
    # Git lists a repository within as a folder, or as a submodule. To look at each name is slow.
    staged = _run_git(root, "ls-files", "-z", "--stage") if not place else ()
    submodules = {line.partition("\t")[2] for line in staged if line.startswith("160000 ")}
    for name in names:
        path = root / name if name.endswith("/") or name in submodules else None
        if path and os.path.exists(path / ".git") and not path.is_symlink():  # noqa: PTH110
            yield from (f"{name.rstrip('/')}/{n}" for n in _list(path, empty, ignored=ignored))
        elif not ignored:
            yield name


def _list_asked_for(root: Path, lines: list[str], empty: Path) -> set[str]:
    """The files that a `!` line matches, whatever git thinks of them."""
    if not (patterns := [f"--exclude={line[1:].strip()}" for line in lines if line[:1] == "!"]):
        return set()
    listing = ("ls-files", "-z", "--others", "--ignored")
    return set(_run_git(root, *_as_work_tree(empty), *listing, *patterns))


def _as_work_tree(empty: Path) -> tuple[str, ...]:
    return f"--git-dir={empty / '.git'}", "--work-tree=."


def _drop_environments(root: Path, names: list[str]) -> list[str]:
    @cache
    def is_in_environment(folder: str) -> bool:
        return bool(folder) and (
            is_environment(root / folder) or is_in_environment(folder.rpartition("/")[0])
        )

    return [name for name in names if not is_in_environment(name.rpartition("/")[0])]


def is_environment(folder: Path) -> bool:
    """Tell whether it is a virtual environment, or local searches' own. No `!` line sends those."""
    return folder.name == _OWN_FOLDER or any(
        map(os.path.exists, (folder / mark for mark in _ENVIRONMENT_MARKS))
    )


def _match(names: list[str], patterns: Iterable[str], empty: Path | None) -> dict[str, str]:
    """The pattern that decides for each name, or an empty one."""
    if empty is None:
        return dict(zip(names, map(snapshots.compile_patterns(patterns), names), strict=True))
    (empty / ".gitignore").write_bytes(os.fsencode("\n".join(patterns)))
    check = ("check-ignore", "-z", "--stdin", "--no-index", "--verbose", "--non-matching")
    given = "".join(f"./{name}\0" for name in names)
    fields = _run_git(empty, "-c", f"core.excludesFile={os.devnull}", *check, given=given)
    return dict(zip(names, fields[2::4], strict=True))


def _run_git(folder: Path, *arguments: str, given: str = "") -> list[str]:
    environment = {n: value for n, value in os.environ.items() if n not in _REPOSITORY_VARIABLES}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment | {"GIT_FLUSH": "0"},
            input=os.fsencode(given),
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise SweepletError(_NEEDS_GIT) from None
    if done.returncode not in (0, 1):  # With 1, check-ignore says that nothing matched.
        raise SweepletError(f"git cannot list {folder}: {done.stderr.decode(errors='replace')}")
    return os.fsdecode(done.stdout).split("\0")[:-1]


def read_commit(root: Path, names: Iterable[str]) -> tuple[str | None, bool]:
    """Return the folder's git commit if it has one, and whether these files differ from it."""
    try:
        (commit,) = _run_git(root, "log", "-1", "-z", "--no-show-signature", "--format=%H")
        tracked = _run_git(root, "ls-tree", "-r", "-z", "--name-only", commit)
        changed = _run_git(root, "diff", "-z", "--name-only", "--relative", commit, "--", ".")
    except (SweepletError, ValueError):
        return None, False
    if not tracked:  # A repository above it holds none of it.
        return None, False
    known = set(tracked)
    is_in_submodule = (
        any(str(each) in known for each in Path(n).parents) for n in set(names) - known
    )
    return commit, bool(changed) or not all(is_in_submodule)
