"""The runner as process 1 of a real container. SWEEPLET_TEST_WAY=runner runs any test under it."""

import pytest

from tests.e2e.command import sweeplet
from tests.e2e.kubectl import Kubectl
from tests.e2e.manifests import EAT, SMALL, experiment
from tests.sim.kubelet import BAD_COMMAND

pytestmark = pytest.mark.parametrize("kubectl", ["runner"], indirect=True)


def test_trials_end_as_they_do_without_it(kubectl):
    orphan = "(sleep 0.1 &); sleep 1; ! grep -q 'State:.Z' /proc/[0-9]*/status && printf loss=1"
    cases = {
        "child": (experiment(f"{EAT}; echo loss=1", container=SMALL), "OutOfMemory", "64Mi"),
        "signal": (experiment("kill -SEGV $$$$"), "Error", "SIGSEGV"),
        "command": (experiment(container={"command": [BAD_COMMAND]}), "StartFailed", BAD_COMMAND),
        "orphan": (experiment(orphan), "Completed", ""),
    }
    for name, (manifest, _, _) in cases.items():
        kubectl.apply(manifest | {"metadata": {"name": name}})
    store = {"checkpoints": {"claimName": "logs"}, "logs": {"keep": True}}
    Kubectl.apply(kubectl, experiment(name="busybox", **store))
    for name, (_, outcome, words) in cases.items():
        kubectl.finish(name)
        (attempt,) = kubectl.status(f"{name}-1")["attempts"]
        assert (name, attempt["outcome"]) == (name, outcome)
        assert words in attempt.get("message", "")
    (failure,) = kubectl.finish("busybox")["failures"]
    assert failure["message"].endswith("runner needs python3 (3.9 or later) in the image")


def test_an_evicted_attempt_runs_again_and_both_logs_outlive_their_pods(kubectl):
    script = """
        trap 'echo evicted; exit 0' TERM
        if [ $SWEEPLET_ATTEMPT = 1 ]; then echo loss=9; sleep 600 & wait; fi
        python3 -S -c 'from sweeplet import trial; trial.report(1, loss=1)'
    """
    kubectl.apply(experiment(script, pod={"securityContext": {"runAsUser": 1000}}, keepJobs=0))
    kubectl.evict(kubectl.reporting()["pod"])
    assert kubectl.finish()["best"]["value"] == 1
    kubectl.until(lambda: not kubectl.list("pods"), "the pods to go")
    assert sweeplet(kubectl, "logs", "best", "--all-attempts").splitlines() == [
        "==> attempt 1 of exp-1: Preempted <==",
        "loss=9",
        "evicted",
        "==> attempt 2 of exp-1: Completed <==",
        '{"sweeplet":1,"step":1,"loss":1.0}',
    ]
