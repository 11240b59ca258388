"""The ways in which tests lose a search and bring it back."""

import pytest

from sweeplet.kube.api import EXPERIMENT
from tests.proof.schedules import Setup
from tests.sim import backup as b

ASHA = Setup("ASHA", parallelism=1, checkpoints=True)


def lose(world):
    backup = b.back_up(world)
    b.lose_the_namespace(world)
    world.run(5)
    return backup


def orphan_and_apply(world, **changes):
    manifest = b.delete_keeping_trials(world)
    world.run(1)
    world.store.create(EXPERIMENT, manifest | {"spec": manifest["spec"] | changes})


def by_velero(world):
    b.replay(world, b.velero(world, lose(world)))


def by_sweeplet(world):
    b.replay(world, b.sweeplet_restore(world, lose(world)))


WAYS = pytest.mark.parametrize("restore", [by_velero, by_sweeplet, orphan_and_apply])


def annotate(world, annotations):
    body = world.store.get(EXPERIMENT, "ml", "exp")
    world.store.change(EXPERIMENT, body, {"metadata": {"annotations": annotations}})


def go_on(world):
    annotate(world, {"sweeplet.dev/restore-done": "true"})
