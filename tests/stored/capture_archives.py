"""Capture archives that hold every kind of file that a release stores.

Beside each archive is what the release answered from the live search: its results, the log of each
attempt and rank, and each trial's files.
"""

import json
import tempfile
from functools import partial
from pathlib import Path

from tests.e2e.bucket import reach_bucket
from tests.e2e.kubectl import find_operator_image
from tests.e2e.manifests import experiment
from tests.sim.world import grid

# Trial 1 is evicted after its first save, and trial 2 prints more than is kept.
TRAIN = """\
import os, time
from pathlib import Path
from sweeplet import trial

rank, pods = (int(os.environ.get(f"SWEEPLET_{n}", d)) for n, d in [("RANK", 0), ("PODS", 1)])
meetings = 0

def barrier():
    global meetings
    meetings += 1
    name = "{SWEEPLET_TRIAL}-{SWEEPLET_ATTEMPT}-".format(**os.environ) + str(meetings)
    Path(f"/meet/{name}.{rank}").touch()
    while len(list(Path("/meet").glob(f"{name}.*"))) < pods:
        time.sleep(0.05)

def train():
    number, saved = os.environ["SWEEPLET_TRIAL"].rpartition("-")[2], trial.restore()
    loss = float((saved.path / f"shard-{rank}").read_text()) if saved else 0
    for epoch in range(saved.step + 1 if saved else 1, trial.fidelity(1) + 1):
        loss += trial.param("x", 0.0)
        for line in range(500 if number == "2" else 1):
            print(f"rank {rank} of trial {number} prints line {line}")
        trial.report(epoch, loss=loss)
        with trial.save(epoch, barrier=barrier if pods > 1 else None) as folder:
            (folder / f"shard-{rank}").write_text(repr(loss))
        if (number, os.environ["SWEEPLET_ATTEMPT"]) == ("1", "1"):
            print("waiting")
            time.sleep(600)

trial.serve(train)
"""
SHARED = {
    "fidelity": {"name": "epoch", "max": 2},
    "logs": {"keep": True, "maxSize": "2Ki"},
    "parallelism": 2,
}
ASHA = grid(2) | {"search": {"sampler": {"name": "Grid"}, "scheduler": {"name": "ASHA", "eta": 2}}}
PBT = {
    "parameters": [{"name": "x", "type": "Float", "min": 1, "max": 4}],
    "search": {"scheduler": {"name": "PBT", "population": 2, "interval": 1}},
}


def list_manifests(bucket):
    claim, url = {"claimName": "files"}, {"url": bucket.here.url}
    command = {"image": find_operator_image(), "command": ["python3", "train.py"]}
    meet = {"name": "meet", "persistentVolumeClaim": {"claimName": "meet"}}
    pod = {"volumes": [*bucket.pod["volumes"], meet]}
    mounts = [*bucket.container["volumeMounts"], {"name": "meet", "mountPath": "/meet"}]
    container = bucket.container | command | {"volumeMounts": mounts}
    searches = {
        "workers-claim": ASHA | {"workers": {}, "checkpoints": claim},
        "ranks-claim": PBT | {"podsPerTrial": 2, "checkpoints": claim},
        "workers-url": PBT | {"workers": {}, "checkpoints": url},
        "ranks-url": ASHA | {"podsPerTrial": 2, "checkpoints": url},
    }
    return {
        name: experiment(name=name, pod=pod, container=container, **SHARED | spec)
        for name, spec in searches.items()
    }


def capture_archives(kubectl, target):
    target.mkdir(parents=True, exist_ok=True)
    for claim in ("files", "meet"):
        kubectl.claim(claim)
    with tempfile.TemporaryDirectory() as temp, reach_bucket(kubectl, Path(temp)) as bucket:
        scratch, sweeplet = Path(temp), partial(kubectl.sweeplet, env=bucket.here.env)
        (scratch / "code").mkdir()
        (scratch / "code/train.py").write_text(TRAIN)
        manifests = list_manifests(bucket)
        for manifest in manifests.values():
            kubectl.ship(manifest, scratch / "code")
        for name in manifests:
            pod = kubectl.reporting(f"{name}-1")["pod"]
            kubectl.until(lambda p=pod: "waiting" in kubectl.run("logs", p), "the first save")
            kubectl.evict(pod)
        for name in manifests:
            kubectl.finish(name, timeout=300)
            sweeplet("export", name, "-o", target / f"{name}.tar.gz", "--logs", "--files", "all")
            answers = ask(sweeplet, name, kubectl.trials(name), scratch)
            (target / f"{name}.json").write_text(json.dumps(answers, indent=1) + "\n")


def ask(sweeplet, name, trials, scratch):
    results = json.loads(sweeplet("results", name, "-o", "json"))
    answers = {"results": results, "code": {"train.py": TRAIN}, "logs": {}, "files": {}}
    for body in trials:
        trial = body["metadata"]["name"]
        sweeplet("cp", trial, scratch / trial)
        answers["files"][trial] = read_files(scratch / trial)
        for attempt in body["status"]["attempts"]:
            for rank in range(len(attempt.get("ranks", [0]))):
                question = f"{trial} --attempt {attempt['number']} --rank {rank}"
                answers["logs"][question] = sweeplet("logs", *question.split())
    return answers


def read_files(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}
