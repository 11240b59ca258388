"""The test of the first rung finds a useless one, and rarely accuses a useful one."""

import math
from random import Random

import pytest

from sweeplet.search import Observation, TrialState, measure_agreement


def observe(pairs):
    return [
        Observation(number=n, point={}, state=TrialState.DONE, rungs={1: first, 3: later})
        for n, (first, later) in enumerate(pairs, start=1)
    ]


def ever_warns(correlation, seed):
    """The best third go on, and the test is made again as their results come."""
    rng = Random(seed)
    firsts = [first for _ in range(240) if (first := rng.gauss(0, 1)) < -0.43]
    noise = math.sqrt(1 - correlation**2)
    history = observe((first, correlation * first + rng.gauss(0, noise)) for first in firsts)
    return any(measure_agreement(history[:n], 1, 3).is_useless for n in range(10, 81, 5))


@pytest.mark.slow
@pytest.mark.parametrize(("correlation", "low", "high"), [(0, 85, 100), (0.7, 0, 5), (0.9, 0, 0)])
def test_how_many_of_a_hundred_searches_are_warned(correlation, low, high):
    assert low <= sum(ever_warns(correlation, seed) for seed in range(100)) <= high


def test_a_first_rung_at_which_all_tie_is_useless():
    assert measure_agreement(observe((2.3, n) for n in range(50)), 1, 3).is_useless


@pytest.mark.parametrize("later", [0.0, math.nan])
def test_a_later_rung_at_which_all_tie_proves_nothing(later):
    assert measure_agreement(observe((n, later) for n in range(50)), 1, 3) is None


def test_only_the_earliest_trials_count():
    pairs = [(n, n if n < 80 else -n) for n in range(5000)]
    assert measure_agreement(observe(pairs), 1, 3).tau == 1
