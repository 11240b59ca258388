"""Editing the parameters and the sampler of a search that has results."""

import json

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.cli.views.overview import format_log_lines
from sweeplet.cli.views.results import format_results_table
from sweeplet.kube.api import EXPERIMENT
from sweeplet.operations.results.dataframes import build_dataframe
from sweeplet.operations.results.study import build_study
from sweeplet.operations.status.watch import WatchState
from tests.report.cases import Case
from tests.sim import backup
from tests.sim.world import World, prints, template

X = {"name": "x", "type": "Float", "min": 1, "max": 2}
MOVED = X | {"min": 5, "max": 6}
DEPTH = {"name": "depth", "type": "Int", "min": 1, "max": 9, "default": 4}


def choice(*values, **fields):
    return {"name": "kind", "type": "Choice", "values": list(values), **fields}


def apply(world, *parameters, sampler="Random", trials=3, search=None, **spec):
    search = {"sampler": {"name": sampler}, "seed": 1} | (search or {})
    world.apply(parameters=list(parameters), search=search, budget={"trials": trials}, **spec)


def points(world):
    return [trial.spec.parameters for trial in world.trials()]


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["Random", "Sobol", "TPE", "CMAES", "GP"])
def test_new_trials_lie_in_the_new_space_and_an_old_result_stays_best(world, sampler):
    apply(world, X)
    before = world.finish().best
    search = {"sampler": {"name": sampler}}
    world.edit(parameters=[MOVED, DEPTH], search=search, budget={"trials": 6})
    assert world.finish().best == before
    assert [5 <= p["x"] <= 6 and "depth" in p for p in points(world)] == [False] * 3 + [True] * 3


@pytest.mark.slow
def test_the_sampler_knows_old_points_by_their_defaults(world):
    whole = X | {"type": "Int", "max": 6}
    apply(world, whole, trials=6)
    world.finish()
    world.edit(parameters=[whole, choice("a", "b", default="a")], budget={"trials": 99})
    assert world.finish().reason == "SpaceExhausted"
    assert sorted((p["x"], p["kind"]) for p in points(world)[6:]) == [(x, "b") for x in range(1, 7)]


def test_a_grid_runs_exactly_its_new_points(world):
    whole = X | {"type": "Int"}
    apply(world, whole, sampler="Grid", trials=99)
    world.finish()
    world.edit(parameters=[whole | {"min": 2, "max": 3}, choice("a", "b", default="a")])
    assert world.finish().reason == "SpaceExhausted"
    assert [(p["x"], p["kind"]) for p in points(world)[2:]] == [(2, "b"), (3, "a"), (3, "b")]
    world.edit(parameters=[whole | {"max": 3}, choice("a", default="a")])
    assert world.finish().last_trial_number == 5


def test_a_grid_that_follows_another_sampler_runs_what_that_left(world):
    apply(world, X | {"type": "Int", "max": 6})
    world.finish()
    world.edit(search={"sampler": {"name": "Grid"}}, budget={"trials": 99})
    world.finish()
    assert sorted(point["x"] for point in points(world)) == [1, 2, 3, 4, 5, 6]


def test_an_old_trial_runs_again_with_its_own_values_and_the_defaults(world):
    rate = X | {"name": "rate", "max": 1, "when": {"parameter": "kind", "values": ["a"]}}
    world.train_with(prints("", exit_code=1))
    apply(world, choice("a"), rate, trials=1)
    world.finish()
    weights = choice(None, "even") | {"name": "weights"}
    args = ["${params}", "${params.depth}"]
    world.edit(parameters=[choice("b"), DEPTH, weights], template=template(args=args))
    world.train_with(prints("loss=1"))
    world.annotate(1, retry="true")
    assert world.finish().best.trial == "exp-1"
    expected = ["--kind=a", "--depth=4", "--weights=null", "--rate=1", "4"]
    assert world.cluster.processes[-1].argv == expected


def test_an_entry_that_has_run_may_lie_outside_and_one_that_has_not_may_not(world):
    apply(world, X, trials=1, search={"enqueue": [{"x": 1}]})
    world.finish()
    entries = [{"x": 1}, {"x": 5}]
    world.edit(parameters=[MOVED, DEPTH], search={"enqueue": entries}, budget={"trials": 2})
    assert world.finish().reason == "BudgetSpent"
    assert points(world) == [{"x": 1}, {"x": 5, "depth": 4}]
    world.edit(search={"enqueue": [*entries, {"x": 2}]})
    world.run(5)
    assert "enqueue[2]: x: 2.0 is out of range" in world.status().message


def test_a_default_of_another_type_is_named_and_can_be_corrected(world):
    apply(world, X, DEPTH | {"default": "deep"}, trials=1)
    world.run(5)
    assert world.status().message == 'spec.parameters[1].default: "deep" is not a whole number'
    world.edit(parameters=[X, DEPTH])
    assert world.finish().holds("Complete")


def test_trials_outside_the_space_are_adopted(world):
    apply(world, X, search={"enqueue": [{"x": 1}]})
    before = world.finish().best
    world.edit(parameters=[MOVED, DEPTH], budget={"trials": 4})
    world.finish()
    world.store.create(EXPERIMENT, backup.delete_keeping_trials(world))
    status = world.finish()
    assert (status.best, status.reason, status.trials.succeeded) == (before, "BudgetSpent", 4)


def test_run_does_not_print_the_end_of_the_search_as_it_was_before_the_edit(world):
    apply(world, X, trials=1)
    world.finish()
    world.edit(parameters=[MOVED])
    edited = Experiment.from_api(world.store.get(EXPERIMENT, "ml", "exp"))
    lines = format_log_lines(WatchState(experiment=edited))
    assert lines == ["exp waits for the operator to see its new spec"]


def test_tables_studies_and_the_report_hold_every_trial():
    rate = X | {"name": "rate", "when": {"parameter": "kind", "values": [[1]]}}
    with World() as world:
        apply(world, X | {"min": -1, "max": 0}, choice([1]), rate)
        world.finish()
        world.edit(parameters=[MOVED | {"log": True}, choice("b"), DEPTH], budget={"trials": 5})
        world.finish()
        experiment = Experiment.from_api(world.store.get(EXPERIMENT, "ml", "exp"))
        trials, now = world.trials(), world.loop.now()
    frame = build_dataframe(experiment, trials)
    assert list(frame["params.depth"][:3]) == [4] * 3
    assert list(frame["params.rate"].notna()) == [True] * 3 + [False] * 2
    study = build_study(experiment, trials)
    assert [t.params["x"] for t in study.trials] == list(frame["params.x"])
    assert (study.best_params["kind"], study.best_params["depth"]) == ("[1]", 4)
    header, best, *_ = map(str.split, format_results_table(experiment, trials))
    assert (header[3:], best[4:6]) == (["x", "kind", "depth", "rate"], ["[1]", "4"])
    view = Case(experiment, trials, now=now).view()
    assert all(None not in row[4:7] for row in view["table"]["rows"])
    assert "NaN" not in json.dumps(view)
