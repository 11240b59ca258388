"""Constraints on results, and schedulers with several objectives."""

from datetime import UTC, datetime

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.cli.views.results import format_results_table
from sweeplet.kube.api import EXPERIMENT
from sweeplet.report.results import Results
from tests.report.cases import Case
from tests.sim.world import NAMESPACE, World, grid

LIMIT = [{"metric": "ms", "max": 6}]
BOTH = [{"metric": name, "direction": "Minimize"} for name in ("loss", "ms")]


async def train(process):
    """The loss rises with x and the latency falls, so a limit of 6 rules out x below 4."""
    x = process.params["x"]
    for epoch in range(1, (process.fidelity or 1) + 1):
        await process.work(12)
        process.print(f"epoch={epoch} loss={x + 9 / epoch} ms={10 - x}")


@pytest.fixture
def world():
    with World(train) as world:
        yield world


def scheduled(name):
    return {
        "parameters": grid(9)["parameters"],
        "search": {"sampler": {"name": "Grid"}, "scheduler": {"name": name}},
        "fidelity": {"name": "epoch", "max": 9},
    }


def read_experiment(world):
    return Experiment.from_api(world.store.get(EXPERIMENT, NAMESPACE, "exp"))


def show(world):
    experiment, trials = read_experiment(world), world.trials()
    page = Case(experiment, trials, datetime.now(UTC)).view()
    return list(format_results_table(experiment, trials)), str(page)


@pytest.mark.slow
def test_an_infeasible_trial_is_neither_best_nor_a_reached_target(world):
    target = [{"metric": "loss", "direction": "Minimize", "target": 13}]
    world.apply(**grid(6), constraints=LIMIT, objectives=target)
    status = world.finish()
    assert (status.best.trial, status.infeasible, status.trials.succeeded) == ("exp-4", 3, 4)
    assert world.trial(1).message == "Infeasible: ms 9 is above 6"
    table, page = show(world)
    assert table[1].startswith("exp-4")
    assert table[2].endswith("Infeasible: ms 9 is above 6")
    assert "3 infeasible" in page


def test_with_no_feasible_trial_it_names_the_closest(world):
    world.apply(**grid(3), constraints=LIMIT)
    status = world.finish()
    assert status.best is None
    assert "No trial meets the constraints. The closest is exp-3" in status.message
    assert "No trial meets the constraints" in show(world)[1]


@pytest.mark.parametrize("lines", [[], ["ms=1", "ms=nan"]])
def test_a_metric_that_ends_with_no_number_meets_no_constraint(world, lines):
    async def report(process):
        for line in ["loss=1", *lines]:
            process.print(line)

    world.train_with(report)
    world.apply(**grid(1), constraints=LIMIT)
    status = world.finish()
    assert status.best is None
    assert world.trial(1).message == "Infeasible: ms was not reported as a finite number"
    assert ("MetricNotReported" in [each.reason for each in status.warnings]) == (not lines)


def test_one_infeasible_seed_rules_out_its_point(world):
    async def report(process):
        is_slow = process.env["SWEEPLET_TRIAL"] == "exp-2"
        process.print(f"loss={process.params['x']} ms={7 if is_slow else 1}")

    world.train_with(report)
    search = {"sampler": {"name": "Grid"}, "repeats": 2}
    world.apply(**grid(2) | {"search": search}, constraints=LIMIT)
    assert world.finish().best.trial == "exp-3"


@pytest.mark.slow
def test_the_front_holds_only_feasible_trials(world):
    world.apply(**grid(5), constraints=LIMIT, objectives=BOTH)
    assert [each.trial for each in world.finish().pareto_front] == ["exp-4", "exp-5"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ASHA", "Hyperband", "ASHAStopping", "MedianStopping"])
def test_infeasible_trials_do_not_crowd_out_the_best_feasible_one(world, name):
    world.apply(**scheduled(name), constraints=LIMIT)
    best = world.finish().best
    assert (best.trial, best.fidelity) == ("exp-4", 9)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ASHA", "Hyperband", "ASHAStopping"])
def test_with_several_objectives_the_front_lies_at_the_top_rung(world, name):
    world.apply(**scheduled(name), objectives=BOTH)
    front = world.finish().pareto_front
    finished = [t for t in world.trials() if t.status.phase == "Succeeded"]
    assert [(each.trial, each.values) for each in front] == [
        (trial.metadata.name, trial.status.values) for trial in finished
    ]
    assert len(Results(read_experiment(world), world.trials()).front) == len(front) > 0
    # The worst loss has the best latency, so it passes the first rung.
    assert [rung.metrics for rung in world.trial(9).rungs][:2] == [{"ms": 1}] * 2
    assert "Pareto front" in show(world)[1]
