"""Deleting Trials in mid-search costs no fidelity, under any scheduler."""

import pytest

from sweeplet.kube.api import TRIAL
from tests.behaviour.rungs import CLAIM, apply, epochs_trained
from tests.sim.world import World

BUDGET, TOP = 70, 9
SCHEDULERS = ["ASHA", "Hyperband", "ASHAStopping", "MedianStopping"]


async def train(process):
    for epoch in range(process.files.get("epoch", 0) + 1, process.fidelity + 1):
        await process.work(12)
        process.print(f"epoch={epoch} loss={process.params['x'] * 37 % 101 + 9 / epoch}")
        process.files["epoch"] = epoch


def tidy(world, *phases):
    for trial in world.trials():
        if trial.status.phase in phases:
            world.delete(TRIAL, trial.metadata.name)


def all_at_once(world):
    world.until(lambda: epochs_trained(world) >= BUDGET * 0.6)
    tidy(world, "Pruned", "Succeeded", "Paused")


def while_the_operator_is_down(world):
    world.until(lambda: epochs_trained(world) >= BUDGET * 0.6)
    world.operator.stop()
    tidy(world, "Pruned", "Succeeded", "Paused")
    world.operator.start()


def just_as_another_ends(world):
    """The operator then sees a deletion and a refund in the same pass."""
    ended = []

    def delete_the_one_before(kind, old, new, deleted):
        name, phase = new["metadata"]["name"], new.get("status", {}).get("phase")
        if kind == TRIAL and phase in ("Pruned", "Succeeded") and name not in ended:
            ended.append(name)
            if len(ended) > 3:
                world.loop.call_soon(world.delete, TRIAL, ended[-4])

    world.operator.watches[TRIAL].lag = 0
    world.store.watchers.append(delete_the_one_before)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("delete", [all_at_once, while_the_operator_is_down, just_as_another_ends])
def test_only_what_was_trained_is_charged(scheduler, delete):
    with World(train) as world:
        apply(world, scheduler, size=999, budget={"fidelity": BUDGET}, parallelism=3, **CLAIM)
        delete(world)
        status = world.finish()
        assert status.trials.deleted
        assert BUDGET - TOP < status.fidelity.spent == epochs_trained(world) <= BUDGET
        assert status.best.fidelity == TOP
