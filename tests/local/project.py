"""A user's folder, in which the real command runs real trials."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.sim.world import manifest

SWEEPLET = str(Path(sys.executable).with_name("sweeplet"))


def until(predicate, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := predicate()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


class Project:
    def __init__(self, path):
        self.path, self._started = path, []
        self.outside = path.parent / "outside"
        """A folder that all trials can reach, as $OUTSIDE."""
        for each in (path, self.outside):
            each.mkdir(parents=True)
        self.environment = os.environ | {
            "KUBECONFIG": os.devnull,
            "OUTSIDE": str(self.outside),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.communicate()
        until(lambda: not self.list_processes())

    def write(self, name, text):
        (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def write_manifest(self, command=("python", "train.py", "${params}"), container=(), **spec):
        """Write exp.json. Unless it says otherwise, it tries x = 1, 2, 3 in that order."""
        first = {"name": "train", "image": "unused", "command": list(command), **dict(container)}
        grid = {
            "parameters": [{"name": "x", "type": "Int", "min": 1, "max": 3}],
            "search": {"sampler": {"name": "Grid"}},
            "template": {"spec": {"containers": [first]}},
            "parallelism": 1,
            "budget": {},
        }
        self.write("exp.json", json.dumps(manifest(**grid | spec)))

    def start(self, verb, *arguments, on_hangup=signal.SIG_DFL):
        def as_from_a_terminal():  # Tests that run in the background inherit ignored signals.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.signal(signal.SIGHUP, on_hangup)

        process = subprocess.Popen(
            [SWEEPLET, verb, "--local", *arguments],
            cwd=self.path,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=as_from_a_terminal,
        )
        self._started.append(process)
        return process

    def sweeplet(self, *arguments, code=0):
        """Run a command to its end, check its exit code, and return all that it printed."""
        return self.finish(self.start(*arguments), code)

    def finish(self, process, code=0):
        output = process.communicate(timeout=120)[0]
        assert process.returncode == code, output
        assert not (self.path / ".sweeplet/operator.log").exists()
        self._started.remove(process)
        return output

    def results(self, *name):
        return json.loads(self.sweeplet("results", *name, "-o", "json"))

    def list_processes(self):
        """Every process that a command of this project has started, however it has hidden."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("OUTSIDE") == str(self.outside):
                    found.append(process)
        return found
