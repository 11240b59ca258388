"""The operator seldom looks for cycles, so what it is done with must not be part of one."""

import gc

import pytest

from sweeplet.kube.api import EXPERIMENT
from tests.sim.world import grid, template


def operators_objects():
    """The runner's belong to the simulated pods."""
    modules = (str(type(each).__module__) for each in gc.get_objects())
    return sum(
        m.startswith("sweeplet.") and not m.startswith(("sweeplet.runner", "sweeplet.protocol"))
        for m in modules
    )


@pytest.mark.slow
@pytest.mark.parametrize("way", [{}, {"workers": {}}, {"podsPerTrial": 2}], ids=str)
def test_a_deleted_experiment_is_freed_at_once(world, way):
    async def train(process):
        await process.work(1)
        process.print("loss=1")
        return process.params["x"] % 2

    world.train_with(train)
    counts = []
    gc.disable()
    try:
        for _ in range(3):
            world.apply(**grid(4), parallelism=4, template=template(command=["train"]), **way)
            world.finish()
            world.delete(EXPERIMENT, "exp")
            world.run(30)
            counts.append(operators_objects())
    finally:
        gc.enable()
    assert counts[2] <= counts[1]
