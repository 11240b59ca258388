"""The warning that the best point lies on a bound."""

import json
import shlex

import pytest

from sweeplet.kube.api import EXPERIMENT
from sweeplet.search import Float, Int, Space, smoothing
from sweeplet.search.bounds import list_near_bounds

X = {"name": "x", "type": "Int", "min": 3, "max": 8}
IDLE = {"name": "idle", "type": "Int", "min": 5, "max": 7}
GRID = {"sampler": {"name": "Grid"}}


def search(world, loss, parameters=(IDLE, X), **spec):
    async def trainer(process):
        await process.work(1)
        fold = int(process.env["SWEEPLET_REPEAT"])
        process.print(f"epoch={process.fidelity} loss={loss(process.params['x']) + 50 * fold}")

    world.train_with(trainer)
    world.apply(parameters=list(parameters), **{"search": GRID, "parallelism": 4} | spec)
    return find_warning(world)


def find_warning(world):
    return next((each for each in world.finish().warnings if each.reason == "BestOnBound"), None)


@pytest.mark.slow
def test_the_command_widens_the_range_and_the_warning_goes(world, monkeypatch):
    warning = search(world, lambda x: (x - 9) ** 2)
    assert "move the max of x to 10, and" in warning.message
    *words, patch = shlex.split(warning.command)
    assert words == ["kubectl", "patch", "swexp", "exp", "-n", "ml", "--type=json", "-p"]
    assert json.loads(patch) == [{"op": "replace", "path": "/spec/parameters/1/max", "value": 10}]
    with monkeypatch.context() as quiet:  # A pass with no new result fits no model.
        quiet.delattr(smoothing, "measure_rises")
        body = world.store.get(EXPERIMENT, "ml", "exp")
        world.store.change(EXPERIMENT, body, {"metadata": {"labels": {"a": "b"}}})
        world.run(600)
    world.edit(parameters=[IDLE, X | {"max": 10}], suspend=True)
    world.run(1)
    assert "BestOnBound" not in [each.reason for each in world.status().warnings]
    world.edit(suspend=False)
    assert (find_warning(world), world.status().best.parameters["x"]) == (None, 9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        {"search": GRID | {"repeats": 2}},
        {"search": GRID | {"repeats": 2, "scheduler": {"name": "ASHA"}}},
        {
            "search": GRID | {"scheduler": {"name": "ASHA"}},
            "fidelity": {"name": "epoch", "max": 3},
        },
    ],
)
def test_it_compares_points_on_the_same_folds_and_rungs(world, spec):
    assert "move the min of x to 1, and" in search(world, float, [X], **spec).message


@pytest.mark.slow
def test_a_withdrawn_best_is_not_warned_of(world):
    assert search(world, float, [X])
    world.annotate(1, invalidate="true")
    world.edit(suspend=True)
    world.run(5)
    assert "BestOnBound" not in [each.reason for each in world.status().warnings]


@pytest.mark.parametrize(
    ("kind", "fields", "value", "bound"),
    [
        (Float, {"low": 1e-4, "high": 0.01, "log": True}, 1.1e-4, 1e-5),
        (Float, {"low": 1e-4, "high": 0.01, "log": True}, 0.01, 0.1),
        (Float, {"low": 1e-4, "high": 0.1, "log": True}, 0.1, 0.55),
        (Float, {"low": 1e-3, "high": 1, "log": True}, 1, 10),
        (Float, {"low": 0.1, "high": 0.5}, 0.1, 0.05),
        (Float, {"low": 0.1, "high": 0.5}, 0.5, 0.7),
        (Float, {"low": 0.1, "high": 0.5}, 0.45, None),
        (Float, {"low": 0, "high": 0.5}, 0, None),
        (Float, {"low": 0.5, "high": 0.9}, 0.9, 0.95),
        (Float, {"low": 0.5, "high": 0.99}, 0.99, None),
        (Float, {"low": 0.5, "high": 1}, 1, None),
        (Float, {"low": -4, "high": -1}, -1, -0.5),
        (Float, {"low": -4, "high": -1}, -4, -5.5),
        (Float, {"low": 0.1, "high": 0.55, "step": 0.1}, 0.5, 0.7),
        (Float, {"low": 0.1, "high": 0.5, "step": 0.1}, 0.1, 0),
        (Float, {"low": 1, "high": 1e300, "log": True}, 1e300, None),
        (Int, {"low": 16, "high": 128, "step": 16}, 128, 176),
        (Int, {"low": 16, "high": 128, "step": 16}, 16, None),
        (Int, {"low": 16, "high": 256, "log": True}, 16, 8),
        (Int, {"low": 1, "high": 256, "log": True}, 1, None),
        (Int, {"low": 1, "high": 4}, 1, None),
        (Int, {"low": 0, "high": 4}, 0, None),
        (Int, {"low": 0, "high": 1}, 1, None),
    ],
)
def test_a_bound_moves_by_its_scale_and_steps_and_keeps_natural_limits(kind, fields, value, bound):
    near = list_near_bounds(Space([kind(name="x", **fields)]), {"x": value})
    assert [each.bound for each in near] == [bound] * (bound is not None)
