"""Spaces: their sizes, when points are equal, and what a user is told about a wrong one."""

import json
import math

import pytest

from sweeplet.search import Choice, Float, Int, Space

SPACE = Space(
    [
        Float(name="lr", low=1e-5, high=1.0, log=True),
        Float(name="dropout", low=0, high=0.58, step=0.1),
        Int(name="width", low=3, high=12, step=4),
        Choice(name="extra", values=(True, 2.0, None, [1], {"a": 1, "b": [False]})),
    ]
)
POINT = {"lr": 1.0, "dropout": 0.3, "width": 7, "extra": 2.0}


@pytest.mark.parametrize(
    ("dimensions", "size"),
    [
        ([], 1),
        ([Float(name="x", low=0, high=1)], None),
        ([Float(name="x", low=0.5, high=0.5, log=True)], 1),
        ([Float(name="x", low=0, high=0.3, step=0.1)], 4),
        ([Float(name="x", low=0, high=0.39, step=0.1)], 4),
        ([Float(name="x", low=0, high=1, step=5)], 1),
        ([Int(name="x", low=-(2**53), high=2**53)], 2**54 + 1),
        ([Int(name="x", low=1, high=8, step=3), Choice(name="y", values=(1, True))], 6),
        (SPACE.dimensions, None),
    ],
)
def test_size(dimensions, size):
    assert Space(dimensions).size == size


def test_different_json_values_have_different_keys():
    values = (True, 1, "1", False, 0, None, "", [], {}, [1], [True], {"a": 1}, [["a", 1]])
    space = Space([Choice(name="x", values=values)])
    assert len({space.key({"x": value}) for value in values}) == len(values)


@pytest.mark.parametrize(
    ("name", "sent", "stored"),
    [
        ("lr", 1.0, 1),
        ("lr", 1.2345678901234567e19, 12345678901234567000),
        ("width", 7.0, 7),
        ("extra", [1.0], [1]),
        ("extra", {"b": [False], "a": 1.0}, {"a": 1, "b": [False]}),
    ],
)
def test_a_key_survives_the_api_server(name, sent, stored):
    assert SPACE.key(POINT | {name: sent}) == SPACE.key(POINT | {name: stored})


def test_typed_restores_order_and_types():
    typed = SPACE.typed({"extra": 2, "width": 7.0, "dropout": 0, "lr": 1})
    assert json.dumps(typed) == '{"lr": 1.0, "dropout": 0.0, "width": 7, "extra": 2.0}'


@pytest.mark.parametrize("change", [{}, {"lr": 1}, {"width": 11.0}, {"extra": None}, {"extra": 2}])
def test_a_point_of_the_space_has_no_problem(change):
    assert SPACE.find_error(POINT | change) is None


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"rl": 1}, '"rl" is not a parameter; remove it or use one of ["lr", "dropout", '),
        ({"lr": "1e-3"}, 'lr: "1e-3" is not a number; use one from 1e-05 to 1.0'),
        ({"lr": True}, "lr: true is not a number"),
        ({"lr": 0}, "lr: 0 is out of range; use a value from 1e-05 to 1.0"),
        ({"lr": math.nan}, "lr: NaN is out of range"),
        ({"dropout": 0.27}, "dropout: 0.27 is off the steps of 0.1 from 0; use 0.3"),
        ({"dropout": 0.58}, "dropout: 0.58 is off the steps of 0.1 from 0; use 0.5"),
        ({"width": 7.5}, "width: 7.5 is not a whole number; use one from 3 to 12"),
        ({"width": math.inf}, "width: Infinity is not a whole number"),
        ({"width": 15}, "width: 15 is out of range"),
        ({"width": 10}, "width: 10 is off the steps of 4 from 3; use 11"),
        ({"extra": 1}, "extra: 1 is not one of the values; use one of [true, 2.0, null, "),
    ],
)
def test_a_problem_names_the_cause_and_the_fix(change, problem):
    assert str(SPACE.find_error(POINT | change)).startswith(problem)


def test_a_missing_parameter_is_named():
    assert (
        str(SPACE.find_error({"lr": 1})) == "dropout is missing; give a value for every parameter"
    )


def test_a_problem_is_one_short_line_whatever_was_typed():
    problem = str(SPACE.find_error(POINT | {"extra": "line\n" * 1000}))
    assert "\n" not in problem
    assert len(problem) < 250
