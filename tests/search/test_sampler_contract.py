"""What every sampler promises. A new sampler joins by adding its name to SAMPLERS."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sweeplet import search
from sweeplet.search import ActiveWhen, Choice, Float, Int, Observation, Slot, Space, TrialState

SAMPLERS = [
    "Random",
    "Grid",
    "Sobol",
    "GP",
    "GP+ASHA",
    "GP+MedianStopping",
    "TPE",
    "TPE+Hyperband",
    "CMAES",
    "PriorBand+ASHA",
    "PriorBand+MedianStopping",
]
pytestmark = pytest.mark.parametrize("name", SAMPLERS)
quick = settings(
    max_examples=6,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)

FINITE = [
    Float(name="constant", low=0.1, high=0.1, log=True),
    Float(name="tenths", low=-0.3, high=0.75, step=0.1),
    Float(name="fine", low=0, high=1, step=1e-30),
    Float(name="coarse", low=1e16, high=1e16 + 8, step=0.5),
    Int(name="one", low=4, high=4),
    Int(name="stepped", low=-5, high=9, step=3),
    Int(name="log", low=1, high=1024, log=True),
    Int(name="huge", low=-(2**53), high=2**53),
    Int(name="far", low=2**53 - 3, high=2**53, log=True),
    Choice(name="only", values=([],)),
    Choice(name="json", values=(True, 1, None, "a", [1, 2], {"a": [0.5]})),
]
CONTINUOUS = [
    Float(name="unit", low=0, high=1),
    Float(name="rate", low=1e-300, high=1e300, log=True),
    Float(name="wide", low=-1.7e308, high=1.7e308),
]
SMALL = [
    Int(name="x", low=1, high=6, log=True),
    Int(name="n", low=0, high=1),
    Choice(name="y", values=(True, 1, [1]), when=ActiveWhen("x", (1, 6))),
    Int(name="z", low=1, high=2, when=ActiveWhen("y", (True, [1]))),
]
OUTCOMES = [
    *[(TrialState.DONE, (loss,)) for loss in (-1e308, 0.0, 0.0, 0.5, 2.0, math.nan, -math.inf)],
    (TrialState.DONE, ()),
    (TrialState.FAILED, ()),
    (TrialState.VOID, ()),
    (TrialState.RUNNING, ()),
]


def make_sampler(name, *, space, seed):
    sampler, _, scheduler = name.partition("+")
    scheduler = search.make_scheduler(scheduler or None, low=1, high=3)
    return search.make_sampler(sampler, space=space, seed=seed, scheduler=scheduler)


def usable(name, dimensions):
    if name == "CMAES":
        return [d for d in dimensions if not isinstance(d, Choice) and not d.when]
    return [d for d in dimensions if name != "Grid" or d.count]


def slots(first, count):
    return [Slot(number=number, index=number - 1) for number in range(first, first + count)]


def observe(number, point, state=TrialState.RUNNING, losses=()):
    rungs = dict.fromkeys((1,) if number % 3 else (1, 3), losses[0]) if losses else {}
    return Observation(number=number, point=point, state=state, losses=losses, rungs=rungs)


def constrain(trial, violation):
    scores = {rung: search.Score((loss,), (violation,)) for rung, loss in trial.rungs.items()}
    return replace(trial, violations=(violation,), scores=scores) if trial.losses else trial


def stored(point):
    """The point as the API server gives it back: keys sorted, and 1.0 as 1."""

    def parse(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    return json.loads(json.dumps(point, sort_keys=True), parse_float=parse)


@st.composite
def searches(draw, name):
    """A space, a seed, a history with trials missing and in every state, and some free slots."""
    rng = draw(st.randoms(use_true_random=True))
    dimensions = [Int(name="room", low=1, high=50)]
    for dimension in rng.sample(usable(name, FINITE + CONTINUOUS), 5):
        parent = rng.choice(dimensions)
        if name != "CMAES" and not isinstance(parent, Float) and rng.random() < 0.4:
            values = tuple(parent.draw(rng) for _ in range(20))[: 20 if parent.count > 6 else 2]
            dimension = replace(dimension, when=ActiveWhen(parent.name, values))
        if name not in ("Grid", "Sobol") and rng.random() < 0.5:
            confidence = rng.choice(["Low", "Medium", "High"])
            dimension = replace(dimension, prior=dimension.draw(rng), confidence=confidence)
        dimensions.append(dimension)
    space = Space(dimensions)
    assert space.find_errors() == []
    seed = draw(st.integers(0, 2**63))
    count = draw(st.sampled_from([40, 30, 12, 0]))
    points = make_sampler(name, space=space, seed=seed).suggest([], slots(1, count))
    history = [
        observe(number, point, *rng.choice(OUTCOMES))
        for number, point in enumerate(points, start=1)
        if rng.random() > 0.1
    ]
    if rng.random() < 0.5:
        history = [constrain(trial, rng.choice([-1.0, 0.0, 0.5, math.inf])) for trial in history]
    return space, seed, history, slots(count + 1, 4)


@pytest.mark.slow
@quick
@given(data=st.data())
def test_points_are_in_the_space_typed_and_new(name, data):
    space, seed, history, free = data.draw(searches(name))
    points = make_sampler(name, space=space, seed=seed).suggest(history, free)
    for point in points:
        assert space.find_error(point) is None
        assert json.dumps(point, allow_nan=False) == json.dumps(space.typed(point))
    keys = {space.key(point) for point in points}
    assert len(points) == len(keys) == len(free)
    assert keys.isdisjoint(space.key(trial.point) for trial in history)


@pytest.mark.slow
@quick
@given(data=st.data())
def test_a_batch_equals_single_calls_with_a_restart_before_each(name, data):
    space, seed, history, free = data.draw(searches(name))
    batch = make_sampler(name, space=space, seed=seed).suggest(history, free)
    history = [replace(trial, point=stored(trial.point)) for trial in history]
    for slot, expected in zip(free, batch, strict=True):
        [point] = make_sampler(name, space=space, seed=seed).suggest(history, [slot])
        assert json.dumps(point) == json.dumps(expected)
        history.append(observe(slot.number, stored(point)))


@pytest.mark.slow
def test_one_sampler_gives_the_same_points_in_many_threads(name):
    sampler = make_sampler(name, space=Space(usable(name, FINITE)), seed=1)
    points = sampler.suggest([], slots(1, 12))
    history = [
        observe(n, point, TrialState.DONE, (n % 5,)) for n, point in enumerate(points, start=1)
    ]
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(lambda _: sampler.suggest(history, slots(13, 2)), range(4)))
    assert batches == [sampler.suggest(history, slots(13, 2))] * 4


@pytest.mark.slow
@pytest.mark.parametrize("state", [TrialState.RUNNING, TrialState.DONE, TrialState.FAILED])
def test_a_finite_space_is_spent_without_repeats(name, state):
    space = Space(usable(name, SMALL))
    sampler = make_sampler(name, space=space, seed=3)
    history = []
    for slot in slots(1, space.size):
        [point] = sampler.suggest(history, [slot])
        losses = (point["x"],) if state is TrialState.DONE else ()
        history.append(observe(slot.number, point, state, losses))
    assert len({space.key(trial.point) for trial in history}) == space.size
    with pytest.raises(ValueError, match="point"):
        sampler.suggest(history, slots(space.size + 1, 1))


def test_imported_results_are_numbered_below_zero_and_are_not_tried_again(name):
    first = 20 if name == "Grid" else 0  # A grid is given the indexes of its untried points.
    free = [Slot(number=i + 1, index=first + i) for i in range(4)]
    space = Space([Int(name="x", low=1, high=24)])
    history = [observe(-x, {"x": x}, TrialState.DONE, (x,)) for x in range(20, 0, -1)]
    batch = make_sampler(name, space=space, seed=0).suggest(history, free)
    assert sorted(point["x"] for point in batch) == [21, 22, 23, 24]
    for slot, point in zip(free, batch, strict=True):
        assert make_sampler(name, space=space, seed=0).suggest(history, [slot]) == [point]
        history.append(observe(slot.number, point))


def test_the_last_free_point_is_found(name):
    space = Space([Int(name="x", low=1, high=1000, log=True)])
    history = [observe(x, {"x": x}, TrialState.DONE, (x,)) for x in range(1, 1000)]
    assert make_sampler(name, space=space, seed=0).suggest(history, slots(1000, 1)) == [{"x": 1000}]


def test_a_retried_trial_teaches_as_if_it_had_never_failed(name):
    space = Space(usable(name, FINITE))
    sampler = make_sampler(name, space=space, seed=2)
    points = sampler.suggest([], slots(1, 20))
    history = [
        observe(n, point, TrialState.DONE, (n % 7,)) for n, point in enumerate(points, start=1)
    ]
    for state in (TrialState.FAILED, TrialState.RUNNING):
        sampler.suggest([observe(1, points[0], state), *history[1:]], slots(21, 1))
    fresh = make_sampler(name, space=space, seed=2)
    assert sampler.suggest(history, slots(21, 2)) == fresh.suggest(history, slots(21, 2))


def test_an_empty_space_never_runs_out(name):
    history = [observe(number, {}, TrialState.DONE, (number,)) for number in range(1, 21)]
    assert make_sampler(name, space=Space([]), seed=0).suggest(history, slots(21, 3)) == [{}] * 3
