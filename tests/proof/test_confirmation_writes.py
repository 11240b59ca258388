"""A confirmation under `keep`, with each of its own writes going wrong in each way."""

import pytest

from tests.behaviour.cleanups import folders, keep, settle
from tests.behaviour.confirmations import repeats, start
from tests.sim.world import World


def story(mishaps):
    with World() as world:
        start(world, size=2, confirm=None, **keep(1))
        settle(world)
        before = len(world.operator.api.writes)
        world.operator.api.mishaps = {before + index: each for index, each in mishaps.items()}
        world.edit(search={"confirm": {"top": 1, "seeds": 2}})
        best = settle(world).best
        made = [(trial.spec.repeat_of, trial.spec.seed) for trial in repeats(world)]
        outcome = best.trial, best.value, best.repeats, made, folders(world)
        return outcome, world.operator.api.writes[before:]


@pytest.mark.slow
def test_each_write_in_turn(spoil):
    expected, writes = story({})
    assert (expected[0], expected[2], len(expected[3])) == ("exp-2", 2, 2)
    own = [i for i, (verb, kind, _) in enumerate(writes) if (verb, kind) == ("create", "Trial")]
    stored = [i for i, (_, kind, _) in enumerate(writes) if kind == "Experiment"]
    assert len(own) == 2
    # The choice of contenders, the repeats with their numbers, and the verdict.
    for mishap in spoil(sorted({*own, *stored[:3], *stored[-1:]})):
        assert story(mishap)[0] == expected, mishap
