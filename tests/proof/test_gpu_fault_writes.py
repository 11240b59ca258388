"""A node with a bad GPU, with each single write going wrong in each way."""

import pytest

from tests.sim.world import World, grid, prints, template, traceback

ECC = traceback("RuntimeError: CUDA error: uncorrectable ECC error encountered")


def story(mishaps):
    with World() as world:
        bad, _ = world.cluster.nodes
        world.train_with(
            lambda p: (prints(ECC, exit_code=1) if p.node == bad else prints("loss=1"))(p)
        )
        world.operator.api.mishaps = mishaps
        world.apply(**grid(2), template=template(resources={"limits": {"nvidia.com/gpu": 1}}))
        faulty = [node.name == bad for node in world.finish().faulty_nodes]
        return (faulty, world.outcomes(1), world.outcomes(2)), len(world.operator.api.writes)


@pytest.mark.slow
def test_each_write_in_turn(spoil):
    expected, writes = story({})
    assert expected == ([True], ["NodeFault", "Completed"], ["Completed"])
    for mishap in spoil(range(writes // 4, writes * 2 // 3)):  # From the fault to the next trial.
        assert story(mishap)[0] == expected, mishap
