"""A search whose best result is luck, for the tests of `search.confirm`."""

from random import Random

from tests.sim.world import grid

TWO = {"top": 2, "seeds": 2}


def is_fresh(process):
    return int(process.trial.rpartition("-")[2]) > 100_000


async def lucky(process):
    """The true loss is x. In the search, 2 comes out 1.5 too good."""
    x, seed = process.params["x"], process.env["SWEEPLET_SEED"]
    loss = x + Random(f"{x} {seed}").gauss(0, 0.01) - 1.5 * (x == 2 and not is_fresh(process))
    for epoch in range(process.files.get("epoch", 0) + 1, (process.fidelity or 1) + 1):
        await process.work(1)
        process.print(f"epoch={epoch} loss={loss} size={x * is_fresh(process)}")
        process.files["epoch"] = epoch


def start(world, trainer=lucky, *, size=3, confirm=TWO, search=None, **spec):
    world.train_with(trainer)
    search = {"sampler": {"name": "Grid"}, "seed": 1, "confirm": confirm} | (search or {})
    world.apply(**grid(size) | {"search": {k: v for k, v in search.items() if v}} | spec)


def repeats(world):
    return [trial for trial in world.trials() if trial.spec.repeat_of]
