"""Imported results: `search.warmStart`, and what they do and do not count for."""

import statistics

import pytest

from sweeplet.api.trial import ImportedResult
from sweeplet.kube.api import EXPERIMENT, TRIAL
from sweeplet.results.imported import Imported, list_observations
from sweeplet.search import Observation, TrialState
from tests.sim import backup as b
from tests.sim.world import grid

OLD = [{"experiment": "old"}]
ASHA = {
    "parameters": [{"name": "x", "type": "Float", "min": 1, "max": 4}],
    "fidelity": {"name": "epoch", "max": 4},
    "budget": {"trials": 4},
}


async def train(process):
    await process.work(1)
    epoch = f"epoch={process.fidelity} " if process.fidelity else ""
    process.print(f"{epoch}loss={process.params['x']}")


def run_old(world, **spec):
    world.train_with(train)
    world.apply("old", **spec)
    world.finish("old")


def warm(size, sampler="Grid", **search):
    return grid(size) | {"search": {"sampler": {"name": sampler}, "warmStart": OLD, **search}}


def list_points(world, *, imported):
    return sorted(t.spec.parameters["x"] for t in world.trials(imported=imported))


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["Grid", "Random", "Sobol", "TPE", "GP"])
def test_imported_points_are_not_tried_cost_nothing_and_are_never_best(world, sampler):
    run_old(world, **grid(3))
    world.apply(**warm(5, sampler), budget={"trials": 4}, parallelism=2)
    status = world.finish()
    assert list_points(world, imported=True) == [1, 2, 3]
    assert list_points(world, imported=False) == [4, 5]
    assert (status.reason, status.display.progress) == ("SpaceExhausted", "2/2")
    assert (status.trials.succeeded, status.trials.imported, status.trials.deleted) == (2, 3, 0)
    assert status.best.value == 4
    for trial in world.trials(imported=True):
        x = trial.spec.parameters["x"]
        assert trial.spec.imported_from == f"old, trial {x}"
        assert (trial.status.phase, trial.status.value, trial.status.attempts) == (
            "Succeeded",
            x,
            (),
        )


@pytest.mark.slow
def test_the_first_trials_already_know_where_to_look(world):
    space = {"parameters": [{"name": "x", "type": "Float", "min": 0, "max": 1}]}
    run_old(world, **space, search={"sampler": {"name": "Sobol"}, "seed": 1}, budget={"trials": 20})
    search = {"sampler": {"name": "TPE"}, "seed": 1, "warmStart": OLD}
    world.apply(**space, search=search, budget={"trials": 5})
    world.finish()
    assert statistics.median(list_points(world, imported=False)) < 0.15


@pytest.mark.slow
def test_what_does_not_fit_is_left_out_with_its_reason(world):
    run_old(world, **grid(3))
    parameters = [
        {"name": "x", "type": "Float", "min": 2, "max": 4, "step": 1},
        {"name": "y", "type": "Choice", "values": ["a"], "default": "a"},
    ]
    world.apply(**warm(0) | {"parameters": parameters})
    (record,) = world.finish().warm_start
    assert (record.imported, record.left_out) == (2, 1)
    assert record.reasons[0].startswith("trial 1: x: 1.0 is out of range")
    assert list_points(world, imported=False) == [4]


def test_a_source_that_gives_nothing_is_a_warning(world):
    run_old(world, **grid(1))
    world.apply(**warm(1), objectives=[{"metric": "x", "direction": "Maximize"}], suspend=True)
    world.run(5)
    messages = {w.reason: w.message for w in world.status().warnings}
    assert messages["NothingImported"].endswith("trial 1: it has no value of x")


def test_nothing_starts_until_a_missing_source_is_taken_out(world):
    world.apply(**warm(1))
    world.run(30)
    assert "no Experiment old" in world.status().message
    assert not world.trials()
    world.edit(search={"warmStart": None})
    assert world.finish().trials.succeeded == 1


@pytest.mark.slow
def test_repeats_keep_their_seeds_together_and_show_their_spread(world):
    run_old(world, **grid(1))

    async def noisy(process):
        await process.work(1)
        process.print(f"loss={process.params['x'] + noise.pop()}")

    noise = [0.0, 0.2, 0.4]
    world.train_with(noisy)
    world.apply(**warm(2, repeats=3))
    best = world.finish().best
    assert list_points(world, imported=False) == [2, 2, 2]
    assert (best.value, best.standard_deviation) == pytest.approx((2.2, 0.2))


@pytest.mark.slow
def test_imported_results_take_no_part_in_rungs(world):
    search = {"sampler": {"name": "Random"}, "scheduler": {"name": "ASHA", "eta": 2}, "seed": 3}
    run_old(world, **ASHA, search=search)
    world.apply(**ASHA, search=search | {"warmStart": OLD})
    status = world.finish()
    assert status.trials.imported == 4
    own = [(t.status.phase, t.status.rungs) for t in world.trials()]
    assert own == [(t.status.phase, t.status.rungs) for t in world.trials("old")]
    assert status.fidelity.spent == world.status("old").fidelity.spent


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["TPE", "GP"])
def test_they_teach_under_a_scheduler_with_constraints(world, sampler):
    run_old(world, **ASHA | {"budget": {"trials": 12}}, search={"sampler": {"name": "Sobol"}})
    search = {"sampler": {"name": sampler}, "scheduler": {"name": "ASHA"}, "warmStart": OLD}
    world.apply(**ASHA, search=search, constraints=[{"metric": "loss", "min": 2}])
    status = world.finish()
    assert (status.trials.imported, status.last_trial_number) == (12, 4)


@pytest.mark.parametrize("restore", [b.sweeplet_restore, b.velero])
def test_they_outlast_their_source_and_a_restore(world, restore):
    run_old(world, **grid(2))
    world.apply(**warm(4), budget={"trials": 1})
    world.finish()
    world.delete(EXPERIMENT, "old")
    world.run(30)
    backup = b.back_up(world)
    b.lose_the_namespace(world)
    world.run(5)
    b.replay(world, restore(world, backup))
    world.run(20)
    world.edit(budget={"trials": 4})
    status = world.finish()
    assert (status.trials.imported, status.trials.deleted) == (2, 0)
    assert list_points(world, imported=False) == [3, 4]
    assert all(body["metadata"]["ownerReferences"] for body in world.store.list(TRIAL))
    assert sorted(t.status.value for t in world.trials(imported=True)) == [1, 2]


def test_a_kill_at_any_moment_imports_each_once(world):
    run_old(world, **grid(3))
    world.apply(**warm(4))
    for pause in range(30):
        world.run(pause * 0.004)
        world.operator.stop()
        world.operator.start()
    assert world.finish().warm_start[0].imported == 3
    assert list_points(world, imported=True) == [1, 2, 3]
    assert list_points(world, imported=False) == [4]


@pytest.mark.parametrize("action", ["retry", "stop"])
def test_a_request_about_one_is_refused_and_reopens_nothing(world, action):
    run_old(world, **grid(1))
    world.apply(**warm(2))
    before, (trial,) = world.finish(), world.trials(imported=True)
    world.annotate(trial.metadata.name.removeprefix("exp-"), **{action: "true"})
    world.run(10)
    (after,) = world.trials(imported=True)
    assert (after.is_asked, after.status.last_request.accepted) == (False, False)
    assert after.status.but(last_request=None) == trial.status
    assert (world.status(), "Resumed" in dict(world.events("exp"))) == (before, False)


@pytest.mark.parametrize("breaks", [1, 2, 3])
def test_with_repeats_a_point_is_infeasible_if_any_of_its_results_is(breaks):
    imported = []
    for n in (1, 2, 3):
        result = ImportedResult(metrics={"loss": n, "ms": 3 if n == breaks else 1})
        seen = Observation(
            number=0,
            point={"x": 1},
            state=TrialState.DONE,
            losses=(n,),
            violations=(result.metrics["ms"] / 2 - 1,),
        )
        imported.append(Imported(name=str(n), origin="", point={}, result=result, observation=seen))
    (point,) = list_observations(imported, repeats=3)
    assert (point.losses, point.violations) == ((2,), (0.5,))


def test_a_missing_source_stalls_the_search_and_uses_none_of_its_time(world):
    world.apply(**warm(2), budget={"duration": "20s"})
    world.run(30)
    status = world.status()
    assert (status.phase, status.reason) == ("Pending", "WarmStartUnread")
    assert status.holds("Stalled")
    world.apply("old", budget={"trials": 0})
    assert world.finish().trials.succeeded == 2


def test_a_better_imported_result_is_named_until_its_point_has_run_here(world):
    run_old(world, **grid(2))
    world.apply(**warm(3))
    status = world.finish()
    assert (status.best.value, status.better_import.value) == (3, 1)
    assert 'is better, with loss 1, but it did not run here. To prove it, add {"x":1}' in (
        status.message
    )
    world.edit(search={"enqueue": [status.better_import.parameters]})
    status = world.finish()
    assert (status.best.value, status.better_import) == (1, None)
