"""An error in one part of the planner is reported, and stops no other part."""

import pytest

from sweeplet.plan import planner
from tests.sim.world import grid, prints, template


def broken(*_, **__):
    raise TypeError("a defect")


@pytest.fixture(autouse=True)
def _expect_defects(world, monkeypatch):
    monkeypatch.setattr(world.defects, "emit", lambda _: None)


@pytest.mark.slow
@pytest.mark.parametrize(
    "place",
    [
        "planner.plan_file_cleanup",
        "planner.find_jobs_to_delete",
        "planner.plan_workers",
        "planner.plan_imported_trials",
        "planner.keep_restorable",
        "status.experiment_status.collect_warnings",
    ],
)
def test_the_search_goes_on(world, monkeypatch, place):
    monkeypatch.setattr(f"sweeplet.plan.{place}", broken)
    world.train_with(prints("loss=1"))
    world.apply(**grid(2))
    status = world.finish(within=100)
    assert status.trials.succeeded == 2
    assert "TypeError: a defect" in status.message


@pytest.mark.parametrize(
    "place",
    [
        "plan.planner.assign_slots",
        "plan.planner.build_status",
        "plan.experiment.state.plan_warm_start",
        "plan.experiment.promotions.describe_remaining",
    ],
)
def test_a_running_trial_ends_and_the_search_waits(world, monkeypatch, place):
    world.apply(**grid(2))
    world.await_running()
    with monkeypatch.context() as patch:
        patch.setattr(f"sweeplet.{place}", broken)
        world.run(60)
    assert (world.trial().value, world.is_finished()) == (1, False)
    assert "TypeError: a defect" in world.status().message
    assert world.finish().trials.succeeded == 2


def test_a_trial_that_cannot_be_planned_keeps_no_slot_from_the_others(world, monkeypatch):
    real = planner.plan_trial

    def plan_trial(trial, *args, **options):
        return broken() if trial.spec.number == 1 else real(trial, *args, **options)

    monkeypatch.setattr(planner, "plan_trial", plan_trial)
    world.apply(**grid(3))
    world.run(60)
    assert world.values() == [None, 2, 3]
    assert "Cannot plan Trial ml/exp-1: TypeError" in world.status().message


def test_a_defect_in_every_trial_does_not_spend_the_budget(world, monkeypatch):
    monkeypatch.setattr(planner, "plan_trial", broken)
    world.apply(**grid(100))
    world.run(30)
    assert len(world.trials()) == 4


def test_a_trial_whose_values_no_longer_fit_the_template_fails_and_says_why(world):
    world.train_with(prints("", exit_code=1))
    world.apply(parameters=[{"name": "x", "type": "Choice", "values": [1]}])
    world.finish()
    world.edit(
        parameters=[{"name": "x", "type": "Choice", "values": [[1, 2]]}],
        template=template(args=["${params.x...}"]),
    )
    world.annotate(1, retry="true")
    world.train_with(prints("loss=1"))
    world.finish(within=100)
    assert (world.trial().failure.reason, world.trial(2).value) == ("StartFailed", 1)
    assert "spreads a list" in world.trial().failure.message
