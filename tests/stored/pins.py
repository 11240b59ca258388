"""The hashes, seeds, paths and variables that a release derives. Later ones must derive them alike.

How the command is started is not pinned, and a later release may add to any dict.
"""

import tempfile
from pathlib import Path

from sweeplet.kube.api import CONFIG_MAP, JOB, TRIAL
from sweeplet.operations.code.bundle import pack
from tests.sim.kubelet import BAD_COMMAND
from tests.sim.process import OutOfMemory
from tests.sim.world import NAMESPACE, World, grid, prints, template, traceback

CLAIM = {"checkpoints": {"claimName": "store"}}
URL = {"checkpoints": {"url": "s3://bucket/prefix"}}
COMMAND = {"template": template(command=["train", "${params}"])}
MIXED = [
    {"name": "rate", "type": "Float", "min": 1e-6, "max": 1},
    {"name": "kind", "type": "Choice", "values": ["é", True, 2]},
]
_WARM_START = {"warmStart": [{"experiment": "exp"}]}
_DOCUMENTED = (
    *(f"SWEEPLET_{name}" for name in ("PARAMS", "TRIAL", "ATTEMPT", "SEED", "FIDELITY")),
    *(f"SWEEPLET_{name}" for name in ("CHECKPOINT_DIR", "RANK", "PODS")),
    *("PET_NNODES", "PET_NODE_RANK", "PET_MASTER_PORT", "MASTER_PORT", "PYTHONUNBUFFERED"),
)


def run(world, **spec):
    world.apply(**spec)
    world.finish()
    return world.store.list(TRIAL)


def template_hashes(world):
    variants = {
        "plain": {},
        "format": {"parameterFormat": "{name}={value}"},
        "claim": CLAIM,
        "text": {"template": template(args=["${params}", "é"], stdin=True, ports=[])},
        "command": COMMAND,
        "url": COMMAND | URL,
        "workers": COMMAND | {"workers": {}},
        "pods": COMMAND | {"podsPerTrial": 2},
        "logs": COMMAND | CLAIM | {"logs": {"keep": True}},
        "code": COMMAND | {"code": {"configMap": "code"}},
    }
    world.store.create(CONFIG_MAP, {"metadata": {"name": "code", "namespace": NAMESPACE}})
    for name, spec in variants.items():
        world.apply(name, **spec)
        world.finish(name)
    return {name: world.trial(1, name).attempts[0].template_hash for name in variants}


def failure_causes(world):
    async def runs_out_of_memory(process):
        raise OutOfMemory

    cases = {
        "exception": (prints(traceback("ValueError: bad shape (3, 4)"), exit_code=1), {}),
        "last-line": (prints("cannot open /data/part-7.csv", exit_code=2), {}),
        "silent": (prints("", exit_code=3), {}),
        "diverged": (prints("loss=nan"), {}),
        "no-metrics": (prints("done"), {}),
        "memory": (runs_out_of_memory, {}),
        "command": (prints(""), {"template": template(command=[BAD_COMMAND])}),
        "timeout": (lambda process: process.work(600), {"timeouts": {"run": "30s"}}),
    }
    for name, (trainer, spec) in cases.items():
        world.train_with(trainer)
        world.apply(name, **spec)
        world.finish(name)
    return {name: world.trial(1, name).failure.cause for name in cases}


def enqueue_ids(world):
    first = {"rate": 1e-5, "kind": "é"}
    search = {"enqueue": [first, {"rate": 1.0, "kind": True}, first]}
    trials = run(world, parameters=MIXED, search=search, budget={"trials": 3})
    return [trial["spec"]["enqueued"] for trial in trials]


def seeds_from_the_uid(world):
    trials = run(world, **grid(3))
    uid = trials[0]["metadata"]["ownerReferences"][0]["uid"]
    return {"uid": uid, "default": world.status().seed, "trials": _seeds(trials)}


def seeds_of_repeats(world):
    search = {"sampler": {"name": "Grid"}, "seed": 7, "repeats": 2}
    return _seeds(run(world, **grid(2) | {"search": search}))


def seeds_and_checkpoint_paths_of_retries(world):
    world.train_with(prints("loss=1", exit_code=1))
    run(world, search={"sampler": {"name": "Grid"}, "seed": 7}, **CLAIM)
    found = [[world.trial().attempts[-1].seed, world.trial().checkpoint.path]]
    for request in ("true", "seed=new", "checkpoint=discard"):
        world.annotate(1, retry=request)
        world.finish()
        found.append([world.trial().attempts[-1].seed, world.trial().checkpoint.path])
    return found


def plain_job(world):
    return _first_job(world, template=template(args=["${params}"]))


def job_with_checkpoints(world):
    args = ["--x=${params.x}", "${trial.fidelity}", "${trial.checkpointDir}", "${trial.seed}"]
    fidelity = {"name": "epoch", "max": 5}
    return _first_job(world, template=template(args=args), fidelity=fidelity, **CLAIM)


def variables_on_a_worker(world):
    return _list_variables(world, workers={}, **CLAIM)


def variables_of_several_pods(world):
    return _list_variables(world, podsPerTrial=2, **CLAIM)


def variables_with_a_url(world):
    return _list_variables(world, **URL)


def log_paths(world):
    trials = run(world, **grid(2), **COMMAND, **CLAIM, logs={"keep": True})
    return [trial["status"]["logs"] for trial in trials]


def seeds_and_paths_under_pbt(world):
    async def train(process):
        process.files["model"] = process.params["x"]
        process.print(f"loss={process.trial[-1]}")

    world.train_with(train)
    trials = run(
        world,
        parameters=[{"name": "x", "type": "Float", "min": 1, "max": 4}],
        search={"scheduler": {"name": "PBT", "population": 2, "interval": 1}, "seed": 7},
        fidelity={"name": "epoch", "max": 2},
        **COMMAND | CLAIM,
    )
    return [
        [trial["spec"]["seed"], trial["status"]["checkpoint"]["path"], trial["spec"].get("parent")]
        for trial in trials
    ]


def names_of_imported_results(world):
    run(world, **grid(2))
    world.apply("warm", **grid(2) | {"search": grid(2)["search"] | _WARM_START})
    world.finish("warm")
    return sorted(trial.metadata.name for trial in world.trials("warm", imported=True))


def name_of_shipped_code(world):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "models").mkdir()
        Path(folder, "models/é.py").write_text("WIDTH = 2\n")
        Path(folder, "train.sh").write_text("echo loss=1\n")
        Path(folder, "train.sh").chmod(0o755)
        Path(folder, "link").symlink_to("train.sh")
        return pack(folder).config_map_name("exp")


def _seeds(trials):
    return [trial["spec"]["seed"] for trial in trials]


def _first_job(world, **spec):
    run(world, **spec)
    (job,) = world.store.list(JOB, NAMESPACE)
    return describe_job(job)


def describe_job(job):
    """What users and their trials can rely on. The template has no command to be wrapped."""
    pod = job["spec"]["template"]
    container = pod["spec"]["containers"][0]
    return {
        "name": job["metadata"]["name"],
        "labels": job["metadata"]["labels"],
        "podLabels": pod["metadata"]["labels"],
        "args": container["args"],
        "env": {each["name"]: each.get("value") for each in container["env"]},
        "subPaths": {m["mountPath"]: m.get("subPath") for m in container.get("volumeMounts", ())},
    }


def _list_variables(world, **spec):
    """The documented variables, as each rank of one trial sees them."""
    seen = {}

    async def train(process):
        seen[str(process.rank)] = {k: process.env[k] for k in _DOCUMENTED if k in process.env}
        process.print("epoch=5 loss=1")

    world.train_with(train)
    search = {"sampler": {"name": "Grid"}, "seed": 7}
    run(world, search=search, fidelity={"name": "epoch", "max": 5}, **COMMAND | spec)
    return seen


PINS = [
    template_hashes,
    failure_causes,
    enqueue_ids,
    seeds_from_the_uid,
    seeds_of_repeats,
    seeds_and_checkpoint_paths_of_retries,
    plain_job,
    job_with_checkpoints,
    variables_on_a_worker,
    variables_of_several_pods,
    variables_with_a_url,
    log_paths,
    seeds_and_paths_under_pbt,
    names_of_imported_results,
    name_of_shipped_code,
]


def narrow(derived, pinned):
    """Leave out the keys that have been added since the release."""
    if isinstance(derived, dict) and isinstance(pinned, dict):
        return {key: narrow(derived[key], pinned[key]) for key in pinned if key in derived}
    return derived


def derive(pin):
    with World() as world:
        return pin(world)


def derive_all():
    return {pin.__name__: derive(pin) for pin in PINS}
