"""Under the GP sampler, ASHA promotes by forecast. Its promises are in test_scheduler_contract."""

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
