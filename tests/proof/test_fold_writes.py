"""ASHA over folds, with each single write going wrong in each way."""

import pytest

from tests.sim.world import World, grid, prints


def story(mishaps):
    with World(prints("loss=1")) as world:
        world.operator.api.mishaps = mishaps
        search = {"sampler": {"name": "Grid"}, "scheduler": {"name": "ASHA"}, "repeats": 2}
        world.apply(**grid(3) | {"search": search}, budget={"trials": 3})
        best = world.finish().best
        made = [(t.spec.parameters["x"], t.spec.first_trial) for t in world.trials()]
        return (best.trial, best.repeats, made), len(world.operator.api.writes)


@pytest.mark.slow
def test_each_write_in_turn(spoil):
    expected, writes = story({})
    assert expected == ("exp-1", 2, [(1, None), (2, None), (1, 1)])
    for mishap in spoil(range(writes // 2, writes)):  # Until then it is a search like any other.
        assert story(mishap)[0] == expected, mishap
