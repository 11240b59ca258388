"""Withdrawn results, and the repeats that stand in for them."""

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import RepeatPurpose
from sweeplet.kube.api import EXPERIMENT, TRIAL
from sweeplet.workload.new_trial import build_manifest, build_repeat
from tests.behaviour import confirmations, rungs
from tests.behaviour.cleanups import folders, keep, settle
from tests.behaviour.restores import WAYS, annotate
from tests.sim.world import grid

FIRST_REPEAT = 100_001


def three(world, **spec):
    world.apply(**grid(3), budget={"trials": 3}, **spec)
    return world.finish()


def invalidate(world, *numbers, value="true"):
    for number in numbers:
        world.annotate(number, invalidate=value)
    world.run(1)
    return world.finish()


def repeat(world, of, number=FIRST_REPEAT, purpose=RepeatPurpose.RERUN, **options):
    experiment = Experiment.from_api(world.store.get(EXPERIMENT, "ml", "exp"))
    trial = build_repeat(experiment, number, world.trials()[of - 1], purpose, **options)
    world.store.create(TRIAL, build_manifest(experiment, trial))
    world.run(1)


def test_an_invalidated_result_is_not_best_until_that_is_undone(world):
    three(world)
    status = invalidate(world, 1)
    assert (status.best.trial, status.trials.withdrawn) == ("exp-2", 1)
    assert (world.trial(1).withdrawn, world.trial(1).value) == ("Invalidated", 1)
    status = invalidate(world, 1, value="false")
    assert (status.best.trial, status.trials.withdrawn) == ("exp-1", None)


def test_an_annotation_that_is_neither_true_nor_false_is_refused(world):
    three(world)
    assert invalidate(world, 1, value="maybe").best.trial == "exp-1"
    assert "invalidate=true, or =false" in world.trial(1).last_request.message


@pytest.mark.slow
def test_a_grid_with_budget_left_tries_a_withdrawn_point_again(world):
    world.apply(**grid(3))
    world.finish()
    assert invalidate(world, 1).best.trial == "exp-4"
    assert world.values() == [1, 2, 3, 1]


def test_a_search_goes_on_when_the_result_that_reached_its_target_is_withdrawn(world):
    objectives = [{"metric": "loss", "direction": "Minimize", "target": 1}]
    world.apply(**grid(3), objectives=objectives)
    assert world.finish().last_trial_number == 1
    status = invalidate(world, 1)
    assert (status.reason, status.best.trial) == ("TargetReached", "exp-2")


def test_patience_counts_from_the_best_that_is_left(world):
    world.apply(**grid(9), budget={"patience": 2})
    assert world.finish().last_trial_number == 3
    status = invalidate(world, 1)
    assert (status.reason, world.values()) == ("PatienceSpent", [1, 2, 3, 1, 4, 5])


@pytest.mark.slow
def test_withdrawn_trials_give_up_their_places_at_the_rungs(world):
    world.train_with(rungs.to_fidelity)
    rungs.apply(world, budget={"trials": 9})
    assert world.finish().best.trial == "exp-1"
    best = invalidate(world, 1, 2, 3).best
    assert (best.trial, best.fidelity) == ("exp-4", 9)
    assert [trial.status.fidelity for trial in world.trials()[3:]] == [9, 3, 1, 1, 1, 1]


def test_the_front_follows_a_withdrawal_and_its_stand_in(world):
    async def trade_off(process):
        process.print(f"loss={process.params['x']} size={-process.params['x']}")

    world.train_with(trade_off)
    three(world, objectives=[{"metric": m, "direction": "Minimize"} for m in ("loss", "size")])
    assert [each.trial for each in invalidate(world, 2).pareto_front] == ["exp-1", "exp-3"]
    repeat(world, 2)
    assert {each.trial for each in world.finish().pareto_front} == {"exp-1", "exp-3", "exp-100001"}


def test_keep_never_deletes_the_files_of_a_withdrawn_trial(world):
    three(world, **keep(2))
    settle(world)
    invalidate(world, 1)
    repeat(world, 1)
    settle(world)
    assert folders(world) == ["1-1", "100001-1", "2-1"]


def test_a_warm_start_leaves_out_withdrawn_results(world):
    three(world)
    invalidate(world, 1)
    search = {"sampler": {"name": "Grid"}, "warmStart": [{"experiment": "exp"}]}
    world.apply("new", **grid(3) | {"search": search})
    assert world.finish("new").warm_start[0].reasons == ("trial 1: it is invalidated",)
    assert world.values("new") == [1]


@pytest.mark.slow
@pytest.mark.parametrize("workers", [None, {}])
def test_a_repeat_costs_no_budget_and_counts_only_for_a_withdrawn_trial(world, workers):
    world.train_with(rungs.to_fidelity)
    options = {
        "template": {"spec": {"containers": [{"name": "t", "image": "t", "command": ["t"]}]}}
    }
    rungs.apply(world, size=3, high=3, budget={"trials": 3}, workers=workers, **options)
    before = world.finish()
    repeat(world, 1)
    status = world.finish()
    assert (world.trial(FIRST_REPEAT).value, status.best.trial) == (4, "exp-1")
    assert (status.fidelity, status.display) == (before.fidelity, before.display)
    assert (status.trials.repeats, status.trials.deleted, status.last_trial_number) == (1, 0, 3)
    assert invalidate(world, 1).best.trial == "exp-100001"


def test_a_repeat_to_a_lower_rung_ends_there(world):
    world.train_with(rungs.to_fidelity)
    rungs.apply(world, size=3, high=3)
    world.finish()
    repeat(world, 2, fidelity=1)
    world.finish()
    assert (world.trial(FIRST_REPEAT).phase, world.trial(FIRST_REPEAT).value) == ("Pruned", 11)


def test_a_stand_in_completes_the_seeds_of_its_point(world):
    world.apply(**grid(2) | {"search": {"sampler": {"name": "Grid"}, "repeats": 2}})
    world.finish()
    world.edit(budget={"trials": 4})
    assert invalidate(world, 2).best.trial == "exp-3"
    repeat(world, 2)
    best = world.finish().best
    assert (best.trial, best.repeats) == ("exp-1", 2)


@pytest.mark.slow
@WAYS
def test_a_restore_keeps_withdrawals_and_repeats(world, restore):
    three(world)
    invalidate(world, 1)
    repeat(world, 1)
    world.finish()
    restore(world)
    world.run(1)
    status = world.finish()
    assert (status.best.trial, status.last_repeat_number) == ("exp-100001", FIRST_REPEAT)
    assert (len(world.trials()), status.trials.deleted) == (4, 0)


@pytest.mark.slow
def test_a_stand_in_is_not_confirmed_by_the_repeats_of_the_result_that_it_replaced(world):
    async def mended(process):
        process.print(f"loss={10 + int(process.env['SWEEPLET_SEED']) % 97 / 1000}")

    confirmations.start(world, size=1, budget={"trials": 1})
    assert world.finish().best.value < 2
    world.train_with(mended)
    repeat(world, 1, FIRST_REPEAT + 2)
    assert invalidate(world, 1).best.value >= 9


@pytest.mark.slow
def test_deleting_a_withdrawn_trial_reopens_nothing(world):
    confirmations.start(world, size=9, budget={"patience": 1})
    world.finish()
    before = invalidate(world, 3)
    for trial in sorted(world.trials(), key=lambda each: bool(each.status.withdrawn)):
        world.delete(TRIAL, trial.metadata.name)
        world.run(5)
    assert (world.finish().best.value, world.trials()) == (before.best.value, [])


@pytest.mark.slow
def test_a_best_whose_trial_was_deleted_can_still_be_withdrawn(world):
    world.apply(**grid(3), objectives=[{"metric": "loss", "direction": "Minimize", "target": 1}])
    world.finish()
    world.delete(TRIAL, "exp-1")
    world.run(5)
    assert world.finish().best.trial == "exp-1"
    annotate(world, {"sweeplet.dev/invalidate": "1"})
    world.run(5)
    assert world.finish().best.trial == world.trials()[0].metadata.name


@pytest.mark.slow
def test_a_warm_start_takes_only_the_repeats_that_stand_in(world):
    three(world)
    repeat(world, 1, purpose=RepeatPurpose.CONFIRMATION, seed=1)
    repeat(world, 2, FIRST_REPEAT + 1)
    invalidate(world, 1, 2)
    search = {"sampler": {"name": "Grid"}, "warmStart": [{"experiment": "exp"}]}
    world.apply("new", **grid(3) | {"search": search})
    assert (world.finish("new").warm_start[0].imported, world.values("new")) == (2, [1])


@pytest.mark.slow
def test_a_withdrawal_is_noticed_though_another_is_undone_with_it(world):
    world.train_with(rungs.to_fidelity)
    rungs.apply(world, size=4, high=3, budget={"trials": 4})
    world.finish()
    invalidate(world, 4)
    world.operator.stop()
    world.annotate(1, invalidate="true")
    world.annotate(4, invalidate="false")
    world.add_operator().start()
    world.run(30)
    best = world.finish().best
    assert (best.trial, best.fidelity) == ("exp-2", 3)


@pytest.mark.parametrize(("scheduler", "top"), [(None, 6), ({"name": "ASHA"}, 27)])
@pytest.mark.slow
def test_a_stand_in_trains_on_when_the_fidelity_is_raised(world, scheduler, top):
    world.train_with(rungs.to_fidelity)
    search = {"sampler": {"name": "Grid"}, "scheduler": scheduler}
    spec = {"search": search, "fidelity": {"name": "epoch", "max": 3}, "budget": {"trials": 3}}
    world.apply(**grid(3) | spec | rungs.CLAIM)
    world.finish()
    repeat(world, 1)
    before = invalidate(world, 1)
    trained = rungs.epochs_trained(world)
    world.edit(fidelity={"max": top})
    status = world.finish()
    assert (status.best.trial, status.best.fidelity) == ("exp-100001", top)
    assert status.fidelity.spent - before.fidelity.spent == rungs.epochs_trained(world) - trained
    assert scheduler or [each.status.fidelity for each in world.trials()] == [3, 3, 3, top]
