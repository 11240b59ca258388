"""The examples, run from their own files under the restricted Pod Security level."""

import json
import shutil
from itertools import pairwise
from subprocess import PIPE, Popen

import pytest

from tests.e2e.kubectl import ROOT, Kubectl, Object, cluster_environment, execute

EXAMPLES = ROOT / "examples"


@pytest.fixture(autouse=True)
def _restricted(kubectl: Kubectl) -> None:
    level = "pod-security.kubernetes.io/enforce=restricted"
    kubectl.run("label", "namespace", kubectl.namespace, level)


def build(example: str) -> None:
    execute("hack/cluster", "build", str(EXAMPLES / example), f"localhost/{example}:1")


def completed(kubectl: Kubectl, name: str) -> Object:
    """The status of an experiment that has ended with no failed trial."""

    def conditions() -> dict[str, str]:
        return {c["type"]: c["status"] for c in kubectl.get("swexp", name)["status"]["conditions"]}

    kubectl.until(lambda: conditions()["Finished"] == "True", f"{name} to finish", 120)
    assert conditions()["Complete"] == "True"
    return kubectl.get("swexp", name)["status"]


def test_shell_one_liner(kubectl):
    kubectl.apply(EXAMPLES / "shell/experiment.yaml")
    assert completed(kubectl, "shell")["best"]["parameters"] == {"x": 3}
    values = {t["spec"]["parameters"]["x"]: t["status"]["value"] for t in kubectl.list("swtrial")}
    assert values == {1: 4, 2: 1, 3: 0, 4: 1, 5: 4}


def test_xgboost_unchanged(kubectl):
    build("xgboost")
    kubectl.apply(EXAMPLES / "xgboost/experiment.yaml")
    best = completed(kubectl, "xgboost")["best"]
    status = kubectl.get("swtrial", best["trial"])["status"]
    rounds = kubectl.sweeplet("logs", best["trial"]).splitlines()
    printed = [float(line.rpartition("valid-rmse:")[2]) for line in rounds]
    assert status["curve"] == {"steps": list(range(1, 51)), "values": printed}
    assert best["value"] == min(printed)
    assert f"train-rmse:{status['metrics']['train-rmse']:.5f}" in rounds[-1]


def test_checkpoints_through_two_evictions(kubectl):
    shutil.copy(ROOT / "operator/sweeplet/trial.py", EXAMPLES / "checkpoints")
    build("checkpoints")
    kubectl.claim("checkpoints")
    manifest = (EXAMPLES / "checkpoints/experiment.yaml").read_text()
    # Under one seed, the first trials of the two experiments are twins.
    for name in ("calm", "evicted"):
        kubectl.apply(manifest.replace("\n  name: checkpoints\n", f"\n  name: {name}\n"))

    runs = [evict(kubectl, "evicted-1-1"), evict(kubectl, "evicted-1-2")]
    for name in ("calm", "evicted"):
        completed(kubectl, name)
    runs.append(epochs_in(kubectl.run("logs", "job/evicted-1-3")))

    calm, evicted = (kubectl.get("swtrial", name)["status"] for name in ("calm-1", "evicted-1"))
    assert [a["outcome"] for a in calm["attempts"]] == ["Completed"]
    assert [a["outcome"] for a in evicted["attempts"]] == ["Preempted", "Preempted", "Completed"]
    assert (evicted["value"], evicted["metrics"]) == (calm["value"], calm["metrics"])
    assert evicted["step"] == calm["step"] == 15
    for earlier, later in pairwise(runs):
        assert later[0] in (earlier[-1], earlier[-1] + 1), runs


def epochs_in(log: str) -> list[int]:
    return [json.loads(line)["step"] for line in log.splitlines() if line.startswith("{")]


def evict(kubectl: Kubectl, job: str) -> list[int]:
    """Evict a Job's pod once it has trained for two epochs, and return all that it trained."""
    kubectl.until(lambda: epochs_in(kubectl.run("logs", f"job/{job}")), f"{job} to train")
    (pod,) = (each["metadata"]["name"] for each in kubectl.list("pods", f"-ljob-name={job}"))
    # The log goes with the pod, so it is followed from before the eviction.
    command = ["kubectl", f"--namespace={kubectl.namespace}", "logs", "--follow", pod]
    with Popen(command, stdout=PIPE, text=True, env=cluster_environment()) as follower:
        log = ""
        while len(epochs_in(log)) < 2 and (line := follower.stdout.readline()):
            log += line
        kubectl.evict(pod)
        return epochs_in(log + follower.stdout.read())
