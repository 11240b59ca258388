"""Applying an Experiment, and reading what kubectl prints."""

import json

from tests.api.refusals import REFUSED
from tests.e2e.manifests import experiment, shell
from tests.sim.world import grid


def test_a_grid_as_kubectl_shows_it(kubectl):
    script = "echo loss=0.${params.x}; [ ${params.x} != 2 ] || { echo no such file; exit 7; }"
    kubectl.apply(experiment(script, **grid(3), parallelism=3))
    status = kubectl.finish()
    (version,) = (each["id"] for each in status["versions"])
    assert status["best"] == {
        "trial": "exp-1",
        "value": 0.1,
        "parameters": {"x": 1},
        "version": version,
    }
    assert [row.split()[:-1] for row in kubectl.run("get", "trials").splitlines()] == [
        ["NAME", "PHASE", "VALUE", "WITHDRAWN", "ATTEMPTS", "REASON", "PARAMETERS"],
        ["exp-1", "Succeeded", "0.1", "1", "x=1"],
        ["exp-2", "Failed", "1", "Error", "x=2"],
        ["exp-3", "Succeeded", "0.3", "1", "x=3"],
    ]
    assert [row.split()[:-1] for row in kubectl.run("get", "experiments").splitlines()] == [
        ["NAME", "PHASE", "PROGRESS", "RUNNING", "FAILED", "BEST", "REASON"],
        ["exp", "Succeeded", "3/3", "0", "1", "0.1", "SpaceExhausted"],
    ]
    assert "no such file" in kubectl.run("events", "--for=swexp/exp")
    assert "no such file" in kubectl.run("logs", "job/exp-2-1")
    assert "The lowest value" in kubectl.run("explain", "swexp.spec.parameters.min")
    kubectl.run("delete", "swexp", "exp")
    kubectl.until(lambda: not kubectl.list("swtrial,jobs,pods"), "everything to go with it")


def test_many_parameters_fit_in_120_columns(kubectl):
    parameters = [{"name": f"weight{n}", "type": "Float", "min": 0, "max": 1} for n in range(20)]
    spec = {"parameters": parameters, "search": None, "budget": {"trials": 1}}
    kubectl.apply(experiment("echo loss=-1.23456789e-12", name="a-name-of-some-length", **spec))
    kubectl.finish("a-name-of-some-length")
    assert max(map(len, kubectl.run("get", "swtrial").splitlines())) <= 120


def test_values_reach_the_trial_as_text(kubectl):
    text = 'a b; $(SWEEPLET_TRIAL) $$ `id` "q" é'
    parameters = [
        {"name": "text", "type": "Choice", "values": [text]},
        {"name": "lr", "type": "Float", "min": 1.0, "max": 1.0},
    ]
    container = {"args": ["sh", "${params}"]}
    script = 'printf "%s\\n" "$@" "$SWEEPLET_PARAMS"'
    kubectl.apply(experiment(script, container=container, parameters=parameters, objectives=None))
    assert kubectl.finish()["phase"] == "Succeeded"
    *arguments, variable = kubectl.run("logs", "job/exp-1-1").splitlines()
    assert arguments == [f"--text={text}", "--lr=1.0"]
    assert json.loads(variable) == {"text": text, "lr": 1}


def test_the_api_server_refuses_what_the_models_refuse(kubectl):
    for manifest, message in REFUSED:
        manifest = manifest | {"metadata": {"name": manifest["metadata"]["name"]}}
        assert message in kubectl.refusal("create", "--filename=-", stdin=json.dumps(manifest))


def test_what_defines_the_search_cannot_be_changed(kubectl):
    kubectl.apply(experiment())
    kubectl.finish()
    for kind, name, spec in [
        ("swexp", "exp", {"objectives": None}),
        ("swexp", "exp", {"search": {"seed": 1}}),
        ("swexp", "exp", {"fidelity": {"name": "epoch", "max": 3}}),
        ("swtrial", "exp-1", {"parameters": {"x": 2}}),
    ]:
        patch = json.dumps({"spec": spec})
        assert "cannot be changed" in kubectl.refusal(
            "patch", kind, name, "--type=merge", "-p", patch
        )


def test_a_wrong_template_is_named_and_can_be_corrected(kubectl):
    kubectl.apply(experiment("echo ${params.y}"))
    for fix, message in [
        (shell("true", imagePullPolcy="Never"), "unknown placeholder ${params.y}"),
        (shell("true", resources={"limits": {"memory": "lots"}}), "imagePullPolcy"),
        (shell("true", name="Train"), "resources.limits.memory: 'lots' is not a quantity"),
        (shell("echo loss=1"), "spec.template.spec.containers[0].name: Invalid value"),
    ]:
        kubectl.until(
            lambda m=message: m in kubectl.get("swexp", "exp")["status"]["message"], message, 20
        )
        assert kubectl.list("swtrial,jobs") == []
        kubectl.patch(template=fix)
    assert kubectl.finish()["phase"] == "Succeeded"
