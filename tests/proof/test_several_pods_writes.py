"""A trial of several pods, with a crash of the operator after each single write."""

import pytest

from tests.behaviour.several_pods import KEY_ERROR, apply, crash, in_step, list_running
from tests.sim.world import World


def story(mishaps):
    """It is partly placed, then evicted, and then one rank crashes while the other hangs."""
    struck = []

    async def train(process):
        process.sigterm_exit_code = 0
        if process.rank == 0:
            return await in_step(process)
        if struck:
            return await crash(process)
        struck.append(process)
        world.loop.call_later(1, world.cluster.evict, list_running(world)[1])
        return await in_step(process)

    with World() as world:
        world.operator.api.mishaps = dict(mishaps)
        world.cluster.network.resets_connections = False
        world.cluster.node_for = hold_back_second_pod(world.cluster.node_for)
        apply(world, 2, trainer=train)
        world.finish()
        trial = world.trial()
        first, second, last = world.outcomes()
        assert (first, second in ("Preempted", "Lost"), last) == ("Requeued", True, "Error"), (
            mishaps
        )
        assert (trial.attempts[-1].rank, trial.counters.failures) == (1, 1), mishaps
        assert KEY_ERROR in trial.failure.message, mishaps
        return len(world.operator.api.writes)


def hold_back_second_pod(node_for):
    return lambda pod: None if pod["spec"]["hostname"] == "exp-1-1-1" else node_for(pod)


@pytest.mark.slow
def test_each_write_in_turn(spoil):
    for mishap in spoil(range(story({}))):
        story(mishap)
