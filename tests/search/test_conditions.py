"""Conditional parameters: counted exactly, absent when inactive, and checked when declared."""

from itertools import product
from random import Random

import pytest

from sweeplet.search import ActiveWhen, Choice, Float, Int, Slot, Space, make_sampler

OPTIMIZER = Choice(name="optimizer", values=("adam", "sgd"))
SGD = ActiveWhen("optimizer", ("sgd",))
CHAIN = Space(
    [
        OPTIMIZER,
        Choice(name="nesterov", values=(True, False), when=SGD),
        Float(name="momentum", low=0, high=1, when=ActiveWhen("nesterov", (True,))),
    ]
)


def forest(rng):
    dimensions = []
    for name in "abcde":
        parent = rng.choice([None, *dimensions])
        when = parent and ActiveWhen(parent.name, (parent.draw(rng), parent.draw(rng)))
        kinds = [
            Choice(name=name, values=(True, 1, [1])[: rng.randint(1, 3)], when=when),
            Int(name=name, low=2, high=rng.randint(2, 8), step=2, when=when),
        ]
        dimensions.append(rng.choice(kinds))
    return Space(dimensions)


@pytest.mark.parametrize("seed", range(20))
def test_indexes_list_the_full_product_in_order_less_its_inactive_parameters(seed):
    space = forest(Random(seed))
    axes = [[(d.name, d.at(i)) for i in range(d.count)] for d in space.dimensions]
    keys = dict.fromkeys(space.key(dict(items)) for items in product(*axes))
    points = [space.at(index) for index in range(space.size)]
    assert [space.key(point) for point in points] == list(keys)
    assert not any(map(space.find_error, points))


def test_a_huge_conditional_grid_is_never_listed():
    child = Int(name="b", low=1, high=10**9, when=ActiveWhen("a", (5,)))
    space = Space([Int(name="a", low=0, high=10**9), child])
    assert space.size == 2 * 10**9
    assert space.at(4 + 10**9) == {"a": 5, "b": 10**9}
    assert space.at(5 + 10**9) == {"a": 6}


def test_typed_drops_what_is_inactive_all_down_a_chain():
    point = {"optimizer": "adam", "nesterov": True, "momentum": 1}
    assert CHAIN.typed(point) == {"optimizer": "adam"}


@pytest.mark.parametrize(
    ("optimizer", "rest", "problem"),
    [
        ("adam", {}, None),
        ("sgd", {"nesterov": False}, None),
        ("sgd", {}, 'nesterov is missing; it is needed when optimizer is one of ["sgd"]'),
        (
            "adam",
            {"momentum": 0},
            "momentum is used only when nesterov is one of [true]; remove it",
        ),
    ],
)
def test_a_typed_point_has_exactly_the_active_parameters(optimizer, rest, problem):
    misfit = CHAIN.find_error({"optimizer": optimizer, **rest})
    assert (misfit and str(misfit)) == problem


def test_the_finite_branches_of_a_continuous_space_are_not_repeated():
    rare = Float(name="x", low=0, high=1, when=ActiveWhen("n", (300,)))
    space = Space([Int(name="n", low=1, high=300, log=True), rare])
    slots = [Slot(number=number, index=0) for number in range(320)]
    points = make_sampler("Random", space=space, seed=0).suggest([], slots)
    assert len(set(map(space.key, points))) == len(slots)
    assert not any(map(space.find_error, points))


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        ({"prior": 9}, "prior", "9 is out of range; use a value from 0 to 3"),
        ({"prior": 1.5}, "prior", "1.5 is not a whole number"),
        ({"when": ActiveWhen("later", (1,))}, "when.parameter", "declared later; move it above x"),
        ({"when": ActiveWhen("x", (1,))}, "when.parameter", 'use one of ["optimizer"]'),
        ({"when": ActiveWhen("opt", (1,))}, "when.parameter", '"opt" is not an earlier Choice'),
        (
            {"when": ActiveWhen("lr", (1,))},
            "when.parameter",
            '"lr" is not an earlier Choice or Int',
        ),
        ({"when": ActiveWhen("optimizer", ())}, "when.values", "x would never be used"),
        ({"when": ActiveWhen("optimizer", ("SGD",))}, "when.values", 'use one of ["adam", "sgd"]'),
    ],
)
def test_a_flaw_names_its_place_and_the_fix(fields, field, message):
    earlier = [OPTIMIZER, Float(name="lr", low=0, high=1)]
    later = Int(name="later", low=0, high=1)
    [flaw] = Space([*earlier, Int(name="x", low=0, high=3, **fields), later]).find_errors()
    assert (flaw.index, flaw.field) == (2, field)
    assert message in flaw.message
