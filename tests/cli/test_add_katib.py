"""`sweeplet add` with Katib's Trials, against a server on loopback."""

import io
import json
from pathlib import Path

import pytest
import yaml

SPACE = {
    "objectives": [{"metric": "loss", "direction": "Minimize", "take": "Best"}],
    "parameters": [
        {"name": "lr", "type": "Float", "min": 0.00001, "max": 1},
        {"name": "size", "type": "Choice", "values": ["32", "64"]},
    ],
    "search": {},
    "budget": {"trials": 5},
}
PBT = "pbt.suggestion.katib.kubeflow.org/"


def trial(name, lr="0.1", loss=("1", "3", "2"), *, ends=("Succeeded",), labels=None, **more):
    assigned = {"size": "32", "--lr": lr} | {f"--{key}": value for key, value in more.items()}
    conditions = {"Created": "True", "Running": str(not ends)} | dict.fromkeys(ends, "True")
    metric = dict(zip(("name", "min", "max", "latest"), ("loss", *loss), strict=True))
    labels = {"katib.kubeflow.org/experiment": "exp"} | (labels or {})
    return {
        "apiVersion": "kubeflow.org/v1beta1",
        "kind": "Trial",
        "metadata": {"name": name, "namespace": "ml", "labels": labels},
        "spec": {
            "objective": {"type": "minimize", "objectiveMetricName": "loss"},
            "parameterAssignments": [{"name": k, "value": v} for k, v in assigned.items()],
        },
        "status": {
            "conditions": [{"type": k, "status": v} for k, v in conditions.items()],
            "observation": {"metrics": [metric]},
        },
    }


def of(experiment):
    return {"katib.kubeflow.org/experiment": experiment}


def dump(*items):
    return json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}, indent=4)


@pytest.fixture
def add(sweeplet, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def add(text, *args, encoding="utf-8", **spec):
        server.experiment(**SPACE | spec)
        Path("katib.json").write_text(text, encoding=encoding)
        return sweeplet("add", "exp", "--from", "katib.json", *args)

    return add


def list_imported(server):
    specs = (body["spec"] for body in server.objects["trials"].values())
    return [(spec["parameters"], spec["importedResult"]) for spec in specs]


def test_a_list_one_trial_yaml_and_stdin_give_the_same_result_once(
    add, server, sweeplet, monkeypatch
):
    one = trial("a", "1e-05")
    first = add(dump(one))
    assert first.out == "Reading lr from --lr.\nAdded 1 result to exp.\n"
    assert "warning" not in first.err
    assert list_imported(server) == [({"lr": 1e-5, "size": "32"}, {"metrics": {"loss": 1}})]
    assert "It has 1 already" in add(json.dumps(one), encoding="utf-16").out
    assert "It has 1 already" in add(f"# saved\n---\n{yaml.dump(one)}").out
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(dump(one).encode())))
    assert "It has 1 already" in sweeplet("add", "exp", "--from", "-").out


@pytest.mark.parametrize(
    ("objective", "value", "warning"),
    [
        ({"direction": "Minimize"}, 2, "by their min loss. Their latest is read"),
        ({"direction": "Maximize", "take": "Best"}, 3, "Katib was to minimize loss"),
    ],
)
def test_the_value_is_the_one_that_this_search_takes(add, server, objective, value, warning):
    assert warning in add(dump(trial("a")), objectives=[{"metric": "loss"} | objective]).err
    assert list_imported(server)[0][1] == {"metrics": {"loss": value}}


def test_it_says_which_trials_were_left_out_and_why(add, server):
    result = add(
        dump(
            trial("good"),
            trial("other", "0.2", labels=of("cifar")),
            *(trial(end, ends=[end]) for end in ("Failed", "MetricsUnavailable")),
            *(trial(end, ends=["Succeeded", end]) for end in ("Killed", "EarlyStopped")),
            trial("running", ends=[]),
            *(trial(word, loss=[word] * 3) for word in ("unavailable", "NaN", "-Inf")),
            trial("wide", "2"),
            trial("child", labels={f"{PBT}generation": "1", f"{PBT}parent": "first"}),
            trial("first", "0.3", labels={f"{PBT}generation": "0"}),
            {"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment"},
        )
    )
    assert [
        line.partition("Left out ")[2] for line in result.err.splitlines() if "Left" in line
    ] == [
        "the objects that are not Katib's trials: kubeflow.org/v1beta1 Experiment.",
        "1 trial of Katib's experiment ml/cifar.",
        "Failed: it failed",
        "MetricsUnavailable: Katib got no metrics from it",
        "Killed: it was killed",
        "EarlyStopped: it was stopped early, and Katib does not record how far it had trained",
        "running: it has not ended",
        "unavailable: it has no value of loss",
        "NaN: it has no value of loss",
        "-Inf: it has no value of loss",
        "wide: lr: 2.0 is out of range",
        "child: it began from another trial's checkpoint",
        "first: it was not fully trained, and no scheduler here compares it",
    ]
    assert len(list_imported(server)) == 1


def test_hyperbands_trials_of_one_point_are_one_result_and_short_ones_are_pruned(add, server):
    text = dump(
        trial("low", epochs="1"),
        trial("top", loss=["0.5"] * 3, epochs="3"),
        trial("short", "0.2", loss=["0.1"] * 3, epochs="1"),
    )
    assert "Katib also varied --epochs" in add(text, "--dry-run").err
    scheduled = {"search": {"scheduler": {"name": "Hyperband"}}}
    unnamed = add(text, "--dry-run", fidelity={"name": "step", "max": 3}, **scheduled)
    assert "no parameter step, so each counts as fully trained" in unnamed.err
    result = add(text, fidelity={"name": "epochs", "max": 3}, **scheduled)
    assert "Left out low: top trained its point further" in result.err
    assert sorted((r for _, r in list_imported(server)), key=lambda r: r["fidelity"]) == [
        {"metrics": {"loss": 0.1}, "fidelity": 1, "pruned": True},
        {"metrics": {"loss": 0.5}, "fidelity": 3, "rungs": [{"fidelity": 1, "value": 1}]},
    ]


def test_a_parameter_may_have_the_name_of_the_objective(add, server):
    loss = {"name": "loss", "type": "Choice", "values": ["l1", "l2"], "default": "l1"}
    add(dump(trial("a", kind="l2")).replace("--kind", "--loss"), parameters=[loss])
    assert list_imported(server) == [({"loss": "l2"}, {"metrics": {"loss": 1}})]


def test_names_that_clash_are_not_guessed(add, server):
    text = dump(trial("a", **{"-lr": "0.5"}))
    assert "have no lr. Give Katib's name for it with --column lr=NAME" in add(text).err
    assert add(text, "--column", "lr=---lr").code == 0
    assert list_imported(server)[0][0]["lr"] == 0.5


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (dump(trial("a", labels=of("b")), trial("c", labels=of("d"))), "experiments: ml/b, ml/d"),
        (dump({"apiVersion": "sweeplet.dev/v1alpha1", "kind": "Trial"}), "only sweeplet.dev"),
        (dump(), "lists no trials"),
        (dump(trial("a"))[:-40], "katib.json, line"),
        (dump(trial("a") | {"spec": {}}), "object 1: spec.objective: Field required"),
    ],
    ids=["several", "ours", "empty", "cut", "partial"],
)
def test_a_file_in_doubt_adds_nothing_and_names_the_command(add, server, text, problem):
    result = add(text)
    assert (result.code, server.writes) == (1, [])
    assert problem in result.err
    assert "kubectl get trials.kubeflow.org -o json" in result.err
