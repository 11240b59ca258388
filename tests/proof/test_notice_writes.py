"""A notice and its second try, with each single write going wrong in each way."""

import pytest

from tests.sim.world import World, prints


def story(mishaps):
    with World(prints("loss=1")) as world:
        webhook = world.cluster.webhook
        webhook.refusal = "the webhook answered 503"
        world.apply(notify={"secretName": "slack"})
        world.until(lambda: world.pod())
        before = len(world.operator.api.writes)
        world.operator.api.mishaps = {before + index: each for index, each in mishaps.items()}
        world.until(lambda: (notices := world.status().notices) and notices.failure)
        webhook.refusal = None
        world.run(30)
        outcome = webhook.events, webhook.tries, world.status().notices.failure, world.jobs()
        return outcome, len(world.operator.api.writes) - before


@pytest.mark.slow
def test_each_write_in_turn(spoil):
    expected, writes = story({})
    assert expected == (["Ended"], 2, None, ["exp-1-1"])
    for mishap in spoil(range(writes)):
        assert story(mishap)[0] == expected, mishap
