"""`${trial.repeat}`, and ASHA over a point's seeds or folds."""

import runpy
from pathlib import Path

import pytest
import yaml

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import RepeatPurpose
from sweeplet.kube.api import EXPERIMENT, TRIAL
from sweeplet.workload.new_trial import build_manifest, build_repeat
from tests.behaviour.restores import WAYS
from tests.behaviour.versions import deploy, shifted
from tests.sim.world import grid, template

EXAMPLE = Path(__file__).parents[2] / "examples/digits"
BY_FOLD = template(command=["train", "${params}", "--fold=${trial.repeat}"])


async def cross_validate(process):
    """Each fold is harder than the last by 100, which is more than any two points differ."""
    await process.work(1)
    process.print(f"loss={process.params['x'] + 100 * int(process.env['SWEEPLET_REPEAT'])}")


def train_again(world, number):
    experiment = Experiment.from_api(world.store.get(EXPERIMENT, "ml", "exp"))
    original = next(each for each in world.trials() if each.spec.number == number)
    trial = build_repeat(experiment, 100_001, original, RepeatPurpose.RERUN)
    world.store.create(TRIAL, build_manifest(experiment, trial))
    world.run(1)
    return world.finish()


@pytest.mark.slow
@pytest.mark.parametrize("workers", [None, {}])
def test_each_trial_is_told_its_fold_and_needs_no_seed(world, workers):
    world.train_with(cross_validate)
    spec = grid(2) | {"search": {"sampler": {"name": "Grid"}, "repeats": 2}}
    world.apply(**spec, template=BY_FOLD, workers=workers)
    world.finish()
    status = train_again(world, 4)
    assert (world.values(), status.warnings) == ([1, 101, 2, 102, 102], ())
    folds = [p.argv[-1] for p in world.cluster.processes if p.trial]
    assert folds == [f"--fold={n}" for n in (0, 1, 0, 1, 1)]


def halve(world, size=40, sampler="Random", trainer=cross_validate, **spec):
    world.train_with(trainer)
    search = {"sampler": {"name": sampler}, "scheduler": {"name": "ASHA"}, "repeats": 5, "seed": 1}
    world.apply(**grid(size) | {"search": search, "template": BY_FOLD} | spec)


def list_folds(world):
    """The folds that each x has had, in order."""
    folds = {}
    for trial in world.trials():
        folds.setdefault(trial.spec.parameters["x"], []).append(trial.spec.repeat or 0)
    return folds


def assert_the_best_point_won(world):
    status, folds = world.finish(), list_folds(world)
    x = min(folds)
    assert (status.best.parameters, status.best.repeats) == ({"x": x}, 5)
    assert (status.best.value, status.warnings) == (x + 200, ())
    assert all(each == list(range(len(each))) for each in folds.values())
    return status


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec", [{"parallelism": 4}, {"parallelism": 2, "workers": {}}, {"podsPerTrial": 2}]
)
def test_only_contenders_get_further_folds_and_the_budget_counts_them(world, spec):
    halve(world, budget={"trials": 17}, **spec)
    status = assert_the_best_point_won(world)
    assert (status.reason, status.display.progress) == ("BudgetSpent", "17/17")
    assert len(list_folds(world)) >= 5
    assert len({(trial.spec.repeat, trial.spec.seed) for trial in world.trials()}) == 5


def test_the_least_budget_completes_one_point_and_a_repeat_keeps_its_fold(world):
    halve(world, budget={"trials": 5}, parallelism=3)
    assert_the_best_point_won(world)
    assert train_again(world, 4).best.repeats == 5
    assert world.values()[-1] == world.values()[3]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"size": 7, "parallelism": 3}, "SpaceExhausted"),
        ({"size": 2}, "SpaceExhausted"),
        ({"budget": {"patience": 4}}, "PatienceSpent"),
        ({"budget": {"duration": "50s"}}, "DurationElapsed"),
        (
            {"objectives": [{"metric": "loss", "direction": "Minimize", "target": 203}]},
            "TargetReached",
        ),
    ],
)
def test_the_winner_has_every_fold_whatever_ends_the_search(world, spec, reason):
    halve(world, sampler="Grid", **spec)
    assert assert_the_best_point_won(world).reason == reason
    assert len(list_folds(world)) == spec.get("size") or "size" not in spec


@pytest.mark.slow
def test_a_sampler_is_not_misled_by_an_easy_first_fold(world):
    halve(world, 90, "GP", budget={"trials": 26})
    assert assert_the_best_point_won(world).best.parameters == {"x": 1}


@pytest.mark.slow
def test_a_point_that_fails_or_breaks_a_constraint_gets_no_more(world):
    async def trainer(process):
        x, fold = process.params["x"], int(process.env["SWEEPLET_REPEAT"])
        await cross_validate(process)
        process.print(f"ms={9 * (x == 2)}")
        return int((x, fold) == (1, 1))

    halve(world, 6, "Grid", trainer, constraints=[{"metric": "ms", "max": 1}])
    best, folds = world.finish().best, list_folds(world)
    assert (best.parameters, best.repeats, folds[2]) == ({"x": 3}, 5, [0])
    assert len(folds[1]) < 5


@pytest.mark.slow
def test_the_front_has_only_points_with_every_fold(world):
    async def trainer(process):
        await cross_validate(process)
        process.print(f"ms={-process.params['x']}")

    objectives = [{"metric": name, "direction": "Minimize"} for name in ("loss", "ms")]
    halve(world, trainer=trainer, objectives=objectives, budget={"trials": 20})
    front = world.finish().pareto_front
    whole = sorted(x for x, folds in list_folds(world).items() if len(folds) == 5)
    assert sorted(each.values for each in front) == [(x + 200, -x) for x in whole] != []


@pytest.mark.slow
def test_a_withdrawn_fold_is_trained_again_and_a_deleted_one_changes_no_verdict(world):
    halve(world, 3, "Grid")
    best = world.finish().best
    last = max(t.spec.number for t in world.trials() if t.spec.first_trial == 1)
    for value, trials in (("true", 1), ("false", 0)):
        before = len(world.trials())
        world.annotate(last, invalidate=value)
        world.run(1)
        assert (world.finish().best, len(world.trials())) == (best, before + trials)
    for number in (last, before, 1):
        world.delete(TRIAL, f"exp-{number}")
        world.run(5)
        assert (world.status().best, world.status().reason) == (best, "SpaceExhausted")


@pytest.mark.slow
def test_an_enqueued_point_goes_first_and_keep_spares_the_winner(world):
    halve(world, budget={"trials": 12}, checkpoints={"claimName": "store", "keep": 1})
    world.until(lambda: world.status().last_trial_number == 12)
    world.edit(budget={"trials": 17}, search={"enqueue": [{"x": 1}]})
    assert assert_the_best_point_won(world).best.trial == "exp-13"
    world.run(600)
    kept = [t.spec.parameters["x"] for t in world.trials() if not t.status.files_deleted_at]
    assert kept == [1] * 5


@pytest.mark.slow
@WAYS
def test_a_restored_search_goes_on_with_the_same_points(world, restore):
    halve(world, budget={"trials": 9})
    world.finish()
    restore(world)
    world.edit(budget={"trials": 15})
    world.until(lambda: world.status().last_trial_number == 15)
    assert_the_best_point_won(world)


@pytest.mark.slow
def test_a_warm_start_takes_no_mean_of_fewer_folds(world):
    halve(world, 4, "Grid")
    world.finish()
    search = {"repeats": 5, "warmStart": [{"experiment": "exp"}]}
    world.apply("next", **grid(9) | {"search": search}, budget={"trials": 5}, template=BY_FOLD)
    status = world.finish("next")
    assert (status.trials.imported, status.better_import.value) == (5, 201)


@pytest.mark.slow
def test_a_confirmation_trains_each_fold_of_the_complete_points(world):
    async def trainer(process):
        await process.work(1)
        fold, seed = (int(process.env[f"SWEEPLET_{name}"]) for name in ("REPEAT", "SEED"))
        process.print(f"loss={process.params['x'] + 100 * fold + seed / 2**35}")

    halve(world, 4, "Grid", trainer)
    world.finish()
    world.edit(search={"confirm": {"top": 2, "seeds": 6}})
    world.run(1)
    best = world.finish().best
    assert (best.parameters, best.repeats, round(best.value)) == ({"x": 1}, 10, 201)


@pytest.mark.slow
def test_a_new_version_has_the_old_winner_complete_its_folds_again(world):
    async def trainer(process):
        await shifted(process, extra=100 * int(process.env["SWEEPLET_REPEAT"]))

    halve(world, 2, "Grid", trainer, template=template(image="train:0", command=["t"]))
    world.finish()
    best = deploy(world, "1000").best
    assert (best.parameters, best.repeats, best.value) == ({"x": 1}, 5, 1201)


@pytest.mark.slow
def test_the_cross_validation_example(world, monkeypatch, capsys):
    async def trainer(process):
        await process.work(1)
        monkeypatch.setattr("sys.argv", process.argv[process.argv.index("fold.py") :])
        runpy.run_path(str(EXAMPLE / "fold.py"), run_name="__main__")
        process.print(capsys.readouterr().out.strip())

    world.train_with(trainer)
    spec = yaml.safe_load((EXAMPLE / "folds.yaml").read_text())["spec"]
    world.apply(**spec | {"search": spec["search"] | {"seed": 1}, "budget": {"trials": 10}})
    status = world.finish()
    assert (status.trials.succeeded, status.best.repeats) == (10, 5)
    assert status.best.value > 0.95
    assert status.best.standard_deviation > 0
