"""The runner as a pod would start it: from the Job and the ConfigMap that the operator builds."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

from sweeplet.api.experiment import Experiment
from sweeplet.operations.check.findings import expand_command
from sweeplet.workload.runner import build_runner_config_map, with_runner
from sweeplet.workload.validation import build_sample_job
from tests.sim.world import manifest, template

_MARK = re.compile(rb"(?m)^sweeplet runner: pod-uid (.*)\n")
ADDED_BY_THE_SYSTEM = {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"} if sys.platform == "darwin" else set()
"""Python sets these as it starts, and only /proc tells what the variables were before."""


def mount_runner(root, experiment):
    sources = build_runner_config_map(experiment)["data"]
    pod = with_runner({"spec": {"containers": [{}]}}, experiment, [])["spec"]
    for item in pod["volumes"][0]["configMap"]["items"]:
        path = root / "runner" / item["path"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(sources[item["key"]], encoding="utf-8")


class Pods:
    def __init__(self, root):
        self.root, self.python = root, sys.executable
        self.url = f"file://{root}/store"
        self.message = root / "termination-log"
        self.message.touch()
        self.folder = "exp-uid-exp/logs/1"
        self.logs = root / "store" / self.folder

    @contextmanager
    def start(self, script, *, attempt=1, url=None, size=None, env=None, **options):
        """A script is for `sh`. With no URL, the logs go to a claim, which is `store`."""
        command = ["sh", "-c", script] if isinstance(script, str) else script
        body = manifest(
            template=template(command=[str(word).replace("$", "$$") for word in command]),
            checkpoints={"url": url} if url else {"claimName": "store"},
            logs={"keep": True, "maxSize": size},
        )
        body["metadata"]["uid"] = "uid-exp"
        experiment = Experiment.from_api(body)
        pod = build_sample_job(experiment)["spec"]["template"]["spec"]
        mount_runner(self.root, experiment)
        _, _, *arguments = expand_command(pod["containers"][0])
        arguments = [word.replace("=/sweeplet/logs", f"={self.logs}") for word in arguments]
        environment = {
            "PATH": os.defpath,
            "SWEEPLET_ATTEMPT": str(attempt),
            "SWEEPLET_POD": f"pod{attempt}",
            "SWEEPLET_POD_UID": "pod-uid",
            "SWEEPLET_TERMINATION_LOG": str(self.message),
            **(env or {}),
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [self.python, self.root / "runner", *arguments]
        with subprocess.Popen(command, env=environment, cwd=self.root, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, script, **options):
        with self.start(script, **options) as process:
            out, err = process.communicate()
        self.marks = [json.loads(each) for each in _MARK.findall(out)]
        return process.returncode, _MARK.sub(b"", out).decode(errors="replace"), err.decode()
