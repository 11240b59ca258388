"""The multi-fidelity examples, through faults."""

import json
import shutil

import pytest

from tests.e2e.kubectl import ROOT, execute

EXAMPLES = ROOT / "examples"


@pytest.fixture(autouse=True)
def _restricted(kubectl):
    kubectl.run("label", "ns", kubectl.namespace, "pod-security.kubernetes.io/enforce=restricted")


@pytest.mark.soak
def test_bohb_through_evictions_and_a_killed_operator(kubectl, cluster):
    shutil.copy(ROOT / "operator/sweeplet/trial.py", EXAMPLES / "checkpoints")
    execute("hack/cluster", "build", str(EXAMPLES / "checkpoints"), "localhost/checkpoints:1")
    kubectl.claim("checkpoints")
    kubectl.apply(EXAMPLES / "bohb/experiment.yaml")

    def on_their_way_to_the_top():
        statuses = (trial["status"] for trial in kubectl.trials("bohb"))
        running = (s for s in statuses if s["phase"] == "Running" and s["fidelity"] == 9)
        return [status["attempts"][-1]["pod"] for status in running if status.get("step", 0) < 7]

    for pod in kubectl.until(on_their_way_to_the_top, "a promotion to the top"):
        kubectl.evict(pod)
    kubectl.until(lambda: "Preempted" in json.dumps(kubectl.trials("bohb")), "the record")
    cluster.kill_operator()
    status = kubectl.finish("bohb")

    trials = [trial["status"] for trial in kubectl.trials("bohb")]
    assert sorted(trial["fidelity"] for trial in trials) == [1] * 6 + [3] * 6 + [9] * 2
    assert (status["trials"]["succeeded"], status["trials"]["pruned"]) == (2, 12)
    assert status["fidelity"]["spent"] == 6 + 6 * 3 + 2 * 9
    for trial in trials:
        assert trial["curve"]["steps"] == list(range(1, trial["fidelity"] + 1))
    assert status["best"]["value"] == min(t["value"] for t in trials if t["fidelity"] == 9)


@pytest.mark.soak
def test_priorband_with_a_raised_budget_a_crash_and_a_fix(kubectl):
    def run(command, **spec):
        template = kubectl.get("swexp", "priorband")["spec"]["template"]
        template["spec"]["containers"][0]["command"] = command
        kubectl.patch("priorband", template=template, **spec)
        return kubectl.finish("priorband")

    kubectl.apply(EXAMPLES / "priorband/experiment.yaml")
    first = kubectl.finish("priorband", timeout=240)
    assert (first["phase"], first["best"]["fidelity"]) == ("Succeeded", 10)
    assert 90 < first["fidelity"]["spent"] <= 100
    rungs_before = [trial["status"]["rungs"] for trial in kubectl.trials("priorband")]
    working = kubectl.get("swexp", "priorband")["spec"]["template"]["spec"]["containers"][0]

    halted = run(["sh", "-c", "echo injected; exit 1"], budget={"fidelity": 200})
    assert (halted["phase"], halted["failures"][0]["message"]) == ("Halted", "injected")
    assert run(working["command"])["phase"] == "Halted"
    failed = "--field-selector=spec.experiment=priorband,status.phase=Failed"
    kubectl.run("annotate", "swtrial", failed, "sweeplet.dev/retry=true")
    last = kubectl.finish("priorband", timeout=240)

    assert (last["phase"], last["trials"]["failed"], last["trials"]["paused"]) == (
        "Succeeded",
        0,
        0,
    )
    assert 190 < last["fidelity"]["spent"] <= 200
    assert last["best"]["value"] <= first["best"]["value"]
    *trials, check = kubectl.trials("priorband")
    assert (check["spec"]["repeatFor"], check["status"]["phase"]) == ("VersionCheck", "Cancelled")
    for trial, rungs in zip(trials, rungs_before, strict=False):
        assert trial["status"]["rungs"][: len(rungs)] == rungs
    for trial in trials:
        for rung in trial["status"]["rungs"]:
            expected = -(trial["spec"]["parameters"]["a"] ** rung["fidelity"])
            assert rung["value"] == pytest.approx(expected, rel=1e-5)
