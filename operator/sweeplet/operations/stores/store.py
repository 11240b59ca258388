"""What every place that holds trials' files can do."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Protocol

from sweeplet.operations.errors import SweepletError
from sweeplet.workload.storage import CHECKPOINT_DIR


@dataclass(frozen=True)
class Entry:
    """A file, a folder, a link, or something that cannot be copied, such as a device."""

    path: str
    """From the folder that is read or written. What was read may be any text, even `../x`."""
    size: int = 0
    content: IO[bytes] | None = None
    """Only a plain file has it. It can be read once, and only until the next entry is taken."""
    is_folder: bool = False
    link: str | None = None
    """Where a symbolic link leads, as `contain_link` gives it. One that leaves has None."""
    modified: float | None = None
    """In seconds since the epoch. Scripts choose the checkpoint to resume from by it."""
    may_be_cut: bool = False
    """Its readers can tell a part from the whole, so it is uploaded while it is read."""

    @property
    def can_be_copied(self) -> bool:
        return bool(self.content or self.is_folder or self.link)


class Store(Protocol):
    """Paths start at the store's root, which is "". Whatever fails raises a SweepletError."""

    def list_folders(self, folder: str) -> list[str]:
        """The names of the folders directly in this one, sorted. Empty if it does not exist."""

    def measure(self, folders: Iterable[str]) -> dict[str, int]:
        """The bytes in the files under each folder. Those that do not exist are left out."""

    def read_folder(self, folder: str) -> Iterator[Entry]:
        """Everything under the folder. Raises Missing if it does not exist."""

    def read_file(self, path: str) -> Iterator[bytes]:
        """Raises Missing if it does not exist."""

    def write_files(self, folder: str, entries: Iterable[Entry]) -> None:
        """Write files, folders and links under this one, over any of the same name.

        If this is interrupted, the last file on a claim may be cut short. Write it again.
        """

    def remove_folder(self, folder: str) -> None:
        """Remove it with all that it holds, if it exists. The root cannot be removed."""


def check_path(path: str, *, may_be_root: bool = False) -> str:
    """Paths come from users, statuses and archives, and none may lead out of the store."""
    if (may_be_root and not path) or not ({"", ".", ".."} & set(path.split("/")) or "\0" in path):
        return path
    raise SweepletError(f"{path!r:.200} is not a path from the store's root, such as a/b")


def contain_link(path: str, target: str, folder: str = "") -> str | None:
    """Return the target of the link at `path`, relative to it, or None if it leaves the folder.

    An absolute target stays inside if it goes by a name that the folder has in a trial's pod. The
    result climbs only at its start, so no chain of such links leads out either.
    """
    here, name = posixpath.dirname(path), f"/{posixpath.basename(folder)}/"
    if f"{target}/".startswith(f"{CHECKPOINT_DIR}/"):
        goal = target.removeprefix(CHECKPOINT_DIR).lstrip("/")
    elif folder and target.startswith("/sweeplet/") and name in f"{target}/":
        goal = f"{target}/".partition(name)[2]
    else:
        goal = posixpath.join(here, target)
    goal = posixpath.normpath(goal)
    if not target or "\0" in target or goal.split("/")[0] in ("", ".."):
        return None
    return posixpath.relpath(f"/{goal}", f"/{here}")
