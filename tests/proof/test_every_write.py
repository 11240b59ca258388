"""One story that takes every kind of write, with each single write going wrong in each way."""

import pytest

from sweeplet.kube.api import EXPERIMENT
from tests.proof.schedules import Setup, results
from tests.sim.world import World

SETUP = Setup(checkpoints=True)


def story(mishaps):
    """An eviction, a failure and its retries, a stop and a suspension."""
    with World() as world:
        world.operator.api.mishaps = dict(mishaps)
        SETUP.start(world)
        world.edit(keepJobs=1)
        world.cluster.evict(world.await_running(1))
        world.await_running(3)
        world.edit(suspend=True)
        world.until(lambda: world.status().phase == "Suspended")
        world.annotate(3, stop="true")
        world.until(lambda: world.trial(3).last_request)
        world.edit(suspend=False)
        world.finish()
        world.annotate(2, retry="memory=1Gi")
        world.annotate(3, retry="true")
        world.finish()
        world.run(5)
        world.invariants.usage.check_end(world.store.list(EXPERIMENT)[0], was_watching=not mishaps)
        failing = world.trial(2)
        return (results(world), failing.counters.failures), len(world.operator.api.writes)


@pytest.mark.slow
def test_each_write_in_turn(spoil):
    expected, writes = story({})
    assert writes > 80
    assert expected[1] == 4, "the requested retry acts once, and has one automatic retry"
    for mishap in spoil(range(writes)):
        assert story(mishap)[0] == expected, mishap
