"""A command that a worker has started, and whether it can serve more than one attempt."""

from __future__ import annotations

import json
import os
import re
import tokenize
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sweeplet.protocol.event_folder import is_event_file
from sweeplet.protocol.pod import WANTED_VARIABLE
from sweeplet.runner.child import Child
from sweeplet.runner.invocation import Invocation
from sweeplet.runner.processes import list_open_files
from sweeplet.runner.serve_channel import ServeChannel

_VARYING = re.compile(r"SWEEPLET_(?:PARAMS|TRIAL|ATTEMPT|SEED|REPEAT|FIDELITY|CHECKPOINT_DIR)")
_INPUTS = ("SWEEPLET_PARAMS", "SWEEPLET_FIDELITY")
_CALL = ["trial", ".", "serve", "("]
_LARGEST_SCRIPT = 1 << 20


@dataclass
class Script:
    invocation: Invocation
    """The one that it was started for."""
    child: Child
    channel: ServeChannel
    attempts: int = 0
    """How many it has ended."""
    holds_file: bool = False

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
        if self.holds_file or self._holds_metrics_file():
            self.holds_file = True
            return "it keeps metrics.file open. Open and close it in the served function"
        in_command = re.findall(r"\$\{?(\w+)", " ".join(self.invocation.command))
        if early := sorted(filter(_VARYING.fullmatch, {*in_command, *channel.early_reads})):
            return f"it reads {early[0]} as it loads. Read it in the served function"
        return None

    def find_difference(self, other: Invocation) -> str | None:
        """Why it cannot serve that attempt, though it could another."""
        if difference := other.find_difference(self.invocation):
            return difference
        unread = self.list_unread_inputs(other)
        # The directory's name is the same for every attempt, but it may have been resolved.
        if (directory := self.invocation.launch.get("checkpoint")) and _holds_files(directory):
            unread += self._list_unread(["SWEEPLET_CHECKPOINT_DIR"])
        fix = "Read it in the function itself, even when it resumes, not in a module it imports"
        return f"the served function does not read {unread[0]}. {fix}" if unread else None

    def list_unread_inputs(self, other: Invocation) -> list[str]:
        """Return the inputs that differ in that attempt, but that the function did not read."""
        own = self.invocation.own
        return self._list_unread([name for name in _INPUTS if own.get(name) != other.own.get(name)])

    def _list_unread(self, names: list[str]) -> list[str]:
        reads = self.channel.reads
        return [name for name in names if reads is not None and name not in reads]

    def _holds_metrics_file(self) -> bool:
        if not (wanted := self.invocation.own.get(WANTED_VARIABLE)):
            return False
        path, held = os.path.realpath(json.loads(wanted)["path"]), []
        with suppress(OSError):
            held = list_open_files(self.channel.pid) if self.channel.pid else []
        return any(
            str(each) == path or (each.is_relative_to(path) and is_event_file(each))
            for each in map(Path, held)
        )


def _holds_files(directory: str) -> bool:
    with suppress(OSError):
        return any(Path(directory).iterdir())
    return False


def mentions_serve(command: Sequence[str]) -> bool:
    """Whether a command was going to call `trial.serve`. A wrong yes halts the search."""
    text = " ".join(re.sub(r"#.*", "", word) for word in command)
    files = re.findall(r"(?<![^\s'\"])[^\s'\"]+\.py\b", text)
    for module in re.findall(r"\s-m\s*([\w.]+)", text):
        files += [module.replace(".", "/") + ending for ending in (".py", "/__main__.py")]
    return bool(re.search(r"\btrial\.serve\(", text)) or any(map(_calls_serve, map(Path, files)))


def _calls_serve(script: Path) -> bool:
    last: list[str] = []
    with suppress(OSError, ValueError, SyntaxError, tokenize.TokenError):
        if script.is_file() and script.stat().st_size <= _LARGEST_SCRIPT:
            with script.open("rb") as file:
                for token in tokenize.tokenize(file.readline):
                    if (last := [*last[-3:], token.string]) == _CALL:
                        return True
    return False
