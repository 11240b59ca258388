"""What each release stored opens whole, and carries on. Never edit the captured files."""

import json
from pathlib import Path

import pytest

from sweeplet.api.experiment import Experiment, ExperimentPhase
from sweeplet.api.trial import Phase, Trial
from sweeplet.kube.api import EXPERIMENT, TRIAL
from tests.sim.store import stored
from tests.sim.world import NAMESPACE, template
from tests.stored.pins import narrow

MODELS = {"Experiment": (EXPERIMENT, Experiment), "Trial": (TRIAL, Trial)}
RELEASES = sorted(Path(__file__).parent.glob("*.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def bodies(request):
    return json.loads(request.param.read_text())


def test_the_capture_has_every_phase(bodies):
    found = {(body["kind"], body["status"]["phase"]) for body in bodies}
    assert found == {("Experiment", p) for p in ExperimentPhase} | {("Trial", p) for p in Phase}


def test_every_field_is_still_known_and_kept(bodies):
    for body in bodies:
        _, model = MODELS[body["kind"]]
        strictly = model.model_validate(body | {"metadata": {"name": "any"}})
        assert stored(strictly.status.to_json()).items() >= body["status"].items()


def restore(world, bodies):
    """As from a backup of etcd that has no Jobs and no pods, beside the files that PBT copies."""
    uids = {}
    for body in bodies:
        metadata = body["metadata"] | {"namespace": NAMESPACE}
        owners = metadata.get("ownerReferences", ())
        metadata["ownerReferences"] = [owner | {"uid": uids[owner["uid"]]} for owner in owners]
        kind, _ = MODELS[body["kind"]]
        made = world.store.create(kind, body | {"metadata": metadata})
        generation = {"generation": body["metadata"]["generation"]}
        world.store.change(kind, made, {"status": body["status"], "metadata": generation})
        uids[body["metadata"]["uid"]] = made["metadata"]["uid"]
        if parent := body["spec"].get("parent"):
            world.cluster.volumes[parent["path"]] = {"model": 7}


async def train(process):
    await process.work(1)
    process.files["model"] = 7
    process.print("loss=7 speed=7")


@pytest.mark.slow
def test_each_experiment_carries_on_with_its_results(world, bodies):
    world.operator.stop()
    world.train_with(train)
    restore(world, bodies)
    world.operator.start()
    names = [body["metadata"]["name"] for body in bodies if body["kind"] == "Experiment"]
    world.run(30)
    ended = [b for b in bodies if b["status"]["phase"] in ("Succeeded", "Pruned", "Cancelled")]
    for body in ended:
        kind, _ = MODELS[body["kind"]]
        now = world.store.get(kind, NAMESPACE, body["metadata"]["name"])["status"]
        if "best" in now:  # Later releases add to it.
            now = now | {"best": narrow(now["best"], body["status"].get("best"))}
        for field in ("phase", "value", "best", "attempts", "rungs", "paretoFront", "trials"):
            assert now.get(field) == body["status"].get(field)
    for name in names:
        pod = template(command=["train", "${params}"])["spec"] | {"nodeSelector": None}
        world.edit(name, suspend=False, template={"spec": pod})
        for trial in world.trials(name):
            if trial.status.phase in ("Failed", "Cancelled"):
                world.annotate(trial.spec.number, name, retry="true")
    for name in names:
        assert world.finish(name).holds("Complete"), name
