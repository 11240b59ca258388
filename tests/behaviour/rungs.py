"""A search with rungs, for the tests of schedulers."""

from tests.sim.world import grid

CLAIM = {"checkpoints": {"claimName": "store"}}


async def to_fidelity(process):
    """The loss is x plus a term that falls with each epoch."""
    for epoch in range(process.files.get("epoch", 0) + 1, process.fidelity + 1):
        await process.work(3)
        process.print(f"epoch={epoch} loss={process.params['x'] + 9 / epoch}")
        process.files["epoch"] = epoch


def apply(world, scheduler="ASHA", *, size=9, eta=None, low=1, high=9, **spec):
    chosen = {"name": scheduler} | ({"eta": eta} if eta else {})
    world.apply(
        parameters=grid(size)["parameters"],
        search={"sampler": {"name": "Grid"}, "scheduler": chosen},
        fidelity={"name": "epoch", "min": low, "max": high},
        **spec,
    )


def epochs_trained(world):
    return sum(len(process.lines) for process in world.cluster.processes)


def summary(world):
    return [(t.status.phase, t.status.fidelity) for t in world.trials()]
