"""A command that a worker has started, and whether it can serve more than one attempt."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sweeplet.runner.child import Child
from sweeplet.runner.invocation import Invocation
from sweeplet.runner.serve_channel import ServeChannel

_VARYING = re.compile(r"SWEEPLET_(?:PARAMS|TRIAL|ATTEMPT|SEED|FIDELITY|CHECKPOINT_DIR)")
_INPUTS = ("SWEEPLET_PARAMS", "SWEEPLET_FIDELITY")


@dataclass
class Script:
    invocation: Invocation
    """The one that it was started for."""
    child: Child
    channel: ServeChannel
    attempts: int = 0
    """How many it has ended."""

    def find_obstacle(self) -> str | None:
        """Why a script that serves has to be loaded again for each attempt."""
        channel = self.channel
        if not channel.callers:
            return None
        if channel.callers > 1:
            return "several of its processes call trial.serve"
        if not channel.pipes <= self.child.inodes:
            return "its output goes through another program, which may hold it back"
        if channel.has_sequel:
            return "a shell may run more after it. If nothing follows, start it with exec"
        in_command = re.findall(r"\$\{?(\w+)", " ".join(self.invocation.command))
        if early := sorted(filter(_VARYING.fullmatch, {*in_command, *channel.early_reads})):
            return f"it reads {early[0]} as it loads. Read it in the served function"
        return None

    def find_difference(self, other: Invocation) -> str | None:
        """Why it cannot serve that attempt, though it could another."""
        if difference := other.find_difference(self.invocation):
            return difference
        own, reads = self.invocation.own, self.channel.reads
        needed = [name for name in _INPUTS if own.get(name) != other.own.get(name)]
        # The directory's name is the same for every attempt, but it may have been resolved.
        if (directory := self.invocation.launch.get("checkpoint")) and _holds_files(directory):
            needed.append("SWEEPLET_CHECKPOINT_DIR")
        if reads is not None and (unread := [name for name in needed if name not in reads]):
            return f"the served function does not read {unread[0]}. Use sweeplet.trial there"
        return None


def _holds_files(directory: str) -> bool:
    with suppress(OSError):
        return any(Path(directory).iterdir())
    return False
