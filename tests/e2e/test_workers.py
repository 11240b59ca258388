"""Trials that share a worker. `test_search_features` takes workers through the cluster's faults."""

import json

from tests.e2e.command import sweeplet
from tests.e2e.manifests import experiment
from tests.sim.world import grid

FAILS_AT_EVEN_POINTS = """
import ctypes, sys, time
from sweeplet import trial

def train():
    x = trial.param("x", 0)
    print("training", x)
    if x == 4: raise ValueError("four is unlucky")
    if x == 6: sys.exit(3)
    if x == 8: time.sleep(600)
    if x == 10: b"x" * 2**30
    if x == 12: ctypes.string_at(0)
    trial.report(1, loss=x)

trial.serve(train)
"""


def test_each_kind_of_failure_fails_one_trial_alone(kubectl):
    container = {
        "image": "localhost/sweeplet:dev",
        "command": ["python3", "-c", FAILS_AT_EVEN_POINTS],
        "resources": {"limits": {"memory": "128Mi"}},
    }
    spec = {"workers": {}, "timeouts": {"run": "8s"}}
    kubectl.apply(experiment(container=container, **grid(13), **spec))
    kubectl.finish()
    for pod in kubectl.list("pods"):
        assert "terminated" in pod["status"]["containerStatuses"][0]["state"]

    trials = {trial["spec"]["parameters"]["x"]: trial for trial in kubectl.trials()}
    statuses = {x: trial["status"] for x, trial in trials.items()}
    failures = {x: status["failure"] for x, status in statuses.items() if "failure" in status}
    assert {x: failure["reason"] for x, failure in failures.items()} == {
        4: "Error",
        6: "Error",
        8: "TimedOut",
        10: "OutOfMemory",
        12: "Error",
    }
    assert "ValueError: four is unlucky" in failures[4]["message"]
    assert (failures[6]["exitCode"], failures[12]["exitCode"]) == (3, 139)
    for x, status in statuses.items():
        # A failure that an earlier trial may have caused counts only in a pod of its own.
        *doubted, _ = (a for a in status["attempts"] if a["outcome"] != "Requeued")
        assert [a["outcome"] for a in doubted] in ([], ["Unproven"] * (x in failures or x == 2))
        assert status["counters"].get("disruptions", 0) == 0
        assert status.get("value") == (None if x in failures else x)
    assert [a["outcome"] for a in statuses[4]["attempts"]] == ["Unproven", "Error"]
    first, again = (a for a in statuses[2]["attempts"] if a["outcome"] != "Requeued")
    assert (first["reused"], first["doubt"], "reused" in again) == (True, "WorkerSample", False)
    assert sweeplet(kubectl, "logs", trials[6]["metadata"]["name"]) == "training 6\n"


def test_a_placeholder_that_cannot_vary_is_refused_at_apply(kubectl):
    apply = ("apply", "--dry-run=server", "--filename=-")
    memory = {"limits": {"cpu": 0.5, "memory": "${params.x}Gi"}}
    for field, value in {"image": "train:${params.x}", "resources": memory}.items():
        manifest = experiment(container={field: value})
        kubectl.run(*apply, stdin=json.dumps(manifest))
        manifest["spec"]["workers"] = {}
        refusal = kubectl.refusal(*apply, stdin=json.dumps(manifest))
        assert f"containers[0].{field}: a placeholder cannot vary" in refusal


def test_lanes_start_in_a_folder_that_their_user_cannot_write(kubectl):
    container = {"image": "localhost/sweeplet:dev", "workingDir": "/etc/apt"}
    script = "test -d apt.conf.d && ! touch new && echo loss=1"
    kubectl.apply(
        experiment(script, container=container, parallelism=2, workers={"concurrency": 2})
    )
    assert (kubectl.finish()["phase"], kubectl.outcomes()) == ("Succeeded", ["Completed"])
