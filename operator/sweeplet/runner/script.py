"""A command that a worker has started, and whether it can serve more than one attempt."""

from __future__ import annotations

import re
from dataclasses import dataclass

from sweeplet.runner.child import Child
from sweeplet.runner.invocation import Invocation
from sweeplet.runner.serve_channel import ServeChannel

_VARYING = re.compile(r"SWEEPLET_(?:PARAMS|TRIAL|ATTEMPT|SEED|FIDELITY|CHECKPOINT_DIR)")


@dataclass
class Script:
    invocation: Invocation
    child: Child
    channel: ServeChannel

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
        for name in filter(_VARYING.fullmatch, sorted({*in_command, *channel.early_reads})):
            # On a claim the directory is a link, whose name is the same for every attempt.
            if not (name == "SWEEPLET_CHECKPOINT_DIR" and "checkpoint" in self.invocation.launch):
                return f"it reads {name} as it loads. Read it in the served function"
        return None
