"""The example of docs/tasks/failures.md, put right with kubectl, with real OOM kills."""

import json
import shutil

from tests.e2e.kubectl import ROOT, execute
from tests.e2e.manifests import experiment, shell
from tests.sim.kubelet import BAD_COMMAND
from tests.sim.world import grid

EXAMPLE = ROOT / "examples/failures"


def retry(kubectl, selector, value):
    selector = f"--field-selector=spec.experiment=neuron,{selector}"
    kubectl.run("annotate", "swtrial", selector, f"sweeplet.dev/retry={value}")
    return kubectl.finish("neuron")


def test_see_why_trials_failed_and_rerun_exactly_those(kubectl, tmp_path):
    execute("hack/cluster", "build", str(EXAMPLE), "localhost/neuron:1")
    kubectl.run("label", "ns", kubectl.namespace, "pod-security.kubernetes.io/enforce=restricted")
    kubectl.apply(EXAMPLE / "experiment.yaml")
    memory, bug = kubectl.finish("neuron")["failures"]
    assert (memory["reason"], memory["trials"]) == ("OutOfMemory", "2,4,8,10")
    assert (bug["message"], bug["trials"]) == ("KeyError: 'swish' (train.py:20)", "5,6,11,12")
    assert "ACTIVATIONS[args.activation]" in kubectl.status("neuron-5")["failure"]["log"]

    assert retry(kubectl, "status.failure.reason=OutOfMemory", "memory=2")["trials"]["failed"] == 8
    assert "memory must be an amount" in kubectl.run("events", "--for=swtrial/neuron-2")
    assert retry(kubectl, "status.failure.reason=OutOfMemory", "memory=256Mi")["failures"] == [bug]

    script = shutil.copytree(EXAMPLE, tmp_path / "fixed") / "train.py"
    script.write_text(script.read_text().replace('# "swish"', '"swish"'))
    execute("hack/cluster", "build", str(script.parent), "localhost/neuron:2")
    at = "/spec/template/spec/containers/0"
    changes = {f"{at}/image": "localhost/neuron:2", f"{at}/resources/limits/memory": "256Mi"}
    patch = [{"op": "replace", "path": path, "value": value} for path, value in changes.items()]
    kubectl.run("patch", "swexp", "neuron", "--type=json", "--patch", json.dumps(patch))
    assert "failures" not in retry(kubectl, f"status.failure.cause={bug['cause']}", "true")

    kubectl.patch("neuron", budget={"trials": 15})
    status = kubectl.finish("neuron")
    # The fixed image was checked against the old best, in one more trial.
    assert (status["trials"]["succeeded"], status["versions"][-1]["verdict"]) == (16, "Agrees")
    kubectl.run("wait", "swexp/neuron", "--for=condition=Complete", "--timeout=0")
    attempts = [trial["status"]["counters"]["attempts"] for trial in kubectl.trials("neuron")]
    assert attempts == [1, 2, 1, 2, 2, 2, 1, 2, 1, 2, 2, 2, 1, 1, 1, 1]
    first, second = kubectl.status("neuron-5")["attempts"]
    assert first["imageId"] != second["imageId"]


def test_a_rule_grows_memory_unasked(kubectl):
    script = "dd if=/dev/zero of=/dev/null bs=100M count=1 && echo loss=1"
    rule = {"reason": "OutOfMemory", "retries": 2, "memoryFactor": 3, "maxMemory": "1Gi"}
    policy = {"backoff": "1s", "rules": [rule]}
    small = {"resources": {"limits": {"memory": "64Mi"}}}
    kubectl.apply(experiment(script, container=small, failurePolicy=policy))
    kubectl.finish()
    assert kubectl.outcomes() == ["OutOfMemory", "Completed"]
    assert kubectl.status()["attempts"][1]["resources"]["limits"] == {"memory": "192Mi"}


def test_a_halt_ends_with_the_command_that_it_names_or_a_corrected_template(kubectl):
    policy = {"maxConsecutiveFailed": 2}
    kubectl.apply(experiment(**grid(4), container={"command": [BAD_COMMAND]}, failurePolicy=policy))
    assert kubectl.finish()["phase"] == "Halted"
    script = "echo loss=${params.x}; [ ${params.x}.${trial.attempt} != 3.1 ]"
    kubectl.patch(template=shell(script), failurePolicy={"maxFailed": 0})
    message = kubectl.finish()["message"]
    command = message.partition("To retry them: kubectl ")[2].partition(" (or")[0]
    kubectl.run(*command.split())
    assert kubectl.finish()["phase"] == "Succeeded"
    assert [trial["status"]["value"] for trial in kubectl.trials()] == [1, 2, 3, 4]
