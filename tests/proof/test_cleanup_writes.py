"""Clean-up and the promotion of a cleaned trial, with each single write going wrong in each way."""

import pytest

from tests.behaviour.cleanups import folders, keep, settle
from tests.behaviour.rungs import apply, epochs_trained, to_fidelity
from tests.sim.world import World


def story(mishaps):
    with World(to_fidelity) as world:
        apply(world, eta=2, high=2, budget={"trials": 3}, checkpoints={"claimName": "store"})
        world.finish()
        before = len(world.operator.api.writes)
        world.operator.api.mishaps = {before + index: each for index, each in mishaps.items()}
        world.edit(**keep(1))
        world.until(lambda: world.trial(2).files_deleted_at)
        world.edit(budget={"trials": 4})
        status = settle(world)
        world.run(200)
        assert not any(trial.status.files_to_delete for trial in world.trials())
        outcome = folders(world), world.values(), status.fidelity.spent, epochs_trained(world)
        return outcome, len(world.operator.api.writes) - before


@pytest.mark.slow
def test_each_write_in_turn(spoil):
    expected, writes = story({})
    assert expected == (["1-1"], [5.5, 6.5, 12, 13], 7, 7)
    for mishap in spoil(range(writes)):
        assert story(mishap)[0] == expected, mishap
