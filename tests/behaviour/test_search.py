"""An Experiment from its first Trial to its end, when nothing goes wrong."""

import pytest

from sweeplet.kube.api import EXPERIMENT, JOB, TRIAL
from tests.sim.world import World, grid, template

LR = [{"name": "x", "type": "Float", "min": 0.001, "max": 1, "log": True}]


def points(world):
    return [trial.spec.parameters for trial in world.trials()]


def test_a_grid_runs_each_point_once_whatever_the_budget(world):
    world.apply(**grid(8), parallelism=5, budget={"trials": 20})
    status = world.finish()
    assert world.values() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert (status.phase, status.trials.succeeded, status.display.progress) == (
        "Succeeded",
        8,
        "8/8",
    )
    assert (status.best.trial, status.best.value, status.best.parameters) == ("exp-1", 1, {"x": 1})
    assert status.holds("Complete")
    assert len(world.cluster.processes) == 8


def test_the_best_follows_the_direction(world):
    world.apply(**grid(3), objectives=[{"metric": "loss", "direction": "Maximize"}])
    assert world.finish().best.trial == "exp-3"


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["Random", "TPE"])
def test_a_small_space_is_spent_without_repeats(world, sampler):
    spec = grid(14) | {"search": {"sampler": {"name": sampler}}}
    world.apply(**spec, parallelism=5, budget={"trials": 50})
    assert "Every point was tried" in world.finish().message
    assert sorted(world.values()) == list(range(1, 15))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sampler", "deleted_after", "all_tried"),
    [("Random", 6, False), ("TPE", 6, False), ("Grid", 6, True), ("Random", 10, True)],
)
def test_it_claims_that_every_point_was_tried_only_if_it_knows(
    world, sampler, deleted_after, all_tried
):
    spec = grid(10) | {"search": {"sampler": {"name": sampler}, "seed": 0}}
    world.apply(**spec, budget={"trials": deleted_after})
    world.finish()
    for number in range(1, 6):
        world.delete(TRIAL, f"exp-{number}")
    world.edit(budget={"trials": 20})
    message = world.finish().message
    assert (len({p.params["x"] for p in world.cluster.processes}) == 10) == all_tried
    assert ("Every point was tried" in message) == all_tried
    assert ("may have been tried twice" in message) != all_tried


@pytest.mark.slow
def test_slots_that_are_free_at_once_get_distinct_points(world):
    world.apply(parameters=LR, search=None, parallelism=5, budget={"trials": 20})
    world.finish()
    assert len({point["x"] for point in points(world)}) == 20


def test_min_equal_to_max_is_a_constant(world):
    constant = {"name": "c", "type": "Float", "min": 0.5, "max": 0.5}
    world.apply(parameters=[*LR, constant], search=None, budget={"trials": 3})
    world.finish()
    assert [point["c"] for point in points(world)] == [0.5] * 3


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["Random", "TPE"])
def test_a_restart_after_every_trial_changes_no_point(sampler):
    def search(*, restarts):
        with World() as world:
            seeded = {"sampler": {"name": sampler}, "seed": 7}
            world.apply(parameters=LR, search=seeded, budget={"trials": 14})
            for ended in range(1, 15) if restarts else ():
                world.until(lambda n=ended: world.status().trials.succeeded >= n)
                world.operator.stop()
                world.operator.start()
            world.finish()
            return [(trial.spec.parameters["x"], trial.spec.seed) for trial in world.trials()]

    undisturbed = search(restarts=False)
    assert search(restarts=True) == undisturbed
    assert len(set(undisturbed)) == 14


def test_a_sweep_with_no_objective_or_parameters_differs_only_in_seeds(world):
    async def silent(process):
        await process.work(1)

    world.train_with(silent)
    world.apply(objectives=None, parameters=None, search=None, budget={"trials": 3})
    status = world.finish()
    assert (status.phase, status.trials.succeeded, status.best) == ("Succeeded", 3, None)
    assert len({process.env["SWEEPLET_SEED"] for process in world.cluster.processes}) == 3


def test_reaching_the_target_cancels_the_rest(world):
    async def slower_as_x_grows(process):
        await process.work(100 * process.params["x"])
        process.print(f"loss={process.params['x']}")

    world.train_with(slower_as_x_grows)
    objective = {"metric": "loss", "direction": "Minimize", "target": 1}
    world.apply(**grid(9), objectives=[objective], parallelism=3)
    status = world.finish()
    assert [t.status.phase for t in world.trials()] == ["Succeeded", "Cancelled", "Cancelled"]
    assert (status.phase, status.holds("Complete")) == ("Succeeded", True)
    assert not any(life.is_running for life in world.cluster.pods.values())


@pytest.mark.slow
def test_a_larger_budget_runs_exactly_the_difference(world):
    world.apply(parameters=LR, search=None, parallelism=4, budget={"trials": 10})
    world.finish()
    before = world.trials()
    world.edit(budget={"trials": 15})
    assert world.finish().trials.succeeded == 15
    assert world.trials()[:10] == before
    assert len(world.cluster.processes) == 15


def test_a_budget_lowered_to_what_has_started_finishes(world):
    world.apply(**grid(50), budget={"trials": 50})
    world.await_running(3)
    world.edit(budget={"trials": 1})
    assert world.finish().trials.succeeded == 3


def test_lower_parallelism_lets_running_trials_finish(world):
    world.apply(**grid(6), parallelism=4)
    world.await_running(4)
    world.edit(parallelism=1)
    world.await_running(5)
    assert [t.status.phase for t in world.trials()[:4]] == ["Succeeded"] * 4
    assert world.trial(6) is None
    world.finish()
    assert len(world.cluster.processes) == 6


def test_a_billion_points_with_a_budget_of_ten_start_at_once(world):
    parameters = [{"name": name, "type": "Int", "min": 1, "max": 1000} for name in "xyz"]
    world.apply(parameters=parameters, budget={"trials": 10}, parallelism=10)
    world.run(1)
    assert len(world.jobs()) == 10


@pytest.mark.slow
def test_enqueued_points_run_next_and_once(world):
    world.apply(**grid(3) | {"search": {"sampler": {"name": "Grid"}, "enqueue": [{"x": 3}]}})
    world.finish()
    assert world.values() == [3, 1, 2, 3]
    world.edit(search={"enqueue": [{"x": 2}, {"x": 3}]})
    world.finish()
    assert world.values() == [3, 1, 2, 3, 2]


def test_enqueued_points_wait_for_budget(world):
    world.apply(**grid(3), budget={"trials": 1})
    world.finish()
    world.edit(search={"enqueue": [{"x": 3}]})
    assert "Raise the budget to run 1 enqueued trial" in world.finish().message
    world.edit(budget={"trials": 2})
    world.finish()
    assert world.values() == [1, 3]


def test_deleted_trials_are_spent_and_nothing_runs_in_their_place(world):
    world.apply(**grid(4))
    world.await_running(2)
    world.delete(TRIAL, "exp-1")
    world.delete(TRIAL, "exp-2")
    status = world.finish()
    assert world.values() == [3, 4]
    assert (status.trials.deleted, status.display.progress) == (2, "4/4")
    assert len(world.cluster.processes) == 4


def test_tidying_up_a_finished_experiment_changes_nothing(world):
    world.apply(**grid(2))
    before = world.finish()
    world.operator.stop()
    world.delete(TRIAL, "exp-1")
    world.delete(TRIAL, "exp-2")
    world.operator.start()
    world.run(60)
    assert (world.status().phase, world.status().best) == ("Succeeded", before.best)
    assert world.trials() == []


@pytest.mark.slow
@pytest.mark.parametrize("operator_is_down", [False, True])
def test_an_experiment_created_again_inherits_nothing(world, operator_is_down):
    world.apply(**grid(3), parallelism=3)
    world.await_running(3)
    if operator_is_down:
        world.operator.stop()
    world.delete(EXPERIMENT, "exp")
    world.apply(parameters=[{"name": "x", "type": "Int", "min": 7, "max": 8}])
    world.operator.start()
    assert world.finish().trials.deleted == 0
    assert world.values() == [7, 8]
    assert world.outcomes(1) == ["Completed"]


@pytest.mark.parametrize(("kind", "name"), [(TRIAL, "exp-1"), (JOB, "exp-1-1")])
def test_a_name_held_by_a_stranger_is_waited_for(world, kind, name):
    spec = {"experiment": "exp", "number": 1, "parameters": {}, "seed": 1}
    if kind == JOB:
        spec = {"suspend": True, "template": {"spec": {"containers": [{"image": "a"}]}}}
    stranger = world.store.create(
        kind, {"metadata": {"name": name, "namespace": "ml"}, "spec": spec}
    )
    world.apply()
    world.run(60)
    advice = "under another name" if kind == TRIAL else f"Waiting for {name} to be deleted"
    assert advice in world.status().message
    assert world.store.get(kind, "ml", name)["metadata"]["uid"] == stranger["metadata"]["uid"]
    assert world.store.get(kind, "ml", name)["spec"] == stranger["spec"]
    world.delete(kind, name)
    assert world.finish().best.value == 1


def test_a_finished_experiment_is_never_written_again(world):
    world.apply(**grid(3))
    world.finish()
    world.run(30)
    writes = len(world.operator.api.writes)
    world.operator.stop()
    world.operator.start()
    world.run(3600)
    assert len(world.operator.api.writes) == writes


def test_events_tell_the_story(world):
    world.apply(**grid(2), template=template(args=["${params}"]))
    world.finish()
    world.run(1)  # An Event follows the status that it tells of.
    assert [reason for reason, _ in world.events("exp")] == ["Started", "NewBest", "Succeeded"]


def test_a_slow_sampler_stalls_only_its_own_new_trials(world):
    world.apply(**grid(2))
    world.await_running(1)
    world.loop.thread_delay = 300
    world.until(lambda: "sampler" in world.status().message)
    assert world.trial(1).phase == "Succeeded"
    world.loop.thread_delay = 0.01
    world.apply("other")
    world.finish("other", within=30)
    assert world.finish().trials.succeeded == 2


def test_a_failing_sampler_says_so_and_is_asked_again(world, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sweeplet.plan.experiment.new_trials.make_sampler", lambda *_, **__: 1 / 0)
        patch.setattr(world.defects, "emit", lambda record: None)
        world.apply()
        world.run(30)
        assert world.status().message == "The sampler failed: ZeroDivisionError: division by zero"
    assert world.finish().phase == "Succeeded"


def test_an_enqueued_point_runs_in_a_spent_space_whatever_was_deleted(world):
    world.apply(**grid(2) | {"search": {"sampler": {"name": "Random"}}}, budget={"trials": 50})
    world.finish()
    world.edit(search={"enqueue": [{"x": 1}]})
    world.finish()
    world.delete(TRIAL, "exp-3")
    world.edit(search={"enqueue": [{"x": 2}]})
    world.finish()
    assert world.trial(4).value == 2
