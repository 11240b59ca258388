"""Stops, suspension, targets and schedulers, on workers."""

import pytest

from tests.behaviour import pbt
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
from tests.proof.schedules import Setup, without_faults


def prints_after(seconds):
    async def trainer(process):
        await process.work(seconds)
        await brief(process)

    return trainer


@pytest.mark.parametrize("exit_code", [0, 143])
def test_a_stop_ends_the_attempt_and_keeps_the_worker(world, exit_code):
    world.train_with(all_brief_but(2, endless))
    apply(world, 4)
    world.await_running(2).process.child.sigterm_exit_code = exit_code
    world.annotate(2, stop="true")
    world.finish()
    assert (world.trial(2).phase, world.values()) == ("Cancelled", [1, None, 3, 4])
    assert len(world.cluster.workers) == 1


def test_a_trial_that_is_stopped_while_it_is_queued_never_runs(world):
    world.train_with(all_brief_but(5, prints_after(4)))
    apply(world, 10)
    world.until(lambda: world.pod(5))
    number = list_queued(world)[-1]
    world.annotate(number, stop="true")
    world.finish()
    assert (world.trial(number).phase, count_runs(world)) == ("Cancelled", 9)


@pytest.mark.slow
def test_what_waits_behind_a_long_attempt_moves_to_another_worker(world):
    world.train_with(all_brief_but(9, prints_after(600)))
    apply(world, 30, parallelism=2)
    world.run(120)
    assert world.status().trials.succeeded == 29
    world.finish()
    assert (count_runs(world), count_costs(world)) == (30, (0, 0))


def test_a_suspension_frees_the_workers_and_resuming_is_free(world):
    apply(world, 3, parallelism=2, **CLAIM)
    world.await_running(2, step=2).process.child.sigterm_exit_code = 0
    world.edit(suspend=True)
    world.run(10)
    assert (world.status().phase, list_running(world)) == ("Suspended", [])
    world.edit(suspend=False)
    world.finish()
    assert (world.values(), world.outcomes(2)) == ([1, 2, 3], ["Stopped", "Completed"])
    assert sum(len(process.lines) for process in world.cluster.processes) == 15
    assert count_costs(world) == (0, 0)


@pytest.mark.slow
def test_a_suspension_takes_back_what_is_queued(world):
    world.train_with(brief)
    apply(world, 20)
    world.until(lambda: len(list_queued(world)) > 8)
    world.edit(suspend=True)
    world.run(10)
    assert (world.status().phase, list_queued(world), list_running(world)) == ("Suspended", [], [])
    world.edit(suspend=False)
    world.finish()
    assert (world.values(), count_costs(world)) == (list(range(1, 21)), (0, 0))


@pytest.mark.slow
def test_a_target_ends_the_search_with_what_is_queued(world):
    world.train_with(brief)
    apply(world, 200, objectives=[{"metric": "loss", "direction": "Maximize", "target": 20}])
    status = world.finish()
    assert (status.phase, status.reason) == ("Succeeded", "TargetReached")
    assert 20 <= count_runs(world) <= 28


@pytest.mark.slow
def test_when_the_time_is_up_no_queue_prolongs_the_search(world):
    world.train_with(brief)
    apply(world, 1000, budget={"duration": "4s"})
    assert "The time is up" in world.finish(within=12).message


@pytest.mark.slow
@pytest.mark.parametrize("search", ["BOHB", "ASHA", "PBT"])
def test_at_parallelism_1_the_results_are_those_without_workers(search):
    on_pods = without_faults(Setup(search, 1, checkpoints=True))
    assert without_faults(Setup(search, 1, checkpoints=True, workers=True)) == on_pods


def schedule(world, scheduler, seconds, **spec):
    async def train(process):
        for epoch in range(process.files.get("epoch", 0) + 1, process.fidelity + 1):
            await process.work(seconds)
            process.print(f"epoch={epoch} loss={process.params['x'] + 9 / epoch}")
            process.files["epoch"] = epoch

    world.train_with(train)
    search = {"sampler": {"name": "Grid"}, "scheduler": {"name": scheduler}}
    apply(world, search=search, fidelity={"name": "epoch", "max": 9}, **CLAIM, **spec)
    return world.finish()


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband", "ASHAStopping", "MedianStopping"])
def test_queued_attempts_keep_to_the_fidelity_budget(world, scheduler):
    status = schedule(world, scheduler, 0.05, size=99, parallelism=2, budget={"fidelity": 60})
    trained = sum(len(process.lines) for process in world.cluster.processes)
    assert trained <= status.fidelity.spent <= 60
    assert (status.best.value, status.trials.paused, len(world.cluster.workers)) == (2, 0, 2)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHAStopping", "MedianStopping"])
def test_a_stopping_scheduler_ends_attempts_and_keeps_the_worker(world, scheduler):
    status = schedule(world, scheduler, 3, size=8)
    assert (world.trial(8).phase, world.outcomes(8)) == ("Pruned", ["Stopped"])
    assert (status.best.value, len(world.cluster.workers)) == (2, 1)


@pytest.mark.slow
def test_each_member_of_a_population_goes_on_from_its_parent(world):
    pbt.apply(world, workers={})
    assert world.finish().trials.succeeded == 12
    pbt.assert_each_went_on_from_its_parent(world)
    assert all(process.parent for process in world.cluster.processes)


@pytest.mark.slow
def test_a_member_whose_parents_files_are_missing_fails_alone(world):
    pbt.apply(world, workers={})
    world.until(lambda: any(trial.spec.parent for trial in world.trials()))
    kept = dict(world.cluster.volumes)
    world.cluster.volumes.clear()
    world.until(lambda: world.status().trials.failed)
    assert world.status().phase == "Running"
    world.cluster.volumes.update(kept)
    status = world.finish()
    assert "parent's checkpoint could not be copied" in status.failures[0].message
    assert status.phase == "Succeeded"
