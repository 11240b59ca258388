"""A version check, with each write that creates a repeat or stores a verdict going wrong."""

import pytest

from tests.behaviour.versions import built, deploy, marks, push, start, verdicts
from tests.sim.world import World


def edit(world):
    start(world, size=1, parallelism=2)
    yield
    yield deploy(world, "10").best.trial, world.values(), marks(world), verdicts(world)


def push_again(world):
    """The check comes to a node that still holds the old image."""
    start(world, size=2, trainer=built, budget={"trials": 1})
    yield
    push(world, "10", stale=["node1"])
    world.edit(budget={"trials": 2})
    yield world.finish().best.value, marks(world)[:2], [v[2] for v in verdicts(world)]


def story(change, mishaps):
    with World() as world:
        steps = change(world)
        next(steps)
        before = len(world.operator.api.writes)
        world.operator.api.mishaps = {before + index: each for index, each in mishaps.items()}
        return next(steps), world.operator.api.writes[before:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (edit, ("exp-100001", [1, 11, 11, 11], ["Outdated", None, None, None])),
        (push_again, (11, ["Outdated", None], [2, None])),
    ],
)
def test_each_write_in_turn(change, outcome, spoil):
    expected, writes = story(change, {})
    assert expected[:3] == outcome
    chosen = [
        i
        for i, (verb, kind, name) in enumerate(writes)
        if name in ("exp", "exp-1", "exp-2") or (verb, kind) == ("create", "Trial")
    ]
    for mishap in spoil(chosen):
        assert story(change, mishap)[0] == expected, mishap
