"""`search.where`, `budget.patience`, and grids whose space is edited."""

import pytest

from sweeplet.kube.api import TRIAL
from tests.sim.world import grid, prints


def whole(name, low, high, **more):
    return {"name": name, "type": "Int", "min": low, "max": high, **more}


def points(world):
    return [tuple(trial.spec.parameters.values()) for trial in world.trials()]


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["Grid", "Random", "Sobol", "TPE", "CMAES", "GP"])
def test_exactly_the_points_that_pass_are_tried(world, sampler):
    world.train_with(prints("loss=1"))
    search = {"sampler": {"name": sampler}, "where": "width % heads == 0"}
    parameters = [whole("width", 1, 6), whole("heads", 1, 4)]
    world.apply(parameters=parameters, search=search, budget={"trials": 99}, parallelism=4)
    assert world.finish().reason == "SpaceExhausted"
    assert sorted(points(world)) == [(w, h) for w in range(1, 7) for h in range(1, 5) if w % h == 0]


def test_a_narrow_part_of_a_continuous_space_is_found(world):
    world.train_with(prints("loss=1"))
    parameters = [{"name": "a.b-c", "type": "Float", "min": 0, "max": 1}]
    search = {"sampler": {"name": "TPE"}, "where": "params['a.b-c'] < 0.003"}
    world.apply(parameters=parameters, search=search, budget={"trials": 12}, parallelism=4)
    assert world.finish().trials.succeeded == 12
    assert max(points(world)) < (0.003,)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("where", "said"),
    [
        ("x > 9", "no point passes it"),
        ("y > 1", "undeclared reference to 'y', at character 1"),
        ("x +", "Syntax error"),
        ("x > 1 and x < 3", "CEL, with &&, ||, ! and ==, over the parameters x, m"),
        ("x * 0.5 < 1.0", "100.0 to mix an Int with a Float"),
        ("x", "not true or false"),
        ("m > 0", "has(params.n)"),
        ("[x].all(a, a > 0)", "all() loops"),
    ],
)
def test_a_bad_expression_stalls_the_search_until_it_is_corrected(world, where, said):
    parameters = [whole("x", 1, 3), whole("m", 1, 1, when={"parameter": "x", "values": [1]})]
    world.apply(parameters=parameters, search={"sampler": {"name": "Grid"}, "where": where})
    world.run(30)
    status = world.status()
    assert (status.holds("Stalled"), status.holds("Finished"), world.trials()) == (True, False, [])
    assert said in status.message
    world.edit(search={"where": "has(params.m) || x == 3"})
    world.finish()
    assert points(world) == [(1, 1), (3,)]


@pytest.mark.slow
def test_a_loosened_expression_runs_exactly_the_new_points(world):
    world.apply(parameters=[whole("x", 1, 5)], search=grid(1)["search"] | {"where": "x % 2 == 0"})
    world.finish()
    world.edit(search={"where": "x != 2 && x != 5"})
    assert world.finish().best.parameters == {"x": 1}
    assert points(world) == [(2,), (4,), (1,), (3,)]


def test_a_grid_does_not_run_the_point_of_a_deleted_trial_again(world):
    world.apply(**grid(4))
    world.await_running(3)
    world.delete(TRIAL, "exp-1")
    world.delete(TRIAL, "exp-3")
    assert world.finish().last_trial_number == 4
    assert points(world) == [(2,), (4,)]


def test_patience_ends_the_search_and_raising_it_goes_on(world):
    async def best_at_three(process):
        await prints(f"loss={abs(process.params['x'] - 3)}")(process)

    world.train_with(best_at_three)
    world.apply(**grid(20), budget={"patience": 4})
    status = world.finish()
    assert (status.reason, status.last_trial_number) == ("PatienceSpent", 7)
    world.delete(TRIAL, "exp-5")
    world.run(60)
    assert (world.status().reason, world.status().last_trial_number) == ("PatienceSpent", 7)
    world.edit(budget={"patience": 5})
    assert world.finish().last_trial_number == 9


def test_patience_counts_points_under_repeats(world):
    search = {"sampler": {"name": "Grid"}, "repeats": 2}
    world.apply(parameters=[whole("x", 1, 9)], search=search, budget={"patience": 2})
    assert world.finish().last_trial_number == 6
