"""A container's process. A test's trainer is an async function of one, returning its exit code."""

import asyncio
import json
import re

from tests.sim.peers import PeerError

_RUNNERS_MOUNTS = (
    "/sweeplet/params",
    "/sweeplet/runner",
    "/sweeplet/logs",
    "/sweeplet/code",
    "/sweeplet/code-archive",
    "/sweeplet/packages",
    "/dev/shm",
)


class OutOfMemory(Exception):
    def __init__(self, code=137):
        self.code = code


def _expand(text, env):
    return re.sub(r"\$\$|\$\((\w+)\)", lambda m: "$" if m[0] == "$$" else env.get(m[1], m[0]), text)


def _read_field(pod, variable):
    path = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath", "")
    annotation = re.fullmatch(r"metadata\.annotations\['(.+)'\]", path)
    return annotation and pod["metadata"].get("annotations", {}).get(annotation[1])


class Process:
    def __init__(self, loop, pod, container, volumes):
        self._loop = loop
        self.pod, self.container = pod, container
        self.node = pod["spec"]["nodeName"]
        self.digest = None
        """That of its image."""
        self.env = {}
        for each in container.get("env", ()):
            value = _read_field(pod, each) or _expand(each.get("value", ""), self.env)
            self.env[each["name"]] = value
        self.argv = [
            _expand(a, self.env)
            for a in [*container.get("command", ()), *container.get("args", ())]
        ]
        self.is_reused = False
        """It runs in a process that has served another attempt."""
        self.had_sigterm = False
        """Set by a trainer that acts out a signal of which its pod shows no trace."""
        self.loses_its_end = False
        """The runtime drops what the runner prints after the trainer has ended."""
        self.marks = 0
        self.params = json.loads(self.env.get("SWEEPLET_PARAMS", "{}"))
        self.trial = self.env.get("SWEEPLET_TRIAL")
        self.attempt = int(self.env.get("SWEEPLET_ATTEMPT", 1))
        self.fidelity = int(self.env.get("SWEEPLET_FIDELITY", 0))
        self.rank = int(self.env.get("SWEEPLET_RANK", 0))
        self.pods = int(self.env.get("SWEEPLET_PODS", 1))
        self.network = self.group = None
        self.meetings = 0
        self.lost_a_peer = False
        self.memory = container.get("resources", {}).get("limits", {}).get("memory")
        mounts = container.get("volumeMounts", ())
        paths = [m.get("subPath") for m in mounts if m.get("mountPath") not in _RUNNERS_MOUNTS]
        self.files = volumes.setdefault(paths[-1], {}) if paths else {}
        self.termination_message = ""
        self.sigterm_exit_code = 143
        self.sigterm_seconds = 0.5
        self.unreported_seconds = 0
        """How late the kubelet tells of its end."""
        self.lines = []
        self.newest_file_starts_at = 0
        self.ended = False
        self.changed = asyncio.Event()
        self.exit_code = None
        """Set only if it ended by itself."""
        self.parent = self.child = None
        """A worker is the parent of the attempt that it runs, and its log has all that prints."""

    @property
    def foreground(self):
        return self.child or self

    async def run(self, program):
        try:
            self.exit_code = await program(self) or 0
        except PeerError as error:
            self.print('Traceback (most recent call last):\n  File "/app/sync.py", line 9, in meet')
            self.print(str(error))
            self.exit_code, self.lost_a_peer = 1, True
        return self.exit_code

    async def meet(self):
        """As a collective does. One pod has nobody to wait for."""
        if self.pods > 1:
            await self.network.meet(self)

    def print(self, text):
        if self.parent:
            self.parent.print(text)
        for line in text.split("\n"):
            stamp = f"{self._loop.now():%FT%T.%f}{len(self.lines) % 1000:03}Z"
            self.lines.append(f"{stamp} {line}\n".encode())
        self.notify()

    def last_words(self, code):
        """The termination message that the kubelet reports for this exit code."""
        falls_back = self.container.get("terminationMessagePolicy") == "FallbackToLogsOnError"
        if self.termination_message or not (code and falls_back):
            return self.termination_message
        tail = b"".join(line.partition(b" ")[2] for line in self.lines[-80:])
        return tail[-2048:].decode(errors="replace")

    def rotate_log(self):
        self.newest_file_starts_at = len(self.lines)

    async def work(self, seconds):
        await asyncio.sleep(seconds)

    def notify(self):
        self.changed.set()
        self.changed = asyncio.Event()
