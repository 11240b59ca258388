"""Finished Experiments cost nothing each, and what a watch misses of them is still found."""

import pytest

from sweeplet.kube.api import EXPERIMENT, JOB, TRIAL, Unreachable
from tests.sim.world import grid


def count_reads(world, monkeypatch, *, seconds):
    api, reads = world.operator.api, []

    def counting(read):
        return lambda kind, *args, **options: reads.append(kind) or read(kind, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(api, "list", counting(api.list))
        patch.setattr(api, "get", counting(api.get))
        world.run(seconds)
    return len(reads)


def finish_unwatched(world):
    world.apply(**grid(2))
    world.finish()
    world.run(30)
    for watch in world.operator.watches.values():
        watch.broken = True


@pytest.mark.slow
def test_the_reads_of_an_idle_hour_do_not_grow_with_finished_experiments(world, monkeypatch):
    counts = []
    for names in (["exp"], [f"more-{n}" for n in range(19)]):
        for name in names:
            world.apply(name, **grid(2))
        for name in names:
            world.finish(name)
        world.run(30)
        counts.append(count_reads(world, monkeypatch, seconds=3600))
    assert counts[1] == counts[0] <= 30


def test_a_missed_deletion_of_a_trial_is_found_and_then_costs_nothing(world, monkeypatch):
    finish_unwatched(world)
    world.delete(TRIAL, "exp-1")
    world.until(lambda: world.status().trials.succeeded == 1, within=650)
    world.run(30)
    assert count_reads(world, monkeypatch, seconds=3600) <= 30


def test_a_missed_deletion_of_the_experiment_is_found(world):
    finish_unwatched(world)
    world.delete(EXPERIMENT, "exp")
    world.until(lambda: not world.operator.controller.experiments(), within=650)


def test_a_missed_edit_is_found(world):
    finish_unwatched(world)
    assert world.jobs()
    world.edit(keepJobs=0)
    world.until(lambda: not world.jobs(), within=650)


def test_a_missed_deletion_of_a_job_is_found(world):
    finish_unwatched(world)
    world.delete(JOB, "exp-1-1")
    world.run(650)
    world.operator.watches[EXPERIMENT].broken = False
    world.edit(keepJobs=0)
    world.run(5)
    deleted = [name for *call, name in world.operator.api.writes if call == ["delete", "Job"]]
    assert deleted == ["exp-2-1"]


@pytest.mark.parametrize("failing", [TRIAL, JOB])
def test_a_list_that_fails_only_delays_the_finding(world, monkeypatch, failing):
    finish_unwatched(world)
    world.delete(TRIAL, "exp-1")
    list_well = world.operator.api.list

    def list_badly(kind, *args, **options):
        if kind == failing:
            raise Unreachable("no answer from the API server")
        return list_well(kind, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(world.operator.api, "list", list_badly)
        world.run(650)
    assert world.status().trials.succeeded == 2
    world.until(lambda: world.status().trials.succeeded == 1, within=650)
