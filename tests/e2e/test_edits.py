"""Which edits the API server lets through. The simulation has no CEL."""

import json

from tests.e2e.manifests import experiment

X = {"name": "x", "type": "Int", "min": 1, "max": 2}
KIND = {"name": "kind", "type": "Choice", "values": ["a", {"b": 1}], "default": "a"}
RATE = X | {"name": "rate", "when": {"parameter": "kind", "values": ["a"]}}
NEW = {"name": "new", "type": "Choice", "values": ["a", None]}


def without(parameter, field):
    return {key: value for key, value in parameter.items() if key != field}


def parameters(*listed):
    return {"parameters": listed}


ALLOWED = [
    parameters(X | {"min": 5, "max": 9, "step": 2}, KIND, RATE),
    parameters(KIND | {"values": ["c"]}, X),
    parameters(X, KIND, without(RATE, "when") | {"default": 1}),
    *(parameters(X, KIND, RATE, NEW | {"default": each}) for each in (0, False, "", [], {"k": 1})),
    parameters(X, KIND, RATE, NEW | {"values": [None, "a"], "default": None}),
    {"fidelity": {"max": 10}},
    {"search": {"sampler": {"name": "TPE"}}},
    {"search": {"sampler": None}},
]
REFUSED = [
    (parameters(X | {"type": "Float"}, KIND, RATE), "type cannot be changed"),
    (parameters(X, KIND, RATE, NEW), "needs a default"),
    (parameters(X, KIND, RATE, NEW | {"default": None}), "needs a default"),
    (parameters(X, KIND, RATE, X | {"name": "y"}), "needs a default"),
    (parameters(X, KIND, without(RATE, "when")), "needs a default"),
    (parameters(X, without(KIND, "default"), RATE), "a default cannot be removed"),
    (parameters(KIND, RATE), "cannot be removed or renamed"),
    ({"parameters": None}, "cannot be removed or renamed"),
    ({"objectives": [{"metric": "loss", "direction": "Maximize"}]}, "objectives cannot be"),
    ({"fidelity": {"max": 8}}, "cannot be lowered"),
    ({"fidelity": {"min": 2}}, "except to raise its max"),
    ({"fidelity": {"name": "step"}}, "except to raise its max"),
    ({"fidelity": None}, "except to raise its max"),
    ({"search": {"scheduler": {"name": "ASHA"}}}, "scheduler cannot be changed"),
]


def test_an_edit_is_refused_only_if_results_would_lose_their_meaning(kubectl):
    def patch(spec):
        body = json.dumps({"spec": spec})
        return "patch", "swexp", "exp", "--dry-run=server", "--type=merge", "-p", body

    fidelity = {"name": "epoch", "max": 9}
    kubectl.apply(experiment(parameters=[X, KIND, RATE], fidelity=fidelity, budget={"trials": 0}))
    for spec in ALLOWED:
        kubectl.run(*patch(spec))
    for spec, message in REFUSED:
        refusal = kubectl.refusal(*patch(spec))
        assert message in refusal
        assert "search.warmStart" in refusal


def test_a_misspelt_objective_can_be_corrected_until_there_is_a_result(kubectl):
    def rename(metric):
        body = {"spec": {"objectives": [{"metric": metric, "direction": "Minimize"}]}}
        return "patch", "swexp", "exp", "--type=merge", "-p", json.dumps(body)

    typo = [{"metric": "los", "direction": "Minimize"}]
    kubectl.apply(experiment("echo loss=1", objectives=typo, budget={"trials": 1}))
    kubectl.run("wait", "swexp/exp", "--for=condition=Finished", "--timeout=60s")
    kubectl.run(*rename("loss"))
    kubectl.run("wait", "swexp/exp", "--for=condition=Complete", "--timeout=60s")
    assert "objectives cannot be changed" in kubectl.refusal(*rename("accuracy"))


def test_the_largest_space_can_be_edited_within_the_cost_limit(kubectl):
    listed = [X | {"name": f"{'x' * 60}{n}", "default": 1} for n in range(64)]
    kubectl.apply(experiment(parameters=listed, budget={"trials": 0}))
    kubectl.apply(experiment(parameters=listed[::-1], budget={"trials": 0}))
