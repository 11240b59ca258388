"""Which of a folder's files are code. Git reads every pattern, in a repository or not."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cache
from pathlib import Path

from sweeplet.operations.archive.layout import begins_archive
from sweeplet.operations.code.secrets import SECRET_NAMES
from sweeplet.operations.errors import SweepletError
from sweeplet.own_output import OwnOutput

IGNORE_FILE = ".sweepletignore"
NO_SECRET = "# no secret in: "
"""A line of the ignore file that begins so vouches for the content of the file that it names."""

_CLUTTER = """
    .git .hg/ .svn/ .venv/ node_modules/ __pycache__/ *.pyc .cache/ .mypy_cache/ .pytest_cache/
    .ruff_cache/ .hypothesis/ .tox/ .nox/ .pixi/ .ipynb_checkpoints/ .DS_Store .*.swp
    events.out.tfevents.* mlruns/ mlflow.db
"""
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

    @property
    def is_sent(self) -> bool:
        return self in (Verdict.CODE, Verdict.NAMED, Verdict.VOUCHED)


def select_files(root: Path) -> dict[str, Verdict]:
    """A verdict for each path from the root, in order. A folder that git ignores ends with `/`.

    Clutter, and what the ignore file lists, are absent: nobody needs to be told about those.
    """
    path = root / IGNORE_FILE
    text = os.fsdecode(path.read_bytes()).removeprefix("\ufeff") if path.exists() else ""
    with tempfile.TemporaryDirectory() as scratch:
        empty = Path(scratch)
        _run_git(empty, "init", "--quiet", "--template=")
        return dict(_judge(root, [line.rstrip("\r") for line in text.split("\n")], empty))


def _judge(root: Path, lines: list[str], empty: Path) -> Iterator[tuple[str, Verdict]]:
    unignored, ignored = set(_list(root, empty)), set(_list(root, empty, ignored=True))
    asked_for = _list_asked_for(root, lines, empty)
    names = _drop_environments(root, sorted(unignored | ignored | asked_for))
    # In git, nothing comes back from a folder that is left out. Here a whole path does.
    paths = {line[1:].strip().removeprefix("/") for line in lines if line.startswith("!")}
    vouched = {line.removeprefix(NO_SECRET).strip() for line in lines if line.startswith(NO_SECRET)}
    deciding = _match(names, [*_CLUTTER.split(), *lines], empty)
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
        elif not is_asked_for and root / name in own_output:
            yield name, Verdict.OWN_OUTPUT
        else:
            yield name, Verdict.VOUCHED if name in vouched else Verdict.CODE


def _list(root: Path, empty: Path, *, ignored: bool = False) -> Iterator[str]:
    """List what git does not ignore. With `ignored`, list the rest, a folder as one name."""
    listing = ("ls-files", "-z", "--others", "--exclude-standard")
    place: tuple[str, ...] = ()
    is_in_repository = any((each / ".git").exists() for each in (root, *root.parents))
    names = _run_git(root, *listing, "--cached") if is_in_repository else []
    if not (names or (root / ".git").exists()):  # A repository above may ignore all of it.
        place = _as_work_tree(empty)
        names = _run_git(root, *place, *listing)
    if ignored:
        yield from _run_git(root, *place, *listing, "--ignored", "--directory")
    for name in names:
        path = root / name
        if path.is_dir() and (path / ".git").exists() and not path.is_symlink():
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
        marks = (root / folder / mark for mark in _ENVIRONMENT_MARKS)
        return bool(folder) and (
            any(map(os.path.exists, marks)) or is_in_environment(folder.rpartition("/")[0])
        )

    return [name for name in names if not is_in_environment(name.rpartition("/")[0])]


def _match(names: list[str], patterns: Iterable[str], empty: Path) -> dict[str, str]:
    """The pattern that decides for each name, or an empty one."""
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
        raise SweepletError("sending code needs git, to read ignore files. Install git") from None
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
