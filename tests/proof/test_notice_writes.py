"""A notice and its second try, with each single write going wrong in each way."""

import pytest

from tests.sim.connection import MISHAPS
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
@pytest.mark.parametrize("mishap", MISHAPS)
def test_each_write_in_turn(mishap):
    expected, writes = story({})
    assert expected == (["Ended"], 2, None, ["exp-1-1"])
    for index in range(writes):
        assert story({index: mishap})[0] == expected, f"write {index}"
