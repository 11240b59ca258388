"""A trial that falls silent and speaks again, with each write of its warning going wrong."""

import pytest

from tests.sim.world import World, grid


async def train(process):
    await process.work(1 if process.params["x"] == 1 else 340)
    process.print("loss=1")
    await process.work(15)


def is_silent(status):
    return any(each.reason == "Silent" for each in status.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("mishap", ["crash before", "crash after", "reply lost"])
def test_each_write_in_turn(mishap):
    for index in range(4):  # The Trial and the Experiment, each with its Event.
        with World(train) as world:
            world.apply(**grid(2))
            world.run(200)
            api = world.operator.api
            api.mishaps = {len(api.writes) + index: mishap}
            world.run(145)
            is_told = list(map(is_silent, [world.trial(2), world.status()]))
            # An operator that died before it stored the warning counts the silence anew.
            assert is_told == [(index, mishap) != (0, "crash before")] * 2
            assert not any(map(is_silent, [world.finish(), world.trial(2)]))
            assert world.values() == [1, 1]
