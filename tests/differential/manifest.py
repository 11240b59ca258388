"""The Experiment for a case: four points, or two generations of two, trained for four epochs."""

import json

from tests.e2e.manifests import experiment

RUNG, EPOCHS = 2, 4
POINTS = (3, 1, 2, 4)
"""In the order in which they run. The second is the best, and the last is hopeless."""
IMPORTED = 5
"""The point that a warm start imports."""
MILLICORES = 1
STOPPING = ("ASHAStopping", "MedianStopping")
_USE_THE_HELPER = ("served", "eager", "sharded")

EARLIER = experiment(
    "echo loss=0.5",
    name="earlier",
    parameters=[{"name": "x", "type": "Int", "min": IMPORTED, "max": IMPORTED}],
)


def find_target(case, name):
    """The trial that the fault strikes: the winner, or under PBT the first that has a parent."""
    return f"{name}-{3 if case.scheduler == 'PBT' else 2}"


def find_gate_epoch(case):
    """The target waits before this epoch. One past the last is after its last save."""
    first = RUNG + 1 if case.scheduler == "PBT" else 1
    return {"start": first, "middle": EPOCHS, "end": EPOCHS + 1}[case.moment]


def find_last_epoch(case):
    """`fidelity.max` at the end."""
    if case.change != "longer":
        return EPOCHS
    return EPOCHS + RUNG if case.scheduler == "PBT" else 2 * EPOCHS


def saves_in_store(case):
    if case.script in ("resuming", "tabulating"):
        return case.store == "claim"
    return case.script in ("served", "sharded") and case.store != "storeless"


def build_parameters(case, *, narrow=False):
    """The narrow space is the one before an edit."""
    if case.scheduler == "PBT":
        return [{"name": "x", "type": "Float", "min": 1, "max": IMPORTED + (not narrow)}]
    values = [*(POINTS[:-1] if narrow else POINTS), *[IMPORTED] * (case.history == "warm")]
    return [{"name": "x", "type": "Choice", "values": values}]


def build_manifest(case, name, *, pod, container, url):
    """`pod` and `container` mount the test's folder at /test, and can reach the `url`."""
    spec = {
        "objectives": [{"metric": "loss", "direction": "Minimize", "take": case.take}],
        "parameters": build_parameters(case, narrow=case.change == "edit"),
        "search": _build_search(case),
        "fidelity": {"name": "epoch", "min": RUNG, "max": EPOCHS},
        "parallelism": 1 if case.parallelism == "serial" else 2,
        "workers": {} if case.way == "workers" else None,
        "podsPerTrial": 2 if case.way == "ranks" else None,
        "logs": {"keep": True} if case.logs == "logged" else None,
    }
    if case.parallelism == "lanes":
        spec["workers"] = {"concurrency": 2}
    if case.scheduler == "folds":
        del spec["fidelity"]
    if case.store != "storeless":
        place = {"url": url} if case.store == "url" else {"claimName": "files"}
        spec["checkpoints"] = place | ({"keep": 1} if case.files == "cleaned" else {})
    if case.script == "tabulating":
        file = "logs" if case.parallelism == "serial" else "metrics.csv"
        spec["metrics"] = {"file": f"{_find_folder(case)}/{file}"}
    container = _build_container(case, name, container)
    return experiment(name=name, pod=pod, container=container, **spec)


def _build_search(case):
    search = {"sampler": {"name": "Random" if case.scheduler == "PBT" else "Grid"}, "seed": 7}
    if case.scheduler == "folds":
        search |= {"scheduler": {"name": "ASHA", "eta": 2}, "repeats": 2}
    elif case.scheduler != "unscheduled":
        options = {"PBT": {"population": 2, "interval": RUNG}, "MedianStopping": {}}
        search["scheduler"] = {"name": case.scheduler, **options.get(case.scheduler, {"eta": 2})}
    if case.history == "warm":
        search["warmStart"] = [{"experiment": EARLIER["metadata"]["name"]}]
    return search


def _find_folder(case):
    return "${trial.checkpointDir}" if case.store == "claim" else "out"


def _build_container(case, name, base):
    gate = {
        "folder": f"/test/{name}",
        "trial": find_target(case, name),
        "rank": int((case.script, case.way) == ("sharded", "ranks") and case.fault != "burst"),
        "epoch": find_gate_epoch(case),
        "last": EPOCHS,
        "hopeless": [POINTS[-1], RUNG + 1] if case.scheduler in STOPPING else None,
        "burst": case.fault == "burst",
    }
    env = [
        {"name": "GATE", "value": json.dumps(gate)},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ]
    container = base | {"command": _build_command(case), "env": [*base.get("env", ()), *env]}
    container["resources"] = {"requests": {"cpu": f"{MILLICORES}m"}}
    if case.code == "mounted":
        container["workingDir"] = "/tmp"
    if case.fault == "prestop":
        hook = f"touch {gate['folder']}/wind-up-$POD; sleep 5"
        container["lifecycle"] = {"preStop": {"exec": {"command": ["sh", "-c", hook]}}}
    return container


def _build_command(case):
    command = ["python3", f"{'/test/scripts/' if case.code == 'mounted' else ''}{case.script}.py"]
    if case.script not in _USE_THE_HELPER:
        command += ["${params}", "--seed=${trial.seed}", f"--epochs=${{trial.fidelity:-{EPOCHS}}}"]
        command += [f"--out={_find_folder(case)}", *["--verbose"] * (case.scheduler in STOPPING)]
    return command
