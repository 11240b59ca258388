"""A search on workers, with each single write going wrong."""

import pytest

from tests.behaviour.workers import apply, brief, count_costs, endless, list_queued
from tests.sim.process import OutOfMemory
from tests.sim.world import World


def story(mishaps):
    """A worker is evicted with a queue behind its attempt. The next has one stopped, and leaves."""
    queued = []

    async def train(process):
        process.sigterm_exit_code = 0
        if (process.trial, process.attempt) == ("exp-2", 1):
            queued.extend(list_queued(world))
            world.cluster.evict(process.parent.life)
        elif process.trial == "exp-4":
            world.annotate(4, stop="true")
        else:
            return await brief(process)
        return await endless(process)

    with World(train) as world:
        world.operator.api.mishaps = dict(mishaps)
        apply(world, 4, keepJobs=1)
        world.finish()
        assert (world.values(), count_costs(world)[0]) == ([1, 2, 3, None], 0), mishaps
        runs = [process.trial for process in world.cluster.processes]
        assert runs.count("exp-1") == runs.count("exp-3") == 1, mishaps
        return queued, len(world.operator.api.writes)


def story_of_lanes(mishaps):
    """Two attempts run out of memory together, and each then runs alone."""

    async def train(process):
        if process.parent and process.trial == "exp-1":
            await process.work(2)
            raise OutOfMemory
        await process.work(4 if process.parent else 0)
        return await brief(process)

    with World(train) as world:
        world.operator.api.mishaps = dict(mishaps)
        apply(world, 2, parallelism=2, workers={"concurrency": 2})
        world.finish()
        assert (world.values(), count_costs(world)[0]) == ([1, 2], 0), mishaps
        return world.trials()[1].status.attempts[0].doubt, len(world.operator.api.writes)


@pytest.mark.slow
@pytest.mark.parametrize("story", [story, story_of_lanes])
def test_each_write_in_turn(story, spoil):
    has_happened, writes = story({})
    assert has_happened
    for mishap in spoil(range(writes)):
        story(mishap)
