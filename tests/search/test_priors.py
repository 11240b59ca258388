"""What a prior means to each sampler, and how PriorBand weighs it against the results."""

import math
from dataclasses import replace
from itertools import chain
from statistics import mean, stdev

import pytest

from sweeplet.search import (
    Choice,
    Float,
    Int,
    Observation,
    Slot,
    Space,
    TrialState,
    make_sampler,
    make_scheduler,
)


def suggest(name, dimensions, history=(), *, scheduler=None, count=600):
    scheduler = make_scheduler(scheduler, low=1, high=9)
    sampler = make_sampler(name, space=Space(dimensions), seed=0, scheduler=scheduler)
    first = 101 if history else 1
    slots = [Slot(number=n, index=n - 1) for n in range(first, first + count)]
    return sampler.suggest(history, slots)


def unit(name="x", **fields):
    return Float(name=name, low=0, high=1, **fields)


@pytest.mark.parametrize("name", ["Random", "TPE", "CMAES"])
@pytest.mark.parametrize(
    ("confidence", "spread"), [("Low", 0.27), ("Medium", 0.22), ("High", 0.125)]
)
def test_a_search_starts_from_a_truncated_normal(name, confidence, spread):
    values = [point["x"] for point in suggest(name, [unit(prior=0.5, confidence=confidence)])]
    assert stdev(values) == pytest.approx(spread, abs=0.02)


def test_priors_on_a_log_scale_and_on_a_choice():
    dimensions = [
        Int(name="n", low=1, high=10**8, log=True, prior=1000, confidence="High"),
        Choice(name="c", values=(False, 0, "a", "b"), prior=False),
        unit(),
    ]
    points = suggest("Random", dimensions)
    assert mean(100 <= point["n"] <= 10_000 for point in points) == pytest.approx(0.68, abs=0.05)
    assert mean(point["c"] is False for point in points) == pytest.approx(0.5 + 0.5 / 4, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheduler", "fidelity", "period"),
    [("Hyperband", 1, 2), ("Hyperband", 3, 4), ("Hyperband", 9, 10), ("ASHAStopping", 9, 2)],
)
def test_priorband_explores_in_turn_and_less_the_higher_a_trial_starts(scheduler, fidelity, period):
    points = suggest(
        "PriorBand", [unit(prior=0, confidence="High")], scheduler=scheduler, count=920
    )
    starts_at = make_scheduler(scheduler, low=1, high=9).first_fidelity
    values = [point["x"] for n, point in enumerate(points, 1) if starts_at(n) == fidelity]
    turn = slice(period - 1, None, period)
    assert sorted(int(16 * x) for x in values[turn][:16]) == [*range(16)]
    del values[turn]
    assert max(values) < 0.5


NAMES = [f"x{i}" for i in range(40)]


def bracket(*, trials=9):
    """One bracket of 9, 3 and 1 trials. The best has 0.9 for every parameter."""
    return [
        Observation(
            number=n,
            point=dict.fromkeys(NAMES, 1 - n / 10),
            state=TrialState.DONE,
            rungs=dict.fromkeys((1, 3, 9)[: 1 + (n <= 3) + (n == 1)], n),
        )
        for n in range(1, trials + 1)
    ]


def changes_of_the_incumbent(history, **fields):
    """Their share of all draws. A Medium prior at the same place would spread twice as far."""
    dimensions = [unit(name, **fields) for name in NAMES]
    points = suggest("PriorBand", dimensions, history, scheduler="ASHA", count=300)
    return mean(mean(abs(x - 0.9) for x in point.values()) < 0.125 for point in points)


@pytest.mark.slow
def test_priorband_leaves_the_incumbent_alone_until_a_bracket_of_trials_has_reported():
    running = Observation(number=9, point=dict.fromkeys(NAMES, 0.1), state=TrialState.RUNNING)
    assert changes_of_the_incumbent([*bracket(trials=8), running], prior=0.1) == 0


@pytest.mark.slow
def test_priorband_does_not_wait_for_promotions_to_end():
    history = [replace(trial, rungs={1: trial.number}) for trial in bracket()]
    assert changes_of_the_incumbent(history, prior=0.1) == pytest.approx(0.5, abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize("fate", [{"state": TrialState.FAILED}, {"rungs": {1: 3, 3: math.nan}}])
def test_one_bad_result_at_a_high_rung_does_not_bring_back_a_wrong_prior(fate):
    history = bracket()
    history[2] = replace(history[2], **fate)
    assert changes_of_the_incumbent(history, prior=0.1) == pytest.approx(0.5, abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize(("prior", "share"), [(0.1, 1), (0.9, 0.5), (None, 1)])
def test_priorband_trusts_the_prior_as_far_as_it_explains_the_best_results(prior, share):
    assert changes_of_the_incumbent(bracket(), prior=prior) == pytest.approx(share / 2, abs=0.07)


def test_a_change_to_the_incumbent_moves_every_number_and_keeps_most_choices():
    choices = [Choice(name=f"c{i}", values=tuple(range(10)), prior=9) for i in range(40)]
    kept = {choice.name: 0 for choice in choices}
    history = [replace(trial, point={**trial.point, **kept}) for trial in bracket()]
    dimensions = [*choices, *(unit(name, prior=0.1, confidence="Low") for name in NAMES)]
    changes = suggest("PriorBand", dimensions, history, scheduler="ASHA", count=40)[::2]
    steps = [abs(point[name] - 0.9) for point in changes for name in NAMES]
    assert min(steps) > 0
    assert mean(steps) == pytest.approx(0.08, abs=0.02)
    assert 0.6 < mean(point[name] == 0 for point in changes for name in kept) < 0.8


@pytest.mark.slow
def test_the_incumbent_is_the_best_of_the_highest_rung_with_enough_results():
    history = bracket()
    history[0] = replace(history[0], rungs={1: 4.5, 3: 1})
    history[4] = replace(history[4], rungs={1: 0, 3: 1.5, 9: 0})
    assert changes_of_the_incumbent(history, prior=0.1) == pytest.approx(0.5, abs=0.07)


@pytest.mark.slow
def test_a_better_result_weighs_more_in_judging_the_prior():
    """Of three leaders, the first speaks for the incumbent, and the others for the prior."""
    history = [
        replace(t, point=dict.fromkeys(NAMES, 0.9 if t.number == 1 else 0.1), rungs={1: t.number})
        for t in bracket()
    ]
    share = 3 / (3 + 2 + 1)
    assert changes_of_the_incumbent(history, prior=0.1) == pytest.approx(share / 2, abs=0.04)


def next_changes(dimensions, history):
    """What might come next, on the turns that are not for even cover."""
    scheduler = make_scheduler("ASHA", low=1, high=9)
    sampler = make_sampler("PriorBand", space=Space(dimensions), seed=0, scheduler=scheduler)
    return [sampler.suggest(history, [Slot(number=n, index=n - 1)])[0] for n in range(101, 501, 2)]


@pytest.mark.slow
@pytest.mark.parametrize("fate", [{"rungs": {1: 2}}, {"rungs": {}, "state": TrialState.FAILED}])
def test_priorband_passes_over_changes_that_resemble_bad_results(fate):
    """A flip of x goes furthest from the incumbent, but to a value that always does badly."""
    x = Choice(name="x", values=(0, 1))
    points = [{"x": n % 2, "y": n * 7 % 40 / 100} for n in range(40)]
    history = [
        replace(
            Observation(number=number, point=point, state=TrialState.DONE, rungs={1: 1}),
            **(fate if point["x"] else {}),
        )
        for number, point in enumerate(points, 1)
    ]
    assert mean(point["x"] for point in next_changes([x, unit("y", prior=1)], history)) < 0.03


def results(*groups):
    """Trials at x, each with its losses from the lowest rung up. One with none is running."""
    return [
        Observation(
            number=number,
            point={"x": x},
            state=TrialState.DONE if losses else TrialState.RUNNING,
            rungs=dict(zip((1, 3, 9), losses, strict=False)),
        )
        for number, (x, *losses) in enumerate(chain(*groups), 1)
    ]


def share_below_the_incumbent(history):
    """The incumbent is at 0.5, and the prior is far from all that is good."""
    changes = next_changes([unit(prior=1, confidence="High")], history)
    return mean(point["x"] < 0.5 for point in changes)


@pytest.mark.slow
def test_priorband_passes_over_changes_that_resemble_running_trials():
    reported = [(0.5, loss) for loss in range(9)]
    assert share_below_the_incumbent(results(reported)) == pytest.approx(0.5, abs=0.1)
    assert share_below_the_incumbent(results(reported, [(0.6,), (0.7,), (0.8,)])) > 0.9


def test_trials_that_went_far_neither_attract_nor_repel():
    history = results(
        [(0.5, 0, 0, 0), (0.5, 0, 0, 1), (0.5, 0, 0, 1)],
        [(x, 1, 1, 2) for x in (0.2, 0.3, 0.4)],
        [(x, 2) for x in (0.6, 0.7, 0.8)],
        [(0.5, 3)] * 15,
    )
    assert share_below_the_incumbent(history) == pytest.approx(0.5, abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(("prior", "covering"), [(0.1, 1), (0.9, 0.5)])
def test_even_cover_yields_to_a_prior_that_is_borne_out(prior, covering):
    dimensions = [unit(name, prior=prior) for name in NAMES]
    early = suggest("PriorBand", dimensions, scheduler="ASHA", count=400)[101::2]
    late = suggest("PriorBand", dimensions, bracket(), scheduler="ASHA", count=300)[1::2]
    kept = mean(before == after for before, after in zip(early, late, strict=True))
    assert kept == pytest.approx(covering, abs=0.1)
