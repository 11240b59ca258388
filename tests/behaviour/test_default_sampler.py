"""With no sampler named, a new search gets GP, and an older one keeps TPE."""

import pytest

from sweeplet.api.names import IDENTITY_ANNOTATION
from sweeplet.kube.api import EXPERIMENT, TRIAL
from tests.behaviour.restores import WAYS
from tests.sim.world import NAMESPACE, World, prints

X = [{"name": "x", "type": "Float", "min": 1, "max": 4}]


def begin(world, **search):
    world.apply(parameters=X, search={"seed": 1, **search}, budget={"trials": 2})
    world.finish()


def go_on(world):
    """The sampler that is recorded after two more trials, and all the points."""
    world.edit(budget={"trials": 4})
    return world.finish().sampler, [trial.spec.parameters for trial in world.trials()]


def with_named(name):
    with World() as world:
        begin(world, sampler={"name": name})
        return go_on(world)


def begin_under_84d0c46(world):
    """That release used TPE, and recorded it nowhere."""
    begin(world, sampler={"name": "TPE"})
    world.operator.stop()
    body = world.store.get(EXPERIMENT, NAMESPACE, "exp")
    unnamed = {"spec": {"search": {"sampler": None}}, "status": {"sampler": None}}
    world.store.change(EXPERIMENT, body, unnamed)
    for kind, name in [(EXPERIMENT, "exp"), (TRIAL, "exp-1"), (TRIAL, "exp-2")]:
        body = world.store.get(kind, NAMESPACE, name)
        world.store.change(kind, body, {"metadata": {"annotations": {IDENTITY_ANNOTATION: None}}})


@pytest.fixture(scope="module")
def expected():
    searches = {name: with_named(name) for name in ("GP", "TPE")}
    assert searches["GP"][1][2:] != searches["TPE"][1][2:]
    return searches


@pytest.mark.slow
def test_a_new_search_gets_gp(expected, world):
    begin(world)
    assert go_on(world) == expected["GP"]


def test_a_sweep_with_no_objective_gets_random(world):
    world.apply(parameters=X, search={}, objectives=None, budget={"trials": 1})
    assert world.finish().sampler == "Random"


@pytest.mark.slow
@pytest.mark.parametrize(("scheduler", "sampler"), [(None, "GP"), ({"name": "ASHA"}, "PriorBand")])
def test_a_prior_under_a_scheduler_gets_priorband_for_good(world, scheduler, sampler):
    world.train_with(prints("loss=1"))
    world.apply(
        parameters=[X[0] | {"prior": 2}],
        search={"scheduler": scheduler} if scheduler else {},
        fidelity={"name": "epoch", "max": 3},
        budget={"trials": 2},
    )
    assert world.finish().sampler == sampler
    world.edit(parameters=X, budget={"trials": 3})
    assert world.finish().sampler == sampler


def test_an_older_search_goes_on_with_tpe(expected, world):
    begin_under_84d0c46(world)
    world.operator.start()
    assert go_on(world) == expected["TPE"]


@pytest.mark.slow
@WAYS
@pytest.mark.parametrize("sampler", ["GP", "TPE"])
def test_a_restored_search_keeps_its_sampler(expected, world, restore, sampler):
    begin(world) if sampler == "GP" else begin_under_84d0c46(world)
    restore(world)
    if sampler == "TPE":
        world.operator.start()
    world.run(120)
    assert go_on(world) == expected[sampler]
