"""A population, for the tests of PBT."""

import pytest

from tests.sim.world import template

X = {"name": "x", "type": "Float", "min": 1, "max": 4}


async def train(process):
    """The loss is the sum of the x of every epoch, so it proves whose checkpoint was used."""
    files = process.files
    for epoch in range(files.get("epoch", 0) + 1, process.fidelity + 1):
        await process.work(2)
        files |= {"epoch": epoch, "loss": files.get("loss", 0) + process.params["x"]}
        process.print(f"epoch={epoch} loss={files['loss']}")


def apply(world, trainer=train, *, population=4, **spec):
    world.train_with(trainer)
    scheduler = {"name": "PBT", "population": population, "interval": 2}
    defaults = {
        "parameters": [X],
        "search": {"scheduler": scheduler, "sampler": {"name": "Random"}, "seed": 1},
        "fidelity": {"name": "epoch", "max": 6},
        "checkpoints": {"claimName": "store"},
        "budget": {},
        "parallelism": 3,
        "template": template(command=["train", "${params}"]),
    }
    world.apply(**defaults | spec)


def assert_each_went_on_from_its_parent(world):
    trials = {trial.spec.number: trial for trial in world.trials()}
    for trial in trials.values():
        parent = trial.spec.parent
        if trial.status.phase == "Succeeded" and (parent is None or parent.number in trials):
            before = trials[parent.number].status.value if parent else 0
            assert trial.status.value == pytest.approx(before + 2 * trial.spec.parameters["x"])
