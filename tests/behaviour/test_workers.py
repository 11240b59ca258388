"""Many attempts in each pod: how workers come, go, and give the results that pods give."""

from collections import Counter

import pytest

from sweeplet.kube.api import EXPERIMENT
from tests.behaviour.workers import (
    CLAIM,
    apply,
    brief,
    count_costs,
    count_runs,
    list_running,
)
from tests.sim.world import World, grid, prints, template


@pytest.mark.slow
def test_a_grid_runs_on_as_many_workers_as_its_parallelism_and_none_remain(world):
    apply(world, 8, parallelism=2)
    assert world.finish().holds("Complete")
    assert (world.values(), count_runs(world)) == (list(range(1, 9)), 8)
    assert (len(world.cluster.workers), list_running(world)) == (2, [])
    attempts = [attempt for trial in world.trials() for attempt in trial.status.attempts]
    assert Counter(attempt.worker for attempt in attempts) == {"New": 2, "Reused": 6}
    assert {attempt.job for attempt in attempts} == set(world.jobs())
    assert world.trial(8).curve.values == (12, 11, 10, 9, 8)


def test_an_attempt_is_given_what_a_pod_of_its_own_would_be():
    def launch(workers):
        with World(brief) as world:
            command = ["train", "${params}", "${trial.seed}", "${trial.checkpointDir}", "$(A)$$"]
            own = template(command=command, env=[{"name": "A", "value": "${params.x}"}])
            search = {"sampler": {"name": "Grid"}, "seed": 1}
            apply(world, 3, workers=workers, template=own, search=search, **CLAIM)
            world.finish()
            names = ("A", "SWEEPLET_TRIAL", "SWEEPLET_SEED", "SWEEPLET_PARAMS")
            return [(p.argv, [p.env[name] for name in names]) for p in world.cluster.processes]

    assert launch({}) == launch(None)


@pytest.mark.slow
def test_a_short_trial_takes_about_three_writes_and_no_wait(world):
    world.train_with(brief)
    world.load_with(lambda process: process.work(5))
    apply(world, 100, parallelism=2)
    seconds = world.until(world.is_finished)
    assert world.values() == list(range(1, 101))
    writes = Counter(kind for _, kind, _ in world.operator.api.writes)
    assert writes["Trial"] <= 330
    assert writes.total() <= 500
    assert seconds < 5 + 100 * 0.2 / 2 + 12


def test_a_worker_is_replaced_after_max_trials(world):
    world.train_with(brief)
    apply(world, 10, workers={"maxTrials": 4})
    world.finish()
    assert [len(worker.attempts) for worker in world.cluster.workers] == [4, 4, 2]
    assert (world.values(), count_costs(world)) == (list(range(1, 11)), (0, 0))


def test_an_idle_worker_leaves_while_another_goes_on(world):
    async def first_is_long(process):
        await process.work(600 if process.params["x"] == 1 else 1)
        process.print("loss=1")

    world.train_with(first_is_long)
    apply(world, 4, parallelism=2)
    world.run(120)
    assert [worker.child.trial for worker in list_running(world)] == ["exp-1"]
    assert world.finish().holds("Complete")


def test_no_worker_is_held_through_a_long_backoff(world):
    world.train_with(prints("boom", exit_code=1))
    apply(world, failurePolicy={"retries": 1, "backoff": "4m"})
    world.run(120)
    assert (world.outcomes(), list_running(world)) == (["Error"], [])
    world.finish()
    assert world.outcomes() == ["Error", "Error"]


def test_workers_leave_by_themselves_when_the_operator_is_gone(world):
    apply(world, 3)
    world.await_running(2)
    world.operator.stop()
    world.run(400)
    assert list_running(world) == []
    world.operator.start()
    world.finish()
    assert (world.values(), count_runs(world), count_costs(world)) == ([1, 2, 3], 3, (0, 0))


@pytest.mark.slow
def test_parallelism_is_lowered_and_raised_without_ending_an_attempt(world):
    apply(world, 16, parallelism=3)
    world.await_running(3)
    world.edit(parallelism=1)
    world.run(20)
    assert len(list_running(world)) == 1
    world.edit(parallelism=4)
    world.run(10)
    assert len(list_running(world)) == 4
    world.finish()
    assert (world.values(), count_runs(world)) == (list(range(1, 17)), 16)


@pytest.mark.slow
def test_a_new_template_drains_the_old_workers(world):
    world.train_with(brief)
    apply(world, 40)
    world.until(lambda: count_runs(world) >= 10)
    world.edit(template=template(command=["train"], image="train:2"))
    world.run(1.5)
    before = count_runs(world)
    world.finish()
    assert {p.container["image"] for p in world.cluster.processes[before:]} == {"train:2"}
    assert (world.values(), count_runs(world)) == ([*range(1, 41), 1], 41), "with one check"
    assert (len(world.cluster.workers), count_costs(world)) == (2, (0, 0))


@pytest.mark.slow
def test_workers_are_turned_on_and_off_in_mid_search(world):
    apply(world, 9, parallelism=2, workers=None)
    world.await_running(2)
    world.edit(workers={})
    world.await_running(6)
    world.edit(workers=None)
    world.await_running(8)
    assert list_running(world) == []
    world.finish()
    on_workers = [t.spec.number for t in world.trials() if t.status.attempts[-1].worker]
    assert on_workers == [3, 4, 5, 6]
    assert (world.values(), count_runs(world)) == (list(range(1, 10)), 9)


def test_a_finished_search_goes_on_with_new_workers(world):
    apply(world, 4, budget={"trials": 2})
    world.finish()
    world.edit(budget={"trials": 4})
    world.finish()
    assert (world.values(), len(world.cluster.workers)) == ([1, 2, 3, 4], 2)


@pytest.mark.parametrize("keep", [0, 1])
def test_the_jobs_of_finished_workers_count_under_keep_jobs(world, keep):
    apply(world, 4, parallelism=3, keepJobs=keep)
    world.finish()
    world.run(30)
    assert (len(world.jobs()), world.values()) == (keep, [1, 2, 3, 4])


def test_workers_go_with_their_experiment(world):
    apply(world, 4, parallelism=2)
    world.await_running(2)
    world.delete(EXPERIMENT, "exp")
    world.run(10)
    assert (world.jobs(), list_running(world)) == ([], [])


def test_an_idle_worker_makes_way_at_once_for_one_that_finds_no_room(world):
    world.train_with(brief)
    world.load_with(lambda process: process.work(10))
    apply(world, 1, parallelism=2, budget={"trials": 1}, parameters=grid(2)["parameters"])
    world.until(lambda: list_running(world))
    world.cluster.quota_is_full = True
    world.edit(budget={"trials": 2})
    world.until(lambda: world.trial(1).phase == "Succeeded")
    assert world.until(lambda: not list_running(world)) < 10
    world.cluster.quota_is_full = False
    assert world.finish().holds("Complete")
