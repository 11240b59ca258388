"""Raising `fidelity.max` continues the best trials, and loses no result."""

import pytest

from tests.behaviour.rungs import CLAIM, epochs_trained, summary, to_fidelity
from tests.sim.world import World, grid

SCHEDULERS = [None, "ASHA", "Hyperband", "ASHAStopping", "MedianStopping"]


@pytest.fixture
def world():
    with World(to_fidelity) as world:
        yield world


def apply(world, scheduler=None, *, size=9, search=None, **spec):
    chosen = {"scheduler": {"name": scheduler}} if scheduler else {}
    world.apply(
        parameters=grid(size)["parameters"],
        search={"sampler": {"name": "Grid"}} | chosen | (search or {}),
        fidelity={"name": "epoch", "max": 9},
        **spec,
    )


def raise_to(world, top, **spec):
    world.edit(fidelity={"max": top}, **spec)
    return world.finish()


@pytest.mark.slow
@pytest.mark.parametrize(("spec", "cost"), [(CLAIM, 11), ({}, 20)])
def test_with_no_scheduler_the_best_third_go_on(world, spec, cost):
    apply(world, size=6, **spec)
    world.finish()
    status = raise_to(world, 20)
    assert summary(world) == [("Succeeded", 20)] * 2 + [("Succeeded", 9)] * 4
    assert epochs_trained(world) == status.fidelity.spent == 6 * 9 + 2 * cost
    assert (status.best.trial, status.best.fidelity, status.best.value) == ("exp-1", 20, 1.45)
    assert [(r.fidelity, r.value, r.final) for r in world.trial(1).rungs] == [(9, 2, True)]
    raise_to(world, 21)
    assert [fidelity for _, fidelity in summary(world)] == [21, 20, 9, 9, 9, 9]


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize(("top", "when"), [(20, "finished"), (27, "finished"), (20, "running")])
def test_the_best_trial_gets_to_the_new_top_from_its_checkpoint(world, scheduler, top, when):
    apply(world, scheduler, size=5, parallelism=2, **CLAIM)
    world.finish() if when == "finished" else world.await_running(3, step=0)
    status = raise_to(world, top)
    assert (status.best.trial, status.best.fidelity, status.best.rung) == ("exp-1", top, None)
    assert status.holds("Complete")
    assert sum(len(p.lines) for p in world.cluster.processes if p.params["x"] == 1) == top
    assert sum(t.status.spent_fidelity for t in world.trials()) == status.fidelity.spent
    for trial in world.trials():
        for rung in trial.status.rungs:
            assert rung.value == trial.spec.parameters["x"] + 9 / rung.fidelity


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["TPE", "PriorBand"])
def test_a_sampler_goes_on_under_other_rungs(world, sampler):
    apply(world, "ASHA", size=99, search={"sampler": {"name": sampler}}, budget={"trials": 12})
    world.finish()
    status = raise_to(world, 20, budget={"trials": 18})
    assert (status.last_trial_number, status.best.fidelity) == (18, 20)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_the_best_result_stays_while_its_trial_goes_on_and_if_it_then_fails(world, scheduler):
    async def crashes(process):
        await process.work(20)
        process.print("epoch=10 loss=0")
        return 1

    apply(world, scheduler, size=1, **CLAIM)
    before = world.finish().best
    world.train_with(crashes)
    world.edit(fidelity={"max": 27})
    world.until(lambda: world.trial(1).phase == "Running")
    assert world.status().best == before
    status = world.finish()
    assert (world.trial(1).phase, status.best) == ("Failed", before)
    assert "No trial reached epoch 27" in status.message
    world.train_with(to_fidelity)
    world.annotate(1, retry="true")
    assert world.finish().best.fidelity == 27


@pytest.mark.parametrize("scheduler", [None, "ASHA"])
def test_a_trial_that_stopped_by_itself_does_not_become_the_best(world, scheduler):
    async def gives_up(process):
        if process.params["x"] == 1:
            return await to_fidelity(process)
        process.print("epoch=0 loss=50")

    world.train_with(gives_up)
    world.apply(
        **grid(2)
        | {"search": {"sampler": {"name": "Grid"}, "scheduler": scheduler and {"name": scheduler}}},
        fidelity={"name": "epoch", "min": 3, "max": 9},
    )
    before = world.finish().best
    assert "Stopped by itself" in world.trial(2).message
    world.edit(fidelity={"max": 27}, suspend=True)
    world.run(10)
    assert world.status().best == before


def test_the_fidelity_budget_holds_and_the_message_says_what_to_raise(world):
    apply(world, size=3, budget={"fidelity": 30}, **CLAIM)
    before = world.finish().best
    status = raise_to(world, 27)
    assert status.best == before
    assert "Raise budget.fidelity to continue 1 trial" in status.message
    world.edit(budget={"fidelity": 45})
    assert world.finish().best.fidelity == 27


@pytest.mark.slow
def test_a_trial_whose_files_were_cleaned_up_pays_for_all_of_its_training(world):
    apply(world, size=6, checkpoints={"claimName": "store", "keep": 1})
    world.finish()
    world.until(lambda: world.trial(2).files_deleted_at)
    raise_to(world, 20)
    assert [world.trial(n).spent_fidelity for n in (1, 2)] == [20, 29]


def test_the_best_report_may_be_from_before_the_raise(world):
    objectives = [{"metric": "loss", "direction": "Maximize", "take": "Best"}]
    apply(world, size=1, objectives=objectives, **CLAIM)
    world.finish()
    best = raise_to(world, 12).best
    assert (best.value, best.fidelity) == (10, 12)


@pytest.mark.slow
def test_the_seeds_of_a_point_go_on_together_and_no_mean_mixes_fidelities(world):
    apply(world, size=3, search={"repeats": 2}, **CLAIM)
    before = world.finish().best
    world.edit(fidelity={"max": 18})
    world.until(lambda: world.trial(2).phase == "Running")
    assert world.status().best == before
    best = world.finish().best
    assert (best.value, best.fidelity, best.repeats) == (1.5, 18, 2)
    assert [fidelity for _, fidelity in summary(world)] == [18, 18, 9, 9, 9, 9]


def test_with_several_objectives_the_front_goes_on(world):
    async def two(process):
        x = process.params["x"]
        process.print(f"epoch={process.fidelity} a={x / process.fidelity} b={abs(x - 2)}")

    world.train_with(two)
    apply(world, size=6, objectives=[{"metric": m, "direction": "Minimize"} for m in "ab"])
    before = world.finish().pareto_front
    world.edit(fidelity={"max": 10}, suspend=True)
    world.run(10)
    assert world.status().pareto_front == before
    front = raise_to(world, 10, suspend=False).pareto_front
    assert [member.values for member in front] == [(0.1, 1), (0.2, 0)]
    assert [fidelity for _, fidelity in summary(world)] == [10, 10, 9, 9, 9, 9]


def test_the_best_that_meets_the_constraints_goes_on_and_stays_best_meanwhile(world):
    async def sized(process):
        await process.work(5)
        x = process.params["x"]
        process.print(f"epoch={process.fidelity} loss={x} size={10 - x}")

    world.train_with(sized)
    apply(world, size=3, constraints=[{"metric": "size", "max": 8}])
    before = world.finish().best
    world.edit(fidelity={"max": 10})
    world.until(lambda: world.trial(2).phase == "Running")
    assert world.status().best == before
    best = world.finish().best
    assert (best.trial, best.fidelity) == ("exp-2", 10)


def test_with_no_objective_every_trial_goes_on(world):
    apply(world, size=2, objectives=None)
    world.finish()
    raise_to(world, 10)
    assert summary(world) == [("Succeeded", 10)] * 2
