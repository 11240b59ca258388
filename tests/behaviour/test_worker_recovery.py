"""What befalls a worker or the operator costs only free reruns."""

import pytest

from sweeplet.kube.api import JOB, POD, TRIAL, Forbidden
from tests.behaviour import disruptions, restores
from tests.behaviour.workers import (
    CLAIM,
    all_brief_but,
    apply,
    brief,
    count_costs,
    count_runs,
    endless,
    list_queued,
    list_running,
)
from tests.sim.connection import LOG

FAULTS = disruptions.FAULTS | {
    "Job deleted": (lambda world, pod: world.delete(JOB, pod.job["metadata"]["name"]), "Lost")
}
ALL = list(range(1, 11))


def await_a_queue(world):
    """The fifth trial runs until something ends it, and others wait behind it."""
    world.train_with(all_brief_but(5, endless))
    apply(world, 10)
    pod = world.await_running(5)
    world.run(0.5)
    assert list_queued(world)
    pod.process.child.sigterm_exit_code = 0
    return pod


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_reruns_the_attempt_that_had_begun_and_no_other(world, fault):
    strike, outcome = FAULTS[fault]
    strike(world, await_a_queue(world))
    assert world.finish().holds("Complete")
    assert (world.outcomes(5)[0], world.values(), count_runs(world)) == (outcome, ALL, 11)
    assert count_costs(world)[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", ["evicted", "pod force-deleted", "node pressure", "node rebooted"]
)
def test_a_fault_while_the_operator_is_down_is_never_a_result(world, fault):
    pod = await_a_queue(world)
    world.operator.stop()
    FAULTS[fault][0](world, pod)
    world.run(8)
    world.operator.start()
    world.finish()
    assert world.outcomes(5)[0] != "Completed"
    assert (world.values(), count_costs(world)[0]) == (ALL, 0)


def test_an_eviction_is_no_disruption_of_those_that_waited(world):
    world.cluster.evict(await_a_queue(world))
    world.finish()
    assert (world.outcomes(6), count_costs(world)) == (["Requeued", "Completed"], (0, 1))
    assert [attempt.trigger for attempt in world.trial(6).attempts] == ["New", "New"]


def test_an_evicted_attempt_resumes_in_its_own_directory(world):
    apply(world, 3, **CLAIM)
    world.cluster.evict(world.await_running(2, step=3))
    world.finish()
    assert [len(process.lines) for process in world.cluster.processes] == [5, 3, 2, 5]
    assert world.trial(2).curve.values == (6, 5, 4, 3, 2)


def test_a_worker_that_a_queue_suspends_is_waited_for_or_replaced(world):
    pod = await_a_queue(world)
    world.cluster.suspends_new_jobs = True
    world.cluster.suspend(pod.job, "Preempted to accommodate a workload")
    world.run(300)
    assert (list_running(world), world.is_finished()) == ([], False)
    assert len(world.jobs()) == 1
    world.cluster.suspends_new_jobs = False
    for job in world.store.list(JOB):
        world.cluster.resume(job)
    world.finish()
    assert (world.values(), count_runs(world), count_costs(world)) == (ALL, 11, (0, 1))


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0.1, 30])
def test_a_killed_operator_repeats_no_work(world, seconds):
    world.train_with(brief)
    apply(world, 40, parallelism=2)
    for runs in (1, 10, 25):
        world.until(lambda runs=runs: count_runs(world) >= runs)
        world.operator.stop()
        world.run(seconds)
        world.operator.start()
    world.finish()
    assert (world.values(), count_runs(world)) == (list(range(1, 41)), 40)


@pytest.mark.slow
@pytest.mark.parametrize("then", ["stays", "leaves"])
def test_results_that_a_rotation_took_unread_are_made_again(world, then):
    world.train_with(brief)
    apply(world, 30)
    world.until(lambda: len(list_queued(world)) > 5)
    world.operator.stop()
    world.run(15 if then == "stays" else 400)
    world.cluster.workers[0].rotate_log()
    world.operator.start()
    world.finish(within=120)
    assert (world.values(), count_costs(world)[0]) == (list(range(1, 31)), 0)


def test_an_attempt_whose_begin_was_rotated_away_keeps_its_result(world):
    apply(world, 3)
    worker = world.await_running(2).process
    world.operator.stop()
    world.run(3)
    worker.rotate_log()
    world.operator.start()
    world.finish()
    assert (world.values(), count_runs(world)) == ([1, 2, 3], 3)


@pytest.mark.slow
@pytest.mark.parametrize(("verb", "kind"), [("read", LOG), ("finish", LOG), ("patch", POD)])
def test_a_refusal_that_passes_costs_nothing(world, verb, kind):
    world.train_with(brief)
    apply(world, 10)
    world.until(lambda: count_runs(world))
    world.operator.api.fail(verb, kind, Forbidden("not now"), seconds=40)
    world.finish()
    assert (world.values(), count_runs(world), count_costs(world)) == (ALL, 10, (0, 0))


def test_deleting_a_trial_ends_its_attempt(world):
    await_a_queue(world)
    world.delete(TRIAL, "exp-5")
    world.finish(within=120)
    assert (world.values(), list_running(world)) == ([1, 2, 3, 4, 6, 7, 8, 9, 10], [])


@pytest.mark.parametrize("age", [1, 25])
def test_a_deleted_trial_that_is_slow_to_stop_costs_the_next_no_attempts(world, age):
    world.train_with(all_brief_but(1, endless))
    apply(world, 2)
    deleted = world.await_running(1).process.child
    deleted.sigterm_seconds = 1000
    world.run(age)
    world.delete(TRIAL, "exp-1")
    world.until(lambda: deleted.ended, within=35)
    world.finish(within=120)
    assert world.values() == [2]
    assert world.trial(2).counters.attempts <= 2


@pytest.mark.slow
@restores.WAYS
def test_a_restored_search_goes_on_with_new_workers(world, restore):
    await_a_queue(world)
    world.run(5)
    restore(world)
    world.finish()
    world.run(5)
    assert (world.values(), count_costs(world)[0], list_running(world)) == (ALL, 0, [])


def test_an_attempt_is_given_to_one_pod_though_its_job_makes_another_unseen(world):
    apply(world)
    world.until(lambda: any(kind == "Pod" for _, kind, _ in world.operator.api.writes))
    world.operator.stop()
    disruptions.suspend_and_resume(world, world.await_running())
    world.run(10)
    world.operator.start()
    world.finish()
    assert [process.attempt for process in world.cluster.processes] == [1, 2]
