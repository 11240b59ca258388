"""What the GP sampler learns. The promises of every sampler are in test_sampler_contract."""

import math
from dataclasses import replace
from random import Random
from statistics import median

import pytest

from sweeplet.search import (
    ActiveWhen,
    Choice,
    Float,
    Observation,
    Slot,
    Space,
    TrialState,
    make_sampler,
    make_scheduler,
)
from sweeplet.search.history import Score

X, Y = Float(name="x", low=0, high=1), Float(name="y", low=0, high=1)
PLANE = Space([X, Y])


def done(*losses, **fields):
    return {"state": TrialState.DONE, "losses": losses, **fields}


def suggest(space, history, count=1, scheduler=None):
    slots = [Slot(number=n + 1, index=n) for n in range(len(history), len(history) + count)]
    return make_sampler("GP", space=space, seed=1, scheduler=scheduler).suggest(history, slots)


def search(space, train, trials=25):
    history = []
    for number in range(1, trials + 1):
        [point] = suggest(space, history)
        history.append(Observation(number=number, point=point, **train(**point)))
    return [trial.point for trial in history]


def observe_line(train, count=30):
    xs = [(n + 0.5) / count for n in range(count)]
    return [Observation(number=n, point={"x": x}, **train(x)) for n, x in enumerate(xs, start=1)]


def distance(point, x, y):
    return math.dist((point["x"], point["y"]), (x, y))


@pytest.mark.parametrize("scale", [lambda d: 1e-9 * d, lambda d: math.exp(99 * d)])
def test_it_closes_in_on_a_minimum_whatever_the_scale_of_the_loss(scale):
    points = search(PLANE, lambda x, y: done(scale(math.hypot(x - 0.3, y - 0.6))))
    assert min(distance(point, 0.3, 0.6) for point in points) < 0.03


def test_it_tunes_a_parameter_that_only_the_best_choice_has():
    kind = Choice(name="kind", values=("a", "b", "c"))
    space = Space([kind, replace(X, when=ActiveWhen("kind", ("b",))), Y])
    points = search(space, lambda kind, y, x=2: done(math.hypot(x - 0.8, y - 0.2)))
    assert min(distance(point, 0.8, 0.2) for point in points if "x" in point) < 0.04


@pytest.mark.parametrize("failure", [{"state": TrialState.FAILED}, done(math.nan)])
def test_it_keeps_away_from_where_trials_fail(failure):
    points = search(PLANE, lambda x, y: failure if x > 0.5 else done(math.hypot(x - 0.4, y - 0.5)))
    assert sum(point["x"] > 0.5 for point in points[-10:]) <= 3


@pytest.mark.parametrize(
    "loss", [lambda x, y: x - y, lambda x, y: (x - 0.3) ** 2 + (y - 0.6) ** 2], ids=["edge", "bowl"]
)
def test_with_no_noise_it_spends_few_trials_on_near_copies(loss):
    points = [(p["x"], p["y"]) for p in search(PLANE, lambda x, y: done(loss(x, y)))]
    gaps = [min(math.dist(p, other) for other in points[:n]) for n, p in enumerate(points) if n]
    assert sum(gap < 0.01 for gap in gaps) <= 3


def test_it_closes_in_on_a_narrow_well_in_a_plain():
    space = Space([replace(X, name=name, prior=0.5) for name in "abcdef"])

    def depth(point):
        return math.exp(-8 * math.dist(point.values(), (0.3, 0.4, 0.6, 0.7, 0.3, 0.6)) ** 2)

    points = search(space, lambda **point: done(-depth(point)), trials=24)
    assert max(map(depth, points)) > 0.9


@pytest.mark.slow
def test_when_stalled_it_tries_in_the_best_point_a_value_that_did_badly_elsewhere():
    def train(a, **others):
        total = sum(others.values())
        return done(total + (a if a < 3 else 20 if total else -1))

    space = Space([Choice(name=name, values=(0, 1, 2, 3)) for name in "abcde"])
    assert dict.fromkeys("bcde", 0) | {"a": 3} in search(space, train, trials=50)


def test_it_spreads_out_a_batch():
    history = observe_line(lambda x: done(abs(x - 0.4)), count=6)
    xs = sorted(point["x"] for point in suggest(Space([X]), history, count=3))
    assert xs[-1] - xs[0] > 0.02


def test_one_lucky_result_does_not_outweigh_a_noisy_trend():
    noise = Random(0)
    history = observe_line(lambda x: done(x + noise.gauss(0, 0.2)), count=60)
    history[50] = replace(history[50], losses=(-1.0,))
    assert suggest(Space([X]), history)[0]["x"] < 0.3


@pytest.mark.parametrize("prior", [0.2, 0.8])
def test_a_prior_decides_what_the_results_leave_open(prior):
    space = Space([X, replace(Y, prior=prior, confidence="High")])
    points = search(space, lambda x, y: done(abs(x - 0.5)), trials=14)
    assert median(point["y"] for point in points[6:]) == pytest.approx(prior, abs=0.1)


def test_it_escapes_a_confident_prior_that_is_wrong():
    space = Space([replace(each, prior=0.05, confidence="High") for each in (X, Y)])
    points = search(space, lambda x, y: done(math.hypot(x - 0.9, y - 0.8)), trials=14)
    assert min(distance(point, 0.9, 0.8) for point in points) < 0.1


@pytest.mark.slow
def test_it_finds_the_best_point_that_meets_constraints_of_any_scale():
    points = search(PLANE, lambda x, y: done(x + y, violations=(1e6 * (0.6 - x), 0.3 - y)), 35)
    assert min(p["x"] + p["y"] for p in points if p["x"] >= 0.6 and p["y"] >= 0.3) < 0.95


def test_it_goes_to_the_edge_of_where_when_the_minimum_lies_beyond():
    points = search(Space([X, Y], where="x + y >= 1.0"), lambda x, y: done(math.hypot(x, y)))
    assert all(point["x"] + point["y"] >= 1 for point in points)
    assert min(distance(point, 0, 0) for point in points) < 0.73


def test_it_looks_for_a_feasible_point_first():
    history = observe_line(lambda x: done(x, violations=(0.95 - x,)), count=8)
    assert suggest(Space([X]), history)[0]["x"] > 0.94


def test_it_spreads_along_the_front_of_two_objectives():
    points = search(PLANE, lambda x, y: done(x + y, 1 - x + y), trials=30)
    assert {min(int(3 * p["x"]), 2) for p in points[6:] if p["y"] < 0.02} == {0, 1, 2}


def test_the_highest_rung_overrules_a_misleading_first_one():
    def train(x):
        rungs = {1: 2 + abs(x - 0.2)} | ({9: abs(x - 0.7)} if int(15 * x) % 3 == 0 else {})
        return done(rungs[max(rungs)], rungs=rungs)

    history = observe_line(train, count=15)
    [point] = suggest(Space([X]), history, 1, make_scheduler("ASHA", low=1, high=9))
    assert point["x"] == pytest.approx(0.7, abs=0.08)


def test_a_low_rung_guides_where_the_highest_has_no_results():
    def train(x):
        rungs = {1: 0.1 + abs(x - 0.7)} | ({9: abs(x - 0.7)} if x < 0.1 else {})
        return done(rungs[max(rungs)], rungs=rungs)

    [point] = suggest(Space([X]), observe_line(train), 1, make_scheduler("ASHA", low=1, high=9))
    assert point["x"] == pytest.approx(0.7, abs=0.08)


def test_constraints_count_at_rungs():
    def train(x):
        return done(x, violations=(0.5 - x,), rungs={1: x}, scores={1: Score((x,), (0.5 - x,))})

    [point] = suggest(Space([X]), observe_line(train), 1, make_scheduler("ASHA", low=1, high=9))
    assert point["x"] == pytest.approx(0.5, abs=0.03)


def test_an_old_best_result_is_not_forgotten_in_a_long_history():
    history = observe_line(lambda x: done(abs(x - 0.1)), count=3000)
    history = [trial for trial in history if trial.losses[0] > 0.03]
    assert suggest(Space([X]), history)[0]["x"] == pytest.approx(0.1, abs=0.02)


def test_metrics_that_were_not_reported_or_are_huge_do_no_harm():
    odd = [math.inf, math.nan, 1.7e308, -1.7e308, 0.0, 1e-320]
    history = observe_line(lambda x: done(x, -x, violations=(odd[int(6 * x)], math.inf, 0.0)))
    assert Space([X]).find_error(suggest(Space([X]), history)[0]) is None
