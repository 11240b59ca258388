"""Each feature of the search, through an eviction and a killed operator.

To add one, write a function that takes `kubectl` and a name, and mark it with `@case`. It applies
an Experiment of that name, whose script begins with `HOLD`, and then yields. It is resumed when the
faults are over and the Experiment has finished, to make its checks.
"""

import json
import tempfile

import pytest

from tests.e2e.command import sweeplet
from tests.e2e.manifests import experiment

HOLD = """
trap 'exit 0' TERM
case $SWEEPLET_TRIAL/$SWEEPLET_ATTEMPT in *-%d/1) echo held; sleep 600 & wait; exit;; esac
"""
"""`HOLD % 2` makes the first attempt of trial 2 wait to be evicted."""

CASES = {}


def case(function):
    CASES[function.__name__.replace("_", "-")] = function
    return function


@case
def default_sampler(kubectl, name):
    parameters = [{"name": "x", "type": "Float", "min": 0, "max": 1}]
    script = HOLD % 2 + "echo loss=${params.x}"
    spec = {"parameters": parameters, "search": {}, "budget": {"trials": 9}}
    kubectl.apply(experiment(script, name=name, **spec))
    yield
    status = kubectl.get("swexp", name)["status"]
    assert (status["sampler"], status["trials"]["succeeded"]) == ("GP", 9)


@case
def gp_sampler(kubectl, name):
    parameters = [{"name": "x", "type": "Int", "min": 1, "max": 100}]
    script = HOLD % 8 + "echo loss=${params.x}"
    search = {"sampler": {"name": "GP"}, "seed": 1}
    spec = {"parameters": parameters, "search": search, "budget": {"trials": 12}, "parallelism": 2}
    kubectl.apply(experiment(script, name=name, **spec))
    yield
    values = {trial["spec"]["parameters"]["x"] for trial in kubectl.trials(name)}
    assert len(values) == kubectl.get("swexp", name)["status"]["trials"]["succeeded"] == 12
    assert min(values) == 1


@case
def where_and_patience(kubectl, name):
    parameters = [{"name": "x", "type": "Int", "min": 1, "max": 99}]
    search = {"sampler": {"name": "Grid"}, "where": "x % 3 == 0"}
    spec = {"parameters": parameters, "search": search, "budget": {"patience": 2}}
    kubectl.apply(experiment(HOLD % 2 + "echo loss=${params.x}", name=name, **spec))
    yield
    trials = kubectl.list("swtrial", f"--selector=sweeplet.dev/experiment={name}")
    assert sorted(trial["spec"]["parameters"]["x"] for trial in trials) == [3, 6, 9]


@case
def constraints(kubectl, name):
    script = HOLD % 2 + "echo epoch=${trial.fidelity} loss=${params.x} ms=$((10 - ${params.x}))"
    spec = {
        "objectives": [{"metric": metric, "direction": "Minimize"} for metric in ("loss", "ms")],
        "constraints": [{"metric": "ms", "max": 7}],
        "parameters": [{"name": "x", "type": "Int", "min": 1, "max": 4}],
        "search": {"sampler": {"name": "Grid"}, "scheduler": {"name": "Hyperband", "eta": 2}},
        "fidelity": {"name": "epoch", "max": 2},
    }
    kubectl.apply(experiment(script, name=name, **spec))
    yield
    status = kubectl.get("swexp", name)["status"]
    assert [member["values"] for member in status["paretoFront"]] == [[3, 7], [4, 6]]
    assert (status["best"]["value"], status["infeasible"]) == (3, 2)


@case
def edited_search(kubectl, name):
    """The edit comes while the held trial is open, so it recovers outside the space."""
    script = HOLD % 2 + "echo epoch=${trial.fidelity} loss=${params.x}"
    x = {"name": "x", "type": "Float", "min": 0, "max": 1}
    spec = {"search": {"sampler": {"name": "Random"}}, "budget": {"trials": 4}}
    fidelity = {"name": "epoch", "max": 2}
    kubectl.apply(experiment(script, name=name, parameters=[x], fidelity=fidelity, **spec))
    kubectl.until(lambda: [t for t in kubectl.trials(name)[1:] if "attempts" in str(t)], "trial 2")
    depth = {"name": "depth", "type": "Int", "min": 1, "max": 3, "default": 1}
    patch = {
        "parameters": [x | {"min": 2, "max": 3}, depth],
        "fidelity": {"max": 5},
        "search": {"sampler": {"name": "TPE"}},
        "budget": {"trials": 6},
    }
    kubectl.run("patch", "swexp", name, "--type=merge", "-p", json.dumps({"spec": patch}))
    yield
    status = kubectl.get("swexp", name)["status"]
    assert (status["trials"]["succeeded"], status["best"]["fidelity"]) == (6, 5)
    assert status["best"]["value"] <= 1
    assert kubectl.get("swtrial", f"{name}-6")["spec"]["parameters"]["x"] >= 2


@case
def pbt(kubectl, name):
    script = """
cd ${trial.checkpointDir}
echo ${trial.number} > member-${trial.fidelity}
echo epoch=${trial.fidelity} loss=${params.x} members=$(ls | wc -l)
"""
    kubectl.claim(name)
    spec = {
        "parameters": [{"name": "x", "type": "Float", "min": 0, "max": 1}],
        "search": {"scheduler": {"name": "PBT", "population": 3, "interval": 1}},
        "fidelity": {"name": "epoch", "max": 3},
        "budget": {"trials": 9},
        "metrics": {"extra": ["members"]},
        "checkpoints": {"claimName": name, "keep": 1},
    }
    kubectl.apply(experiment(HOLD % 5 + script, name=name, **spec))
    yield
    status = kubectl.get("swexp", name)["status"]
    ready = next(each for each in status["conditions"] if each["type"] == "Ready")
    assert (ready["reason"], status["fidelity"]["spent"]) == ("LastGenerationEnded", 9)
    for trial in kubectl.trials(name):
        generation = (trial["spec"]["number"] + 2) // 3
        assert trial["status"]["metrics"]["members"] == generation
        assert ("parent" in trial["spec"]) == (generation > 1)


@case
def warm_start(kubectl, name):
    kubectl.apply(experiment(name=f"{name}-old"))
    kubectl.finish(f"{name}-old")
    parameters = [{"name": "x", "type": "Int", "min": 1, "max": 4}]
    search = {"sampler": {"name": "Grid"}, "warmStart": [{"experiment": f"{name}-old"}]}
    script = HOLD % 1 + "echo loss=${params.x}"
    kubectl.apply(experiment(script, name=name, parameters=parameters, search=search))
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        print("x,loss\n3,0.5\n9,1", file=file, flush=True)
        assert "Left out 1 row" in sweeplet(kubectl, "add", name, "--from", file.name)
        assert "Added 0 results" in sweeplet(kubectl, "add", name, "--from", file.name)
    yield
    status = kubectl.get("swexp", name)["status"]
    assert (status["trials"]["succeeded"], status["trials"]["imported"]) == (2, 2)
    assert status["best"]["value"] == 2
    shown = sweeplet(kubectl, "rerun", f"{name}-old", "best", "--seeds", "2")
    assert "mean 1, standard deviation 0, over 2 seeds" in shown


@case
def bohb_on_workers(kubectl, name):
    """Each value depends on the seed, and on all the grants that the checkpoint has seen."""
    train = """
cd ${trial.checkpointDir}
echo $((${params.x} + ${trial.seed} % 7 + ${trial.fidelity})) > grant-${trial.fidelity}
echo epoch=${trial.fidelity} loss=$(($(cat grant-* | tr '\\n' +) 0))
"""
    spec = {
        "parameters": [{"name": "x", "type": "Int", "min": 1, "max": 1000}],
        "search": {"sampler": {"name": "TPE"}, "scheduler": {"name": "Hyperband"}, "seed": 1},
        "fidelity": {"name": "epoch", "max": 3},
        "budget": {"trials": 10},
        "checkpoints": {"claimName": name},
        "container": {"image": "localhost/sweeplet:dev"},
    }
    kubectl.claim(name)
    kubectl.apply(experiment(train, name=f"{name}-pods", **spec))
    script = train + HOLD.replace("held", "first") % 1 + HOLD % 5
    kubectl.apply(experiment(script, name=name, workers={}, **spec))
    kubectl.evict(kubectl.reporting(f"{name}-1")["pod"])
    yield
    kubectl.finish(f"{name}-pods")
    on_workers, on_pods = (
        [(t["spec"]["parameters"], t["status"]["curve"]) for t in kubectl.trials(each)]
        for each in (name, f"{name}-pods")
    )
    assert on_workers == on_pods
    assert kubectl.outcomes(f"{name}-1")[0] == "Preempted"
    # The operator may be killed before it has seen the second eviction.
    assert kubectl.outcomes(f"{name}-5")[0] in ("Preempted", "Lost")
    assert len({a["pod"] for t in kubectl.trials(name) for a in t["status"]["attempts"]}) < 6


@pytest.mark.soak
def test_every_feature_through_an_eviction_and_a_killed_operator(kubectl, cluster):
    def held(name):
        selector = f"--selector=sweeplet.dev/experiment={name}"
        pods = kubectl.list("pods", selector, "--field-selector=status.phase=Running")
        names = (pod["metadata"]["name"] for pod in pods)
        return next((pod for pod in names if "held" in kubectl.run("logs", pod).split()), None)

    running = {name: function(kubectl, name) for name, function in CASES.items()}
    for steps in running.values():
        next(steps)
    pods = [kubectl.until(lambda n=name: held(n), f"{name} to hold", 300) for name in running]
    for pod in pods:
        kubectl.evict(pod)
    for name in running:
        kubectl.until(lambda n=name: "Preempted" in json.dumps(kubectl.trials(n)), "the record")
    cluster.kill_operator()
    for name, steps in running.items():
        assert kubectl.finish(name, timeout=300)["phase"] == "Succeeded", name
        next(steps, None)
