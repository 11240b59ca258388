"""A launch with its references expanded: what a pod of its own would have started."""

from __future__ import annotations

import os

from sweeplet.protocol.pod import find_message_file
from sweeplet.protocol.queue import Launch
from sweeplet.protocol.references import PROBE_PREFIX, expand
from sweeplet.runner.child import add_library

_DIFFERS = "differs from the last attempt's. Read what varies with trial.param"


class Invocation:
    def __init__(self, launch: Launch, container: dict[str, str]) -> None:
        self.launch = launch
        variables = {n: v for n, v in container.items() if not n.startswith(PROBE_PREFIX)}
        known = {n: v for n, v in variables.items() if container.get(PROBE_PREFIX + n) != f"$({n})"}
        for name, value in launch.get("env", ()):
            variables[name] = known[name] = expand(value, known)
        self._variables = variables
        self.command = [expand(word, known) for word in launch["command"]]
        self.prepare = [expand(word, known) for word in launch.get("prepare", ())]
        self.own = {n: variables.pop(n) for n in list(variables) if n.startswith("SWEEPLET_")}
        """The variables that `trial.serve` replaces between attempts."""
        self.message_file = self.own.get("SWEEPLET_TERMINATION_LOG") or find_message_file()

    def build_environment(self) -> dict[bytes, bytes]:
        variables = self._variables | self.own
        return add_library({os.fsencode(n): os.fsencode(value) for n, value in variables.items()})

    def find_difference(self, other: Invocation) -> str | None:
        """What a script may have read as it loaded for the one, and is wrong for the other."""
        if self.command != other.command:
            return f"its command {_DIFFERS}"
        if self._variables != other._variables:
            name, _ = min(self._variables.items() ^ other._variables.items())
            return f"its variable {name} {_DIFFERS}"
        return None
