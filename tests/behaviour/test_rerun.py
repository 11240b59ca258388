"""The Experiment that `sweeplet rerun` makes, as it runs."""

import json

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.kube.api import EXPERIMENT, JOB
from sweeplet.operations.rerun import build_rerun
from tests.sim.world import NAMESPACE, five_epochs, prints, template


def read_container(world, job):
    pod = world.store.get(JOB, NAMESPACE, job)["spec"]["template"]["spec"]
    container = pod["containers"][0]
    env = {e["name"]: e["value"] for e in container["env"] if not e["name"].startswith("SWEEPLET")}
    return container["image"], container["resources"], env


@pytest.mark.slow
def test_the_runs_get_what_a_retry_gave_the_trial_except_its_seed(world):
    world.train_with(prints("", exit_code=1))
    world.apply(template=template(env=[{"name": "MODE", "value": "old"}]), timeouts={"run": "5s"})
    world.finish()
    world.train_with(five_epochs)
    changes = {"memory": "2Gi", "cpu": "2", "image": "fixed:1", "timeout": "1h", "seed": "7"}
    changes |= {"env.MODE": "new", "env.TEXT": "${params.y} $${trial.x} $(MODE) $$ ${trial."}
    world.annotate(1, retry=json.dumps(changes))
    assert world.finish().trials.succeeded == 1
    (trial,), body = world.trials(), world.store.get(EXPERIMENT, NAMESPACE, "exp")
    world.apply("again", **build_rerun(Experiment.from_api(body), trial, 2)["spec"])
    assert world.finish("again", within=200).trials.succeeded == 2
    assert read_container(world, "again-1-1") == read_container(
        world, trial.status.attempts[-1].job
    )
    assert len({7, *(each.status.attempts[-1].seed for each in world.trials("again"))}) == 3
