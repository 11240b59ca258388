"""What lies under a folder's `.sweeplet/`, and the lock that lets one process run its trials.

objects.db        the Experiments, Trials and their helpers, in SQLite
claims/<name>/    what a PersistentVolumeClaim of that name would hold
pods/<name>.log   a pod's output, for as long as the pod is kept
served/<name>     touched each second while an operator serves that Experiment
"""

import fcntl
import os
import shlex
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO
from weakref import WeakSet

from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.names import LOCAL_FOLDER

_LONGEST_TMPDIR = 40
_unshared: WeakSet[IO[str]] = WeakSet()


def keep_from_forks(file: IO[str]) -> None:
    """Have a forked child close its copy of the file, since closing this one must be noticed."""
    _unshared.add(file)


def _close_unshared() -> None:
    for file in _unshared:
        file.close()


os.register_at_fork(after_in_child=_close_unshared)


def _choose_temporary_folder() -> Path:
    """Return one that leaves room for a socket's path, which the default of macOS does not."""
    usual = tempfile.gettempdir()
    return Path(usual) if len(os.fsencode(usual)) <= _LONGEST_TMPDIR else Path("/tmp").resolve()


class Folder:
    def __init__(self, project: Path) -> None:
        self.project = project
        self.state = project / LOCAL_FOLDER
        self.database = self.state / "objects.db"
        self.claims, self.logs = self.state / "claims", self.state / "pods"
        self.served = self.state / "served"
        # It is the same at every start, since checkpoints may hold paths that lead through it.
        self.scratch = _choose_temporary_folder() / f"sweeplet-{fingerprint(str(project))}"

    def create(self) -> None:
        for each in (self.claims, self.logs, self.served):
            each.mkdir(parents=True, exist_ok=True)
        (self.state / ".gitignore").write_text("*\n", encoding="ascii")

    def locate_log(self, pod: str) -> Path:
        return self.logs / f"{pod}.log"

    def lock(self) -> IO[str] | None:
        """Take the lock, which lasts until the file is closed. Return None if another has it."""
        file = (self.state / "lock").open("a+", encoding="ascii")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        keep_from_forks(file)
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        return file

    def find_lock_holder(self) -> str | None:
        """Return the id of the process that runs trials here, if one does."""
        with suppress(FileNotFoundError), (self.state / "lock").open(encoding="ascii") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read().strip() or "unknown"
        return None

    def is_served(self, name: str) -> bool:
        """Whether an operator runs here, and has taken this Experiment on since it began."""
        with suppress(FileNotFoundError):
            began, beat = (
                path.stat().st_mtime for path in (self.state / "lock", self.served / name)
            )
            return beat >= began and self.find_lock_holder() is not None
        return False

    def renew_scratch(self) -> None:
        """Make an empty, private folder for the pods. This fails if another user has taken it."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(mode=0o700)
        (self.scratch / "claims").symlink_to(self.claims)

    def locate_for_pods(self, claim: str) -> Path:
        """Return a path to the claim that needs no quotes, since it is put into shell commands."""
        is_plain = shlex.quote(str(self.claims)) == str(self.claims)
        return (self.claims if is_plain else self.scratch / "claims") / claim
