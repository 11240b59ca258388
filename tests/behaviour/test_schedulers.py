"""Rungs, promotions, pruning and the fidelity budget."""

import itertools

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.kube.api import EXPERIMENT, TRIAL, Unreachable
from sweeplet.results.trial_summary import TrialSummary
from tests.behaviour.rungs import CLAIM, apply, epochs_trained, summary, to_fidelity
from tests.sim.world import World


@pytest.fixture
def world():
    with World(to_fidelity) as world:
        yield world


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband"])
@pytest.mark.parametrize(("spec", "cost"), [(CLAIM, 9 + 3 * 2 + 6), ({}, 9 + 3 * 3 + 9)])
def test_the_best_are_promoted_and_the_rest_pruned(world, scheduler, spec, cost):
    apply(world, scheduler, **spec)
    status = world.finish()
    assert summary(world) == [("Succeeded", 9), *[("Pruned", 3)] * 2, *[("Pruned", 1)] * 6]
    assert world.values()[:4] == [2, 5, 6, 13]
    winner = world.trial(1)
    assert [(a.fidelity, a.trigger) for a in winner.attempts] == [
        *((1, "New"), (3, "Promotion"), (9, "Promotion"))
    ]
    assert [(rung.fidelity, rung.value) for rung in winner.rungs] == [(1, 10), (3, 4), (9, 2)]
    stored = Experiment.from_api(world.store.get(EXPERIMENT, "ml", "exp"))
    seen = TrialSummary.of(world.trials()[0], stored.spec, b"").observation.curve
    assert seen == (((1, 10), (2, 5.5), (4, 3.25), (6, 2.5)) if scheduler == "ASHA" else ())
    assert status.fidelity.spent == epochs_trained(world) == cost
    assert (status.best.trial, status.best.fidelity, status.holds("Complete")) == ("exp-1", 9, True)
    assert world.trial(2).message == "Pruned at epoch 3"


def test_a_paused_trial_holds_no_pod_and_refuses_a_retry(world):
    apply(world)
    world.until(lambda: world.pod(2))
    world.annotate(1, retry="true")
    world.run(1)
    assert (world.trial(1).phase, world.jobs()) == ("Paused", ["exp-2-1"])
    assert not world.trial(1).last_request.accepted


@pytest.mark.slow
def test_the_best_is_taken_from_the_highest_fidelity(world):
    async def overfits(process):
        process.print(f"loss={process.params['x'] * process.fidelity}")

    world.train_with(overfits)
    apply(world)
    best = world.finish().best
    assert (best.trial, best.value, world.trial(4).value) == ("exp-1", 9, 4)


@pytest.mark.slow
def test_a_target_is_not_reached_at_a_low_rung(world):
    apply(world, objectives=[{"metric": "loss", "direction": "Minimize", "target": 100}], size=50)
    status = world.finish()
    assert (status.best.fidelity, status.last_trial_number, status.trials.paused) == (9, 9, 0)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband", "ASHAStopping", "MedianStopping"])
def test_any_shape_ends_within_budget_with_the_best_at_full_fidelity(scheduler):
    shapes = [(2, 1, 4), (3, 2, 7), (4, 1, 5)]
    for (eta, low, high), (budget, parallelism) in itertools.product(shapes, [(7, 1), (19, 4)]):
        with World(to_fidelity) as world:
            eta = None if scheduler == "MedianStopping" else eta
            shape = {"eta": eta, "low": low, "high": high, "parallelism": parallelism}
            apply(world, scheduler, size=99, budget={"fidelity": budget}, **shape, **CLAIM)
            status = world.finish()
            assert (status.trials.paused, status.best.fidelity) == (0, high)
            assert epochs_trained(world) <= status.fidelity.spent <= budget


@pytest.mark.slow
def test_a_larger_budget_goes_on_with_promotions(world):
    apply(world, budget={"trials": 4}, **CLAIM)
    world.finish()
    assert summary(world) == [("Succeeded", 9), *[("Pruned", 1)] * 3]
    world.edit(budget={"trials": 9})
    world.finish()
    assert summary(world)[:4] == [("Succeeded", 9), ("Pruned", 3), ("Pruned", 3), ("Pruned", 1)]
    assert epochs_trained(world) == 21


@pytest.mark.slow
def test_deleting_trials_gives_no_fidelity_back(world):
    apply(world, size=99, budget={"fidelity": 20}, **CLAIM)
    before = world.finish()
    assert "The fidelity budget is spent" in before.message
    for trial in world.trials():
        world.delete(TRIAL, trial.metadata.name)
    world.run(60)
    assert (world.trials(), world.status().best) == ([], before.best)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband"])
def test_deleting_the_winner_of_a_finished_search_promotes_nobody(world, scheduler):
    apply(world, scheduler)
    before, runs = world.finish(), len(world.cluster.processes)
    world.delete(TRIAL, "exp-1")
    world.run(60)
    assert (len(world.cluster.processes), world.status().best) == (runs, before.best)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband"])
@pytest.mark.parametrize(("bad", "output"), [(9, None), (1, "loss=nan")])
def test_a_rung_resolves_though_a_member_fails(world, scheduler, bad, output):
    async def one_fails(process):
        if process.params["x"] != bad:
            return await to_fidelity(process)
        process.print(output or "boom")
        return output is None

    world.train_with(one_fails)
    apply(world, scheduler, parallelism=3)
    status = world.finish()
    assert (status.trials.failed, status.trials.paused, status.best.fidelity) == (1, 0, 9)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband"])
def test_a_trial_that_failed_between_rungs_is_retried_there_for_free(world, scheduler):
    async def fails_once_promoted(process):
        return 1 if (process.params["x"], process.attempt) == (1, 2) else await to_fidelity(process)

    world.train_with(fails_once_promoted)
    apply(world, scheduler, **CLAIM)
    assert world.finish().best.trial == "exp-2"
    world.annotate(1, retry="true")
    world.finish()
    assert [a.fidelity for a in world.trial(1).attempts][:3] == [1, 3, 3]
    assert [rung.value for rung in world.trial(1).rungs][:2] == [10, 4]
    assert world.status().fidelity.spent == epochs_trained(world)


@pytest.mark.slow
def test_a_halt_holds_promotions_and_leaves_trials_paused(world):
    async def third_fails_once(process):
        return 1 if (process.params["x"], process.attempt) == (3, 1) else await to_fidelity(process)

    world.train_with(third_fails_once)
    apply(world, failurePolicy={"maxFailed": 0})
    assert world.finish().phase == "Halted"
    assert summary(world) == [("Paused", 1), ("Paused", 1), ("Failed", 1)]
    world.annotate(3, retry="true")
    assert world.finish().best.fidelity == 9


@pytest.mark.slow
@pytest.mark.parametrize(("scheduler", "survivors"), [("ASHAStopping", 1), ("MedianStopping", 3)])
def test_laggards_are_stopped_and_charged_only_for_what_they_used(world, scheduler, survivors):
    async def first_diverges(process):
        process.sigterm_exit_code = 0
        if process.params["x"] == 1:
            process.print("epoch=1 loss=nan")
            return await process.work(1)
        process.params["x"] *= 10
        await to_fidelity(process)

    world.train_with(first_diverges)
    apply(world, scheduler, size=6)
    status = world.finish()
    assert world.trial(1).phase in ("Failed", "Pruned")
    phases = [phase for phase, _ in summary(world)[1:]]
    assert phases == ["Succeeded"] * survivors + ["Pruned"] * (5 - survivors)
    last = world.trial(6)
    assert (last.value, last.spent_fidelity) == (60 + 9 / last.step, last.step)
    assert last.step < 5
    assert status.fidelity.spent == sum(t.status.spent_fidelity for t in world.trials())
    assert status.best.trial == "exp-2"


@pytest.mark.slow
def test_a_laggard_that_trains_to_the_end_as_it_is_killed_runs_again_unpruned(world):
    async def hard_to_stop(process):
        try:
            await to_fidelity(process)
        finally:
            for epoch in range(process.files["epoch"] + 1, 10):
                process.print(f"epoch={epoch} loss=0")

    world.train_with(hard_to_stop)
    apply(world, "ASHAStopping", size=3)
    status = world.finish()
    assert (world.trial(3).phase, world.outcomes(3)) == ("Succeeded", ["Stopped", "Completed"])
    assert (world.trial(3).value, status.fidelity.spent) == (4, 27)
    assert status.best.trial == "exp-1"


@pytest.mark.slow
@pytest.mark.parametrize("take", ["Last", "Best"])
def test_a_promotion_that_reports_nothing_has_no_result(world, take):
    async def silent_once_promoted(process):
        if process.attempt == 1:
            await to_fidelity(process)

    world.train_with(silent_once_promoted)
    objective = {"metric": "loss", "direction": "Minimize", "take": take}
    apply(world, size=3, objectives=[objective], **CLAIM)
    status = world.finish()
    assert world.outcomes(1) == ["Completed", "NoMetrics"]
    assert status.trials.succeeded == 0
    assert status.best is None or status.best.fidelity == 1


@pytest.mark.slow
def test_a_search_in_which_nothing_reached_the_top_says_so(world):
    async def crashes_once_promoted(process):
        return 1 if process.attempt > 1 else await to_fidelity(process)

    world.train_with(crashes_once_promoted)
    apply(world, size=99, budget={"fidelity": 20})
    assert "No trial reached epoch 9" in world.finish().message


@pytest.mark.slow
@pytest.mark.parametrize("lingers", [0, 0.15])
def test_a_crash_at_a_losing_rung_is_a_failure_and_can_be_retried(world, lingers):
    async def second_crashes_once(process):
        if (process.params["x"], process.attempt) == (2, 1):
            await process.work(1)
            process.print("epoch=1 loss=99")
            world.operator.api.refuse = refuse_deletes
            await process.work(lingers)
            return 1
        process.params["x"] = 5 - process.params["x"]
        await to_fidelity(process)

    def refuse_deletes(verb, kind, name):
        if verb == "delete":
            raise Unreachable("too slow")

    world.train_with(second_crashes_once)
    apply(world, "ASHAStopping", size=2)
    world.finish()
    assert world.trial(2).phase == "Failed"
    world.operator.api.refuse = lambda *_: None
    world.annotate(2, retry="true")
    assert world.finish().best.trial == "exp-2"


@pytest.mark.slow
def test_a_promoted_trial_still_breaks_a_run_of_failures(world):
    async def only_the_third_works(process):
        return await to_fidelity(process) if process.params["x"] == 3 else 1

    world.train_with(only_the_third_works)
    apply(world, "Hyperband", size=6)
    assert world.finish().phase == "Succeeded"
    assert "Halted" not in dict(world.events("exp"))


@pytest.mark.slow
def test_a_stop_that_comes_as_the_trial_pauses_still_ends_it(world):
    apply(world)
    world.until(lambda: world.pod(1))
    world.operator.stop()
    world.annotate(1, stop="true")
    world.run(30)
    world.operator.start()
    world.finish()
    assert (world.trial(1).phase, world.outcomes(1)) == ("Cancelled", ["Completed"])


@pytest.mark.slow
def test_under_the_default_sampler_asha_promotes_slow_starters_that_end_well(world):
    async def crosses(process):
        x = process.params["x"]
        process.print(f"loss={1 + x if process.fidelity == 1 else 1 - x}")

    world.train_with(crosses)
    world.apply(
        parameters=[{"name": "x", "type": "Float", "min": 0, "max": 1}],
        search={"scheduler": {"name": "ASHA"}, "seed": 1},
        fidelity={"name": "epoch", "min": 1, "max": 3},
        budget={"trials": 18},
        parallelism=1,
    )
    assert world.finish().best.value < 0.1
    assert [t.status.fidelity for t in world.trials()].count(3) <= 18 // 3 + 1
