"""A restore, with each of the operator's writes going wrong in each way."""

import pytest

from sweeplet.kube.api import EXPERIMENT
from tests.proof.schedules import Setup, results, without_faults
from tests.sim import backup
from tests.sim.world import World

SETUP = Setup("ASHA", parallelism=1, checkpoints=True)


def story(calls, mishaps):
    """Returns how many writes it took for the search to go on."""
    with World() as world:
        SETUP.start(world)
        world.until(lambda: world.pod(3))
        api, saved = world.operator.api, backup.back_up(world)
        before, folder = len(api.writes), world.trial(3).checkpoint.path.partition("/")[0]
        api.mishaps = {before + index: mishap for index, mishap in mishaps.items()}
        if calls:
            backup.lose_the_namespace(world)
            backup.replay(world, calls(world, saved))
        else:
            world.store.create(EXPERIMENT, backup.delete_keeping_trials(world))
        world.until(lambda: world.status().reason == "Running")
        writes, spent = len(api.writes) - before, world.finish().fidelity.spent
        assert results(world) == without_faults(SETUP), mishaps
        assert spent == sum(trial.status.spent_fidelity for trial in world.trials()), mishaps
        kept = filter(None, (trial.status.checkpoint for trial in world.trials()))
        assert all(checkpoint.path.startswith(folder) for checkpoint in kept), mishaps
        return writes


@pytest.mark.slow
@pytest.mark.parametrize("calls", [backup.velero, backup.sweeplet_restore, None])
def test_each_write_of_a_restore_in_turn(calls, spoil):
    writes = story(calls, {})
    assert writes > 5
    for mishap in spoil(range(writes)):
        story(calls, mishap)
