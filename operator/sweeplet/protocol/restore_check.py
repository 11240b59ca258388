"""What the operator asks the runner about a directory as it restores a backup, and the answers."""

from __future__ import annotations

from typing import NamedTuple

SAME, COPIED, CHANGED, MISSING = "same", "copied", "changed", "missing"


class Question(NamedTuple):
    name: str
    """The directory, in the Experiment's folder."""
    attempts: int
    """How many attempts the backup knows of."""
    newest: int
    """The last second since the epoch in which a file may have been written. 0 allows any."""
    copy: str
    """The directory to copy it to, if any."""

    def to_text(self) -> str:
        return ",".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> Question:
        name, attempts, newest, copy = text.split(",")
        return cls(name, int(attempts), int(newest), copy)
