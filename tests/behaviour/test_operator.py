"""The operator's own troubles: leadership, outages and deaf watches."""

import asyncio

import pytest

from sweeplet.controller.leader_election import LeaderElection
from sweeplet.kube.api import EXPERIMENT, JOB, LEASE, POD, TRIAL, Forbidden
from tests.sim.world import grid


@pytest.fixture
def pair(world):
    world.operator.stop()
    leader, standby = (world.add_operator(identity=name) for name in "ab")
    leader.start()
    world.run(1)
    standby.start()
    world.apply(**grid(20))
    world.run(40)
    assert standby.api.writes == []
    return leader, standby


@pytest.mark.slow
def test_a_standby_takes_over_within_20_seconds_of_a_kill(world, pair):
    leader, standby = pair
    leader.kill()
    assert 10 < world.until(lambda: standby.controller) < 20
    assert world.finish().trials.succeeded == 20


def test_a_standby_takes_over_at_once_after_a_clean_stop(world, pair):
    leader, standby = pair
    leader.stop()
    assert world.until(lambda: standby.controller) < 1.5


@pytest.mark.slow
def test_a_leader_that_is_cut_off_steps_down_before_another_leads(world, pair):
    leader, standby = pair
    leader.api.cut_off = True
    world.until(lambda: standby.controller)
    assert leader.controller is None
    leader.api.cut_off = False
    standby.stop()
    assert world.finish().trials.succeeded == 20


@pytest.mark.slow
def test_an_outage_of_the_api_server_costs_no_attempt(world):
    world.apply(**grid(4), parallelism=2)
    world.await_running(2)
    world.operator.api.cut_off = True
    world.run(900)
    world.operator.api.cut_off = False
    for watch in world.operator.watches.values():
        watch.relist()
    world.finish(within=60)
    assert (world.values(), len(world.cluster.processes)) == ([1, 2, 3, 4], 4)


def test_a_deletion_that_the_watch_missed_is_found(world):
    world.apply()
    pod = world.await_running()
    for watch in world.operator.watches.values():
        watch.broken = True
    pod.delete(force=True)
    world.run(5)
    for watch in world.operator.watches.values():
        watch.relist()
    world.finish(within=90)
    assert world.values() == [1]


@pytest.mark.parametrize("kind", [TRIAL, POD])
def test_a_dead_watch_makes_the_operator_unhealthy(world, kind):
    world.operator.watches[kind].broken = True
    world.apply()
    world.run(400)
    assert f"the watch on {kind.plural}" in world.operator.find_health_error()


def test_a_stuck_pass_makes_the_operator_unhealthy(world, monkeypatch):
    async def never(*_, **__):
        await world.loop.create_future()

    monkeypatch.setattr(world.operator.api, "replace", never)
    world.apply()
    world.run(700)
    assert "is stuck" in world.operator.find_health_error()


@pytest.mark.parametrize(
    ("verb", "kind"),
    [("read", EXPERIMENT), ("read", TRIAL), ("replace", EXPERIMENT), ("replace", TRIAL)],
)
def test_an_operator_is_unhealthy_for_as_long_as_it_gets_nothing_done(world, verb, kind):
    world.operator.api.fail(verb, kind, Forbidden("no"), seconds=150)
    world.apply()
    world.run(100)
    assert world.operator.find_health_error() is None
    world.run(45)
    assert world.operator.find_health_error()
    world.finish()
    assert world.operator.find_health_error() is None


def test_one_failing_experiment_among_others_leaves_the_operator_healthy(world):
    def refuse(verb, kind, name):
        if name == "refused":
            raise Forbidden("no")

    world.operator.api.refuse = refuse
    world.apply("refused")
    world.apply(suspend=True)
    world.run(300)
    assert world.operator.find_health_error() is None


def test_a_full_quota_leaves_the_operator_healthy(world):
    world.cluster.count_quotas[JOB] = 0
    world.apply()
    world.run(300)
    assert world.operator.find_health_error() is None


def campaign(world):
    """Start an election with no work, and return a function that asks for its health."""
    lease = LeaderElection(
        world.operator.api, namespace="ops", name="lease", identity="a", now=world.loop.now
    )
    task = world.loop.create_task(lease.lead(asyncio.Event().wait))

    async def ask():
        assert not task.done()
        return lease.find_health_error()

    return lambda: world.loop.run_until_complete(ask())


def test_an_operator_that_cannot_claim_the_lease_is_unhealthy(world):
    world.operator.api.fail("read", LEASE, Forbidden("no leases for you"), seconds=10)
    find_error = campaign(world)
    world.run(5)
    assert "no leases for you" in find_error()
    world.run(10)
    assert find_error() is None


def test_an_operator_that_keeps_losing_the_lease_is_unhealthy(world):
    find_error, errors = campaign(world), []
    world.run(1)
    for _ in range(3):
        world.operator.api.fail("replace", LEASE, Forbidden("no"), seconds=14)
        world.run(20)
        errors.append(find_error())
    assert errors == [None, None, "lost the Lease 3 times in 5 minutes"]
    world.run(60)
    assert find_error() is None


def test_an_idle_operator_is_healthy(world):
    world.apply(**grid(3))
    world.finish()
    world.run(7200)
    assert world.operator.find_health_error() is None
