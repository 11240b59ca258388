"""A version check, with each write that creates a repeat or stores a verdict going wrong."""

import pytest

from tests.behaviour.versions import deploy, marks, start, verdicts
from tests.sim.connection import MISHAPS
from tests.sim.world import World


def story(mishaps):
    with World() as world:
        start(world, size=1, parallelism=2)
        before = len(world.operator.api.writes)
        world.operator.api.mishaps = {before + index: each for index, each in mishaps.items()}
        outcome = deploy(world, "10").best.trial, world.values(), marks(world), verdicts(world)
        return outcome, world.operator.api.writes[before:]


@pytest.mark.slow
def test_each_write_in_turn():
    expected, writes = story({})
    assert expected[:3] == ("exp-100001", [1, 11, 11, 11], ["Outdated", None, None, None])
    chosen = [
        i
        for i, (verb, kind, name) in enumerate(writes)
        if name in ("exp", "exp-1") or (verb, kind) == ("create", "Trial")
    ]
    for index in chosen:
        mishap = MISHAPS[index % len(MISHAPS)]
        assert story({index: mishap})[0] == expected, f"write {index}, {mishap}"
