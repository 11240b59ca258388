"""Seeded mixtures of new versions, withdrawals and edits, on a script whose answer is known."""

from random import Random

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.kube.api import EXPERIMENT
from sweeplet.results.ranking import rank_trials
from tests.behaviour.cleanups import keep, settle
from tests.behaviour.confirmations import TWO
from tests.behaviour.restores import by_sweeplet
from tests.sim.world import grid, template

SEARCHES = [
    {},
    {"repeats": 2},
    {"repeats": 2, "scheduler": {"name": "ASHA", "eta": 2}},
    {"scheduler": {"name": "ASHA"}},
    {"scheduler": {"name": "MedianStopping"}},
]


async def train(process):
    """The loss is x plus the shift of the image that began the training, and a little noise."""
    x, seed = process.params["x"], process.env["SWEEPLET_SEED"]
    shift = process.files.get("shift", float(process.container["image"].removeprefix("train:")))
    for epoch in range(process.files.get("epoch", 0) + 1, (process.fidelity or 1) + 1):
        await process.work(2)
        process.print(f"epoch={epoch} loss={x + shift + Random(f'{x} {seed}').random() / 100}")
        process.files |= {"epoch": epoch, "shift": shift}


def change_at_random(world, rng):
    """Do five things to the search, and return the shift that it is left with."""
    shift = 0
    for step in range(5):
        world.run(rng.choice([5, 15, 150]))
        match rng.choice(["deploy", "deploy", "deploy", "invalidate", "extend", "restore"]):
            case "deploy":
                shift = rng.choice([-100, 0, 100])
                world.edit(template=template(image=f"train:{shift}", command=["t"]))
            case "invalidate":
                world.annotate(rng.choice(world.trials()).spec.number, invalidate="true")
            case "extend":
                world.edit(budget={"trials": 6 + 2 * step})
            case _:
                by_sweeplet(world)
    world.run(5)
    return shift


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3])
def test_the_search_comes_to_rest_on_results_of_its_present_version(world, seed):
    rng, search = Random(seed), SEARCHES[seed % len(SEARCHES)]
    has_rungs = "scheduler" in search and "repeats" not in search
    world.train_with(train)
    world.apply(
        parameters=grid(4)["parameters"],
        search={"sampler": {"name": "Grid"}, "seed": seed, "confirm": TWO} | search,
        fidelity={"name": "epoch", "min": 1, "max": 3} if has_rungs else None,
        budget={"trials": 4},
        parallelism=rng.randint(1, 3),
        template=template(image="train:0", command=["t"]),
        **keep(1),
    )
    shift = change_at_random(world, rng)
    settle(world)
    writes = len(world.operator.api.writes)
    best = settle(world).best
    assert len(world.operator.api.writes) == writes
    experiment = Experiment.from_api(world.store.get(EXPERIMENT, "ml", "exp"))
    ranked = rank_trials(experiment, world.trials())
    assert (f"exp-{ranked[0].number}", ranked[0].losses[0]) == (best.trial, best.value)
    assert all(shift < each.losses[0] < shift + 5 for each in ranked)
    assert best.value == pytest.approx(shift + best.parameters["x"], abs=0.01)
    assert not world.trial(ranked[0].number).withdrawn
