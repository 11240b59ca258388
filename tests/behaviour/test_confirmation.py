"""`search.confirm`: the leaders are trained again on fresh seeds, and their means name the best."""

from collections import Counter
from random import Random
from statistics import fmean, stdev

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.kube.api import EXPERIMENT, TRIAL
from sweeplet.results.contenders import find_ties
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary
from tests.behaviour import versions
from tests.behaviour.cleanups import folders, keep, settle
from tests.behaviour.confirmations import TWO, is_fresh, lucky, repeats, start
from tests.behaviour.restores import WAYS
from tests.sim.world import template

pytestmark = pytest.mark.slow


def invalidate(world, number, value="true"):
    world.annotate(number, invalidate=value)
    world.run(1)
    return world.finish()


def verdict(status):
    return status.confirmation.phase, [each.trial for each in status.confirmation.contenders]


def test_fresh_seeds_overturn_a_lucky_best(world):
    start(world, confirm=None)
    before = world.finish()
    world.edit(search={"confirm": {}})
    status = world.finish()
    assert (before.best.trial, status.best.trial) == ("exp-2", "exp-1")
    assert verdict(status) == ("Confirmed", ["exp-1", "exp-2", "exp-3"])
    own = [trial.status.value for trial in repeats(world) if trial.spec.repeat_of == 1]
    best = status.best
    assert (best.value, best.standard_deviation, best.repeats) == (fmean(own), stdev(own), 4)
    assert best.interval.high - best.value == pytest.approx(3.1824 * stdev(own) / 2, rel=1e-4)
    seeds = Counter(trial.spec.seed for trial in world.trials())
    assert sorted(seeds.values()) == [1, 1, 1, 3, 3, 3, 3]
    assert "It beats exp-2, exp-3" in status.message
    assert status.display.progress == before.display.progress
    world.edit(search={"confirm": None})
    assert (world.finish().best, world.status().confirmation) == (before.best, None)


def test_seeds_are_paired_and_more_can_be_added(world):
    async def shared_luck(process):
        x, seed = process.params["x"], process.env["SWEEPLET_SEED"]
        own = Random(f"{x} {seed}").gauss(0, 0.01)
        process.print(f"loss={(x == 3) + Random(seed).gauss(0, 100) + own}")

    start(world, shared_luck, confirm={"top": 3, "seeds": 2})
    world.finish()
    world.edit(search={"confirm": {"seeds": 4}})
    contenders = world.finish().confirmation.contenders
    assert [(each.tied, each.seeds) for each in contenders] == [(False, 4), (True, 4), (False, 4)]
    assert (contenders[2].trial, len(repeats(world))) == ("exp-3", 12)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"objectives": [{"metric": "loss", "direction": "Minimize", "target": 0.8}]}, "Target"),
        ({"budget": {"patience": 2}}, "PatienceSpent"),
        ({"budget": {"duration": "8s"}}, "DurationElapsed"),
        ({"budget": {"trials": 3}, "podsPerTrial": 2}, "BudgetSpent"),
        ({"budget": {"trials": 3}, "workers": {}, "template": template(command=["t"])}, "Budget"),
    ],
)
def test_it_follows_every_kind_of_end_and_leaves_that_end_alone(world, spec, reason):
    start(world, size=9, **spec)
    status = world.finish()
    assert (status.best.trial, status.best.repeats, len(repeats(world))) == ("exp-1", 2, 4)
    assert status.reason.startswith(reason)
    assert ("misses the target of 0.8" in status.message) == (reason == "Target")
    world.delete(TRIAL, "exp-2")
    world.run(60)
    assert (world.finish().best, world.status().reason) == (status.best, status.reason)


@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband", "ASHAStopping", "MedianStopping"])
def test_under_a_scheduler_the_winner_is_trained_fully_and_keeps_its_files(world, scheduler):
    fidelity, search = {"name": "epoch", "max": 3}, {"scheduler": {"name": scheduler}}
    start(world, search=search, fidelity=fidelity, budget={"trials": 3}, **keep(1))
    best = settle(world).best
    assert (best.parameters, best.fidelity) == ({"x": 1}, 3)
    assert world.cluster.volumes[best.checkpoint.path] == {"epoch": 3}
    own = {str(t.spec.number) for t in world.trials() if t.spec.parameters == {"x": 1}}
    assert {folder.partition("-")[0] for folder in folders(world)} <= own


def test_a_loser_whose_files_are_gone_trains_once_more_when_it_comes_to_win(world):
    start(world, budget={"trials": 3}, **keep(1))
    settle(world)
    invalidate(world, 1)
    best = settle(world).best
    assert best.parameters == {"x": 2}
    assert world.cluster.volumes[best.checkpoint.path]
    assert Counter(trial.spec.repeat_of for trial in repeats(world)) == {1: 2, 2: 3, 3: 2}


@pytest.mark.parametrize("scheduler", [None, {"name": "ASHA", "eta": 2}])
def test_every_contender_gets_each_fold_equally_often(world, scheduler):
    async def folded(process):
        seed, fold = int(process.env["SWEEPLET_SEED"]), int(process.env["SWEEPLET_REPEAT"])
        process.print(f"loss={process.params['x'] + 10 * fold + seed % 97 / 1000}")

    search, budget = {"repeats": 2, "scheduler": scheduler}, {"trials": 3 if scheduler else 4}
    start(world, folded, search=search, budget=budget, confirm={"top": 2, "seeds": 3})
    status = world.finish()
    assert sorted(int(t.status.value) for t in repeats(world)) == [1, 1, 2, 2, 11, 11, 12, 12]
    assert (status.best.trial, status.best.repeats, int(status.best.value)) == ("exp-1", 4, 6)
    assert not status.confirmation.contenders[1].tied


def test_a_search_that_goes_on_is_confirmed_again_with_the_repeats_that_still_hold(world):
    parameters = [{"name": "x", "type": "Choice", "values": [3, 2, 1]}]
    start(world, parameters=parameters, budget={"trials": 2})
    assert world.finish().best.trial == "exp-2"
    world.edit(budget={"trials": 3})
    world.await_running(3, step=0)
    assert (world.status().confirmation, world.status().best.repeats) == (None, None)
    assert verdict(world.finish()) == ("Confirmed", ["exp-3", "exp-2"])
    assert len(repeats(world)) == 6
    assert invalidate(world, 3).best.trial == "exp-2"
    assert invalidate(world, 3, value="false").best.trial == "exp-3"
    assert len(repeats(world)) == 6
    assert invalidate(world, 100_005).best.repeats == 2
    assert repeats(world)[-1].spec.seed == repeats(world)[4].spec.seed


def test_repeats_hold_under_a_new_version_only_if_it_agrees(world):
    async def versioned(process):
        noise = int(process.env["SWEEPLET_SEED"]) % 97 / 1000
        process.print(
            f"loss={process.params['x'] + noise + 50 * ('3' in process.container['image'])}"
        )

    def change_image(image):
        world.edit(template=template(image=image))
        status = world.finish()
        return status.best, sum(trial.spec.confirms for trial in repeats(world))

    start(world, versioned, size=2, budget={"trials": 2})
    before = world.finish().best
    assert change_image("train:2") == (before, 4)
    best, count = change_image("train:3")
    assert (best.value, best.repeats, count) == (pytest.approx(before.value + 50), 2, 6)
    assert change_image("train:1")[0] == before


def test_repeats_of_a_version_that_was_never_compared_do_not_hold(world):
    async def noisy(process):
        return await versions.shifted(process, int(process.env["SWEEPLET_SEED"]) % 97 / 1000)

    versions.start(world, size=2, trainer=noisy)
    versions.deploy(world, "10")
    world.edit(search={"confirm": TWO}, template=template(image="train:20", command=["t"]))
    assert int(world.finish().best.value) == 21
    best = versions.deploy(world, "0").best
    assert (best.trial, int(best.value), best.repeats) == ("exp-1", 1, 2)
    world.edit(search={"confirm": None})
    world.finish()
    experiment = Experiment.from_api(world.store.get(EXPERIMENT, "ml", "exp"))
    summaries = [TrialSummary.of(each, experiment.spec, b"") for each in world.trials()]
    assert find_ties(experiment, TrialIndex(experiment.spec, summaries)) is None


def test_a_raise_of_the_fidelity_needs_new_repeats(world):
    start(world, size=2, fidelity={"name": "epoch", "max": 2})
    world.finish()
    world.edit(fidelity={"max": 3})
    assert world.finish().best.fidelity == 3
    assert [trial.status.fidelity for trial in repeats(world)] == [2] * 4 + [3] * 4


def test_a_point_that_fails_on_a_fresh_seed_cannot_win_until_that_is_retried(world):
    async def fragile(process):
        return 1 if (process.trial, process.attempt) == ("exp-100002", 1) else await lucky(process)

    start(world, fragile, confirm={"top": 2, "seeds": 4})
    status = world.finish()
    assert (status.best.trial, len(repeats(world))) == ("exp-2", 5)
    assert "exp-1 is ruled out, since trial 100002 failed" in status.message
    world.annotate(100_002, retry="true")
    assert (world.finish().best.trial, len(repeats(world))) == ("exp-1", 8)


def test_if_every_contender_breaks_a_constraint_the_best_is_not_confirmed(world):
    start(world, constraints=[{"metric": "size", "max": 0.5}])
    status = world.finish()
    assert (status.confirmation.phase, status.best.repeats) == ("NoneLeft", None)
    assert "Nothing is confirmed. exp-1 is ruled out, since trial 100002 broke" in status.message


def test_a_deleted_repeat_runs_again_but_tidying_up_afterwards_changes_nothing(world):
    start(world)
    world.await_running(100_002, step=0)
    world.delete(TRIAL, "exp-100001")
    status = world.finish()
    assert [each.seeds for each in status.confirmation.contenders] == [2, 2]
    for number, name in [(100_003, "exp-1"), (1, "exp-100002"), (2, "exp-100002")]:
        world.delete(TRIAL, f"exp-{number}")
        world.run(30)
        assert world.finish().best == status.best.but(trial=name)
    for trial in world.trials():
        world.delete(TRIAL, trial.metadata.name)
    world.run(30)
    assert (world.finish().best.value, world.trials()) == (status.best.value, [])


def test_suspension_holds_it_and_a_stopped_repeat_rules_out_its_point(world):
    start(world)
    world.await_running(100_002, step=0)
    world.edit(suspend=True)
    world.run(60)
    assert (world.status().phase, world.status().confirmation.phase) == ("Suspended", "Running")
    world.annotate(100_003, stop="true")
    world.edit(suspend=False)
    assert world.finish().confirmation.contenders[1].ruled_out == "trial 100003 was cancelled"


@pytest.mark.parametrize(("folds", "drift"), [(1, 0.01), (2, 0)])
def test_a_script_that_ignores_its_seed_is_told_so(world, folds, drift):
    async def exact(process):
        process.print(f"loss={process.params['x'] + drift * is_fresh(process)}")

    start(world, exact, size=2, search={"repeats": folds})
    status = world.finish()
    assert (status.confirmation.phase, status.confirmed) == ("SeedIgnored", ())
    assert "fresh seeds changed no value" in status.message
    assert "SeedNotPassed" in [each.reason for each in status.warnings]


def test_a_point_that_lacks_a_seed_does_not_contend(world):
    async def one_fold(process):
        return int(process.env["SWEEPLET_REPEAT"]) or await lucky(process)

    start(world, one_fold, size=1, search={"repeats": 2})
    assert "Nothing is confirmed, since no point has all" in world.finish().message
    assert not repeats(world)


def test_it_ends_when_no_more_repeats_can_be_made(world):
    start(world, confirm=None)
    world.finish()
    body = world.store.get(EXPERIMENT, "ml", "exp")
    world.store.change(EXPERIMENT, body, {"status": {"lastRepeatNumber": 100_997}})
    world.edit(search={"confirm": TWO})
    status = world.finish()
    assert (status.confirmation.phase, status.best.trial) == ("OutOfRepeats", "exp-2")


def test_contenders_are_distinct_points_by_the_models_mean(world):
    async def outliers(process):
        x, seed = process.params["x"], process.env["SWEEPLET_SEED"]
        luck = 0 if is_fresh(process) else {7: 6.4, 9: 8.2}.get(x, (-1) ** x)
        process.print(f"loss={x - luck + int(seed) % 97 / 1000}")

    start(world, outliers, size=16, search={"enqueue": [{"x": 1}]}, confirm={"seeds": 2})
    world.finish()
    assert sorted({trial.spec.parameters["x"] for trial in repeats(world)}) == [1, 2, 7]


@WAYS
def test_it_survives_a_restore(world, restore):
    start(world, size=2)
    world.await_running(100_003, step=0)
    restore(world)
    world.run(1)
    assert verdict(world.finish()) == ("Confirmed", ["exp-1", "exp-2"])
    assert len(repeats(world)) == 4
