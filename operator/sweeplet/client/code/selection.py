"""Which of a folder's files are code. Git reads every pattern, in a repository or not."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

from sweeplet.client.archive.layout import begins_archive
from sweeplet.client.errors import SweepletError

IGNORE_FILE = ".sweepletignore"

_SECRETS = """
    .env* *.env *.pem *.key *.p12 *.pfx *.jks *.keystore *.ppk *.kdbx *.tfstate *.tfstate.*
    id_rsa* id_dsa* id_ecdsa* id_ed25519* .netrc _netrc .pgpass .pypirc .npmrc .git-credentials
    .s3cfg .boto kubeconfig *.kubeconfig kaggle.json credentials.json client_secret*.json
    secrets.json secrets.toml secrets.yaml secrets.yml .secrets .vault-token .dockercfg
    .ssh/ .aws/ .azure/ .kube/ .gnupg/ .huggingface/ **/.docker/config.json **/.config/gcloud/
"""
_CLUTTER = """
    .git .hg/ .svn/ .venv/ node_modules/ __pycache__/ *.pyc .cache/ .mypy_cache/ .pytest_cache/
    .ruff_cache/ .hypothesis/ .tox/ .nox/ .pixi/ .ipynb_checkpoints/ .DS_Store .*.swp
    events.out.tfevents.* mlruns/ mlflow.db
"""
_ENVIRONMENT_MARKS = ("/pyvenv.cfg", "/conda-meta/history")
_REPORT_MARK = b'<meta name="generator" content="Sweeplet">'
# A git hook sets these, for its own repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class Verdict(Enum):
    CODE = auto()
    SECRET = auto()
    WANTED = auto()
    """A `!` pattern names it, so it is sent even if it looks like a secret."""


def select_files(root: Path) -> dict[str, Verdict]:
    """By their paths from the root, in order. Only pages and archives are opened."""
    with tempfile.TemporaryDirectory() as scratch:
        empty = Path(scratch)
        _run_git(empty, "init", "--quiet", "--template=")
        names = sorted(set(_list_unignored(root, empty)))
        environments = tuple(
            name.removesuffix(mark) + "/"
            for name in names
            for mark in _ENVIRONMENT_MARKS
            if name.endswith(mark)
        )
        return dict(_judge([n for n in names if not n.startswith(environments)], root, empty))


def _list_unignored(root: Path, empty: Path) -> Iterator[str]:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    is_in_repository = any((each / ".git").exists() for each in (root, *root.parents))
    names = _run_git(root, *listing) if is_in_repository else []
    if not (names or (root / ".git").exists()):  # A repository above may ignore all of it.
        names = _run_git(root, f"--git-dir={empty / '.git'}", "--work-tree=.", *listing)
    for name in names:
        path = root / name
        if path.is_dir() and (path / ".git").exists() and not path.is_symlink():
            yield from (f"{name.rstrip('/')}/{each}" for each in _list_unignored(path, empty))
        else:
            yield name


def _judge(names: list[str], root: Path, empty: Path) -> Iterator[tuple[str, Verdict]]:
    path = root / IGNORE_FILE
    own = os.fsdecode(path.read_bytes()).removeprefix("\ufeff") if path.exists() else ""
    patterns = _match(names, "\n".join([*_CLUTTER.split(), own]), empty)
    kept = [name for name in names if patterns[name][:1] in ("", "!")]
    secrets = _match(kept, "\n".join(_SECRETS.split()), empty)
    for name in kept:
        # A pattern as wide as `!src/**` is no decision about a secret.
        if patterns[name].endswith(name.rpartition("/")[2]):
            yield name, Verdict.WANTED
        elif not _is_own_output(root / name):
            yield name, Verdict.SECRET if secrets[name] else Verdict.CODE


def _is_own_output(path: Path) -> bool:
    """`report` and `export` write into the current folder, which must not change the code."""
    if path.suffix not in (".html", ".gz", ".tgz") or path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1024)
    return _REPORT_MARK in start[:256] or begins_archive(start)


def _match(names: list[str], patterns: str, empty: Path) -> dict[str, str]:
    """The pattern that decides for each name, or an empty one."""
    (empty / ".gitignore").write_bytes(os.fsencode(patterns))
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
