"""A search on workers, with each single write going wrong in each way."""

import pytest

from tests.behaviour.workers import all_brief_but, apply, count_costs, endless, list_queued
from tests.sim.connection import MISHAPS
from tests.sim.world import World


def story(mishaps):
    """A worker is evicted with a queue behind its attempt. The next has one stopped, and leaves."""

    async def train(process):
        is_stopped = process.params["x"] == 4
        return await (endless if is_stopped else all_brief_but(2, endless))(process)

    with World(train) as world:
        world.operator.api.mishaps = dict(mishaps)
        apply(world, 4, keepJobs=1)
        pod = world.await_running(2)
        pod.process.child.sigterm_exit_code = 0
        had_a_queue = bool(list_queued(world))
        world.cluster.evict(pod)
        world.await_running(4)
        world.annotate(4, stop="true")
        world.finish()
        assert (world.values(), count_costs(world)[0]) == ([1, 2, 3, None], 0)
        assert [process.trial for process in world.cluster.processes].count("exp-1") == 1
        return had_a_queue, len(world.operator.api.writes)


@pytest.mark.slow
@pytest.mark.parametrize("mishap", MISHAPS)
def test_each_write_in_turn(mishap):
    had_a_queue, writes = story({})
    assert had_a_queue
    for index in range(writes):
        story({index: mishap})
