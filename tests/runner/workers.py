"""A real worker process, with the test in the places of the kubelet and the operator."""

import json
import os
import re
import subprocess
import sys
import textwrap
import threading

from sweeplet.api.experiment import Experiment
from sweeplet.protocol.pod import mark_prefix
from tests.runner.pods import mount_runner
from tests.sim.world import manifest

PREFIX = mark_prefix("pod-uid")
_PATIENCE_SECONDS = 60


class Worker:
    def __init__(self, root):
        self.root, self.process, self.python = root, None, sys.executable
        self.lines, self.marks = [], []
        self.flags = ["-S"] if sys.platform == "linux" else []  # Elsewhere it needs psutil.
        self.message = root / "termination-log"
        self.message.touch()
        (root / "queue").mkdir()
        mount_runner(root, Experiment.from_api(manifest()))

    def start(self, *, grace=30, env=None, shared=(".",), cwd=".", **constants):
        """Constants are replaced in the worker's copy of the source."""
        for path in (self.root / "runner/sweeplet").glob("*/*.py"):
            for name, value in constants.items():
                path.write_text(re.sub(f"(?m)^{name} = .*", f"{name} = {value}", path.read_text()))
        environment = {
            "PATH": os.defpath,
            "SWEEPLET_POD": "pod",
            "SWEEPLET_POD_UID": "pod-uid",
            "SWEEPLET_TERMINATION_LOG": str(self.message),
            **(env or {}),
        }
        options = [f"--grace={grace}", f"--home={self.root}", f"--cgroups={self.root}/cgroup"]
        options += [f"--shared={path}" for path in shared]
        command = [self.python, *self.flags, self.root / "runner", "work", *options]
        self.process = subprocess.Popen(
            command, env=environment, cwd=self.root / cwd, stdout=subprocess.PIPE
        )
        self._watchdog = threading.Timer(_PATIENCE_SECONDS, self.process.kill)
        self._watchdog.start()

    def close(self):
        if self.process:
            self.tell(leave="now")
            self.process.communicate()
            self._watchdog.cancel()

    def script(self, source, name="train.py"):
        header = "import os, signal, sys, time\nfrom sweeplet import trial\n"
        (self.root / name).write_text(header + textwrap.dedent(source))
        return [self.python, "-S", name]

    def tell(self, *attempts, **fields):
        (self.root / "draft").write_text(json.dumps({"attempts": attempts, **fields}))
        (self.root / "draft").replace(self.root / "queue/queue.json")
        if not self.process:
            self.start()

    def run(self, *attempts):
        """The last mark of each."""
        self.tell(*attempts)
        return [self.answer(each["id"]) for each in attempts]

    def answer(self, id_):
        return self.await_mark(lambda mark: mark["id"] == id_ and mark["event"] != "begin")

    def await_mark(self, fits):
        while not (found := [mark for mark in self.marks if fits(mark)]):
            assert self._read(), self.lines
        return found[0]

    def await_line(self, line):
        while line not in self.lines:
            assert self._read(), self.lines

    def await_exit(self):
        while self._read():
            pass
        return self.process.wait()

    @property
    def events(self):
        return [f"{mark['event']} {mark['id']}" for mark in self.marks if not mark.get("again")]

    def output(self, id_):
        """The lines between the attempt's begin and its end."""
        lines, is_inside = [], False
        for line in self.lines:
            if not line.startswith(PREFIX):
                lines += [line] * is_inside
            elif (mark := json.loads(line[len(PREFIX) :]))["id"] == id_ and "again" not in mark:
                is_inside = mark["event"] == "begin"
        return lines

    def _read(self):
        if line := self.process.stdout.readline().decode(errors="replace"):
            self.lines.append(line.removesuffix("\n"))
            if line.startswith(PREFIX):
                self.marks.append(json.loads(line[len(PREFIX) :]))
        return bool(line)


def attempt(id_, command, *, env=None, params=None, **launch):
    """A command that is one string is for `sh`."""
    if isinstance(command, str):
        command = ["sh", "-c", command.replace("$", "$$")]
    own = {
        "SWEEPLET_TRIAL": id_,
        "SWEEPLET_ATTEMPT": "1",
        "SWEEPLET_PARAMS": json.dumps(params or {}),
    }
    variables = list((own | (env or {})).items())
    return {"id": id_, "launch": {"command": command, "env": variables, **launch}}
