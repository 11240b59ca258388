"""With no gang scheduler, trials that each have room for only some pods still finish."""

import pytest

from sweeplet.kube.api import POD
from tests.behaviour.several_pods import apply, await_ranks, limit_room, list_running
from tests.sim.world import grid


def limit_quota(world, pods):
    world.cluster.pod_quota = pods


def limit_count(world, pods):
    world.cluster.count_quotas[POD] = pods


LIMITS = pytest.mark.parametrize("limit", [limit_room, limit_quota])


def list_outcomes(world, names):
    trials = [trial.status for name in names for trial in world.trials(name)]
    assert {(t.phase, t.counters.failures, t.counters.disruptions) for t in trials} == {
        ("Succeeded", 0, 0)
    }
    return [attempt.outcome for trial in trials for attempt in trial.attempts]


@pytest.mark.slow
@pytest.mark.parametrize("limit", [limit_room, limit_quota, limit_count])
@pytest.mark.parametrize("room", [3, 2])
def test_two_trials_of_two_pods_finish(world, limit, room):
    apply(world, 2, **grid(2), parallelism=2)
    limit(world, room)
    world.finish(within=300)
    assert ("Requeued" in list_outcomes(world, ["exp"])) or room == 3


@pytest.mark.slow
@LIMITS
@pytest.mark.parametrize(
    ("experiments", "pods", "room"),
    [(2, 2, 3), (3, 2, 3), pytest.param(3, 3, 3, marks=pytest.mark.slow)],
)
def test_experiments_that_block_one_another_finish(world, limit, experiments, pods, room):
    names = [f"exp{number}" for number in range(experiments)]
    for name in names:
        apply(world, pods, name=name)
    limit(world, room)
    world.run(20)
    if experiments == room:
        holders = [pod.process.trial for pod in world.cluster.pods.values() if pod.is_running]
        assert sorted(holders) == [f"{name}-1" for name in names]
    world.until(lambda: all(map(world.is_finished, names)), within=900)
    assert list_outcomes(world, names).count("Completed") == experiments


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "why"), [(limit_room, "nodes are available"), (limit_quota, "exceeded quota")]
)
def test_a_partly_placed_trial_says_so_and_lets_go(world, limit, why):
    apply(world, **grid(5))
    limit(world, 2)
    world.run(25)
    trial = world.trial()
    assert (trial.phase, len(list_running(world))) == ("Pending", 2)
    assert trial.message.startswith("Only 2 of its 3 pods found room")
    assert why in trial.message
    assert world.until(lambda: not list_running(world)) < 45
    world.run(3)
    assert "Only 2 of its 3 pods" in world.trial().message
    world.run(600)
    assert len(world.trials()) == 1
    limit(world, 3)
    world.finish()
    assert set(list_outcomes(world, ["exp"])) == {"Requeued", "Completed"}


@pytest.mark.slow
def test_tries_for_room_do_not_push_an_attempt_that_ran_out_of_the_record(world):
    apply(world, 2)
    world.cluster.evict(await_ranks(world, 2)[1])
    limit_room(world, 1)
    world.until(lambda: world.trial().counters.attempts == 12, within=10_000)
    assert [each.number for each in world.trial().attempts] == [1, *range(4, 13)]


def test_a_trial_with_no_room_at_all_keeps_its_place(world):
    apply(world)
    limit_room(world, 0)
    world.run(900)
    assert world.outcomes() == [None]


def test_a_node_that_is_slow_to_come_is_waited_for_in_the_end(world):
    """An autoscaler gives up a node that no pod waits for any more."""

    def has_waited_for_four_minutes():
        pods = [pod.name for pod in world.cluster.pods.values() if pod.node is None]
        return any(world.loop.time() - since.setdefault(p, world.loop.time()) > 240 for p in pods)

    since = {}
    apply(world, 2)
    limit_room(world, 1)
    world.until(has_waited_for_four_minutes, within=1500)


def test_ranks_that_give_up_waiting_for_an_unplaced_one_have_not_failed(world):
    world.cluster.network.join_seconds = 5
    apply(world)
    limit_room(world, 2)
    world.until(lambda: world.trial() and world.outcomes()[:1] == ["Requeued"])
    limit_room(world, 3)
    world.finish()
    assert list_outcomes(world, ["exp"]) == ["Requeued", "Completed"]


@pytest.mark.slow
@LIMITS
@pytest.mark.parametrize("seconds", [70, 200])
def test_the_schedule_timeout_spans_the_tries(world, limit, seconds):
    apply(world, timeouts={"schedule": f"{seconds}s"})
    limit(world, 2)
    assert seconds <= world.until(world.is_finished) < seconds + 150
    *tries, last = world.outcomes()
    assert (set(tries), last) == ({"Requeued"}, "Unschedulable")
    assert "Only 2 of its 3 pods found room" in world.trial().failure.message


def test_a_try_that_opens_after_the_schedule_timeout_may_still_find_room(world):
    apply(world, timeouts={"schedule": "70s"})
    limit_room(world, 2)
    world.until(lambda: world.trial() and world.outcomes() == ["Requeued"])
    world.edit(suspend=True)
    world.run(100)
    limit_room(world, 3)
    world.edit(suspend=False)
    world.finish()
    assert world.outcomes() == ["Requeued", "Completed"]
