"""Under the GP sampler, ASHA promotes by forecast. Its promises are in test_scheduler_contract."""

import math
from dataclasses import replace

import pytest

from sweeplet.search import (
    Float,
    Observation,
    RemainingBudget,
    Score,
    Space,
    TrialState,
    make_scheduler,
)

LINE = Space([Float(name="x", low=0, high=1)])


def observe(number, x, fidelity):
    """A low x starts fast, and a high one ends well."""
    rungs = {rung: loss for rung, loss in {1: 1 + x, 3: 1 - x}.items() if rung <= fidelity}
    state = TrialState.DONE
    return Observation(number=number, point={"x": x}, state=state, fidelity=fidelity, rungs=rungs)


FINISHED = [observe(n, x, 3) for n, x in enumerate((0.0, 0.2, 0.4, 0.6), start=1)]
HISTORY = FINISHED + [observe(n, (n - 4.5) / 12, 1) for n in range(5, 16)]


def promote(history, space=LINE, fidelity=None):
    budget = RemainingBudget(trials=9, fidelity=fidelity, resumes=True)
    scheduler = make_scheduler("ASHA", low=1, high=3, modelled=space)
    moves = scheduler.allocate(history, last_number=len(history), slots=4, budget=budget)
    return [move.number for move in moves if move.fidelity == 3]


def test_a_slow_starter_that_will_end_well_takes_the_one_free_place():
    assert promote(HISTORY, None) == [5]
    assert promote(HISTORY) == [15]


def test_the_last_of_the_fidelity_goes_to_the_best_forecast():
    assert promote(HISTORY[:14], fidelity=2) == [14]


def test_of_trials_that_are_level_at_a_rung_the_one_that_is_still_improving_goes_on():
    scheduler = make_scheduler("ASHA", low=9, high=27, modelled=LINE)

    def observe_curve(number, slope):
        fidelity = 27 if number <= 3 else 9
        curve = [(step, 1 - slope * math.log(step / 9)) for step in range(1, fidelity + 1)]
        rungs = {step: loss for step, loss in curve if step in scheduler.rungs}
        trial = observe(number, number * 0.618 % 1, fidelity)
        return replace(trial, rungs=rungs, curve=scheduler.thin_curve(curve))

    budget = RemainingBudget(trials=0, fidelity=None, resumes=True)
    for steepest in (5, 9):
        slopes = {1: 0.1, 2: 0.2, steepest: 0.3}
        history = [observe_curve(n, slopes.get(n, 0)) for n in range(1, 13)]
        [move] = scheduler.allocate(history, last_number=12, slots=4, budget=budget)
        assert move.number == steepest


@pytest.mark.parametrize(
    "change",
    [
        lambda t: replace(t, scores={r: Score((loss,), (0.0,)) for r, loss in t.rungs.items()}),
        lambda t: replace(t, point={"x": 2 + t.point["x"]}),
    ],
    ids=["constraints", "outside the space"],
)
def test_raw_losses_decide_where_the_model_cannot(change):
    assert promote(list(map(change, HISTORY))) == [5]
