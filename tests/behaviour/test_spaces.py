"""Conditions, priors, repeats and several objectives."""

from statistics import median

import pytest

from sweeplet.kube.api import TRIAL
from tests.sim.world import grid, template

OPTIMIZER = [
    {"name": "optimizer", "type": "Choice", "values": ["adam", "sgd"]},
    {
        "name": "momentum",
        "type": "Choice",
        "values": [0.5, 0.9],
        "when": {"parameter": "optimizer", "values": ["sgd"]},
    },
]
UNIT = {"name": "x", "type": "Float", "min": 0, "max": 1}


def test_a_choice_may_be_named_experiment(world):
    choice = {"name": "experiment", "type": "Choice", "values": ["a"]}
    world.apply(parameters=[choice], template=template(args=["${params}"]))
    world.finish()
    assert [process.argv for process in world.cluster.processes] == [["--experiment=a"]]


def test_a_conditional_parameter_exists_only_where_it_applies(world):
    world.apply(
        parameters=OPTIMIZER, template=template(args=["${params}", "${params.momentum:-0}"])
    )
    world.finish()
    assert [process.argv for process in world.cluster.processes] == [
        ["--optimizer=adam", "0"],
        ["--optimizer=sgd", "--momentum=0.5", "0.5"],
        ["--optimizer=sgd", "--momentum=0.9", "0.9"],
    ]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            {"parameters": OPTIMIZER, "template": template(args=["${params.momentum}"])},
            "needs a fallback for the trials that lack it, as in ${params.momentum:-0}",
        ),
        ({"parameters": OPTIMIZER[::-1]}, "spec.parameters[0].when.parameter"),
        (
            {"parameters": [UNIT | {"prior": 2}], "search": None, "budget": {"trials": 1}},
            "spec.parameters[0].prior",
        ),
    ],
)
def test_a_space_that_makes_no_sense_is_named(world, spec, message):
    world.apply(**spec)
    world.run(5)
    assert message in world.status().message
    assert world.trials() == []


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["Random", "Sobol", "TPE", "CMAES"])
def test_every_sampler_runs_to_its_budget(world, sampler):
    search = {"sampler": {"name": sampler}}
    world.apply(parameters=[UNIT], search=search, budget={"trials": 14}, parallelism=3)
    world.finish()
    assert len(set(world.values())) == 14


def test_a_prior_draws_the_search_towards_it(world):
    parameter = UNIT | {"prior": 0.9, "confidence": "High"}
    world.apply(parameters=[parameter], search={"seed": 1}, budget={"trials": 8}, parallelism=8)
    world.finish()
    assert median(world.values()) > 0.7


def repeated(size, **search):
    return grid(size) | {"search": {"sampler": {"name": "Grid"}, "repeats": 3, **search}}


async def second_has_one_lucky_seed(process):
    lucky = process.env["SWEEPLET_TRIAL"] == "exp-4"
    process.print(f"loss={0.5 if lucky else process.params['x']}")


@pytest.mark.slow
@pytest.mark.parametrize("parallelism", [1, 2, 7])
def test_repeats_share_their_seeds_and_the_mean_decides(world, parallelism):
    world.train_with(second_has_one_lucky_seed)
    world.apply(**repeated(2, enqueue=[{"x": 2}]), parallelism=parallelism)
    best = world.finish().best
    trials = [trial.spec for trial in world.trials()]
    assert [trial.parameters["x"] for trial in trials] == [2, 2, 2, 1, 1, 1, 2, 2, 2]
    assert [trial.seed for trial in trials] == [trial.seed for trial in trials[:3]] * 3
    assert len({trial.seed for trial in trials}) == 3
    assert (best.trial, best.value, best.repeats) == ("exp-4", pytest.approx(2.5 / 3), 3)


@pytest.mark.slow
def test_a_lucky_seed_is_neither_the_best_nor_the_target(world):
    world.train_with(second_has_one_lucky_seed)
    objective = {"metric": "loss", "direction": "Minimize", "target": 0.6}
    world.apply(**repeated(2), objectives=[objective])
    status = world.finish()
    assert (status.best.trial, status.best.value, status.trials.succeeded) == ("exp-1", 1, 6)
    world.delete(TRIAL, "exp-2")
    world.run(5)
    assert world.status().best == status.best


@pytest.mark.slow
def test_several_objectives_give_a_bounded_front_that_outlasts_its_trials(world):
    async def trade_off(process):
        x = process.params["x"]
        process.print(f"error={100 - x} speed={-x if x % 10 else -1000}")

    world.train_with(trade_off)
    objectives = [
        {"metric": "error", "direction": "Minimize"},
        {"metric": "speed", "direction": "Maximize"},
    ]
    world.apply(**grid(45), objectives=objectives, parallelism=45)
    status = world.finish()
    front = {member.trial: member.values for member in status.pareto_front}
    assert (len(front), front["exp-1"], front["exp-45"]) == (32, (99, -1), (55, -45))
    assert not front.keys() & {"exp-10", "exp-20", "exp-30", "exp-40"}
    assert (status.best.trial, world.trial(10).values) == ("exp-45", (90, -1000))
    world.delete(TRIAL, "exp-1")
    world.run(5)
    assert "exp-1" in [member.trial for member in world.status().pareto_front]
    writes = len(world.operator.api.writes)
    world.run(700)
    assert len(world.operator.api.writes) == writes
