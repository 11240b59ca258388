"""The schedulers avoid sorting and cache what they can. Neither may change a decision."""

import math
from random import Random

import pytest

from sweeplet.search import Observation, RemainingBudget, TrialState, make_scheduler
from tests.search import plain_schedulers as plain


def draw_trial(rng, scheduler, number, *, weights, digits):
    (state,) = rng.choices(list(TrialState), weights)
    rungs = scheduler.rungs
    first = last = rungs.index(scheduler.first_fidelity(number)) if scheduler.pauses else 0
    while last + 1 < len(rungs) and rng.random() < 0.8 / scheduler.eta:
        last += 1
    reached = rungs[first : last + (state is TrialState.DONE or rng.random() < 0.3)]
    fidelity = rungs[last] if scheduler.pauses else rungs[-1]
    steps = range(1, int(rng.expovariate(0.5)) + 1)
    return Observation(
        number=number,
        point={},
        state=state,
        fidelity=None if last == first and rng.random() < 0.1 else fidelity,
        rungs={r: round(rng.random(), digits) if rng.random() < 0.9 else math.inf for r in reached},
        curve=tuple((step, round(rng.random(), digits)) for step in steps),
        cleared=rng.choice((0, *reached)),
    )


@pytest.mark.parametrize("name", plain.RULES)
@pytest.mark.parametrize("seed", range(40))
def test_it_decides_as_the_plain_rules_do_while_the_history_changes(name, seed, monkeypatch):
    monkeypatch.setattr("sweeplet.search.schedulers.block_cache._SIZE", 1 + seed % 16)
    rng = Random(seed)
    high = rng.choice([1, 3, 9, 27, 100])
    scheduler = make_scheduler(name, low=1, high=high, eta=rng.choice([2, 3, 4]))
    weights = [rng.choice([0, 0.01, 0.3]), 1, rng.choice([0, 0.1, 30]), rng.choice([0, 0.1])]
    style = {"weights": weights, "digits": rng.choice([0, 1, 9])}
    last = rng.choice([2, 5, 12, 40, 100, 200])
    trials = {n: draw_trial(rng, scheduler, n, **style) for n in range(1, last + 1)}
    for _ in range(12):
        history = [trials[number] for number in sorted(trials)]
        assert scheduler.pruned(history, last_number=last) == plain.pruned(
            name, scheduler, history, last_number=last
        )
        if scheduler.pauses:
            fidelity = rng.choice([None, rng.randint(0, high), rng.randint(0, 4 * high)])
            budget = RemainingBudget(
                trials=rng.choice([0, 0, 5]), fidelity=fidelity, resumes=rng.random() < 0.5
            )
            ask = {"last_number": last, "slots": rng.choice([1, 4, 100]), "budget": budget}
            expected = plain.allocate(name, scheduler, history, **ask)
            assert scheduler.allocate(history, **ask) == expected
        last += rng.choice([0, 0, 1, 3])
        for number in (rng.randint(1, last), rng.randint(1, last), last):
            trials[number] = draw_trial(rng, scheduler, number, **style)
        trials.pop(rng.randint(1, 2 * last), None)
