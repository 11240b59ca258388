"""How trials map to points when `search.repeats` runs each point with several seeds.

A point starts with consecutive trials: all its repeats, or under ASHA only the first. That count is
the `repeats` of the functions here. Trials, points and seeds are all numbered from 1.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from sweeplet.search.history import Observation, Score


class NextTrial(NamedTuple):
    point: int | None = None
    """The number of the point that gets another repeat, or None for a new point."""
    repeat: int = 0


NEW_POINT = NextTrial()


def point_number(trial: int, repeats: int) -> int:
    return (trial - 1) // repeats + 1


def first_trial(point: int, repeats: int) -> int:
    return (point - 1) * repeats + 1


def sibling_trials(trial: int, repeats: int) -> range:
    """Return the numbers of all the trials of this trial's point, its own included."""
    first = first_trial(point_number(trial, repeats), repeats)
    return range(first, first + repeats)


def seed_number(trial: int, repeats: int) -> int:
    """Return which seed a trial gets. With repeats, every point gets the same seeds."""
    return trial if repeats == 1 else (trial - 1) % repeats + 1


def count_missing_seeds(last_trial: int, repeats: int) -> int:
    """Return how many trials the latest point still needs."""
    return -last_trial % repeats


def count_trials_needed(last_trial: int, new_points: int, repeats: int) -> int:
    """How many more trials it takes to complete the latest point and then run the new ones."""
    return count_missing_seeds(last_trial, repeats) + new_points * repeats


def merge_seeds(seeds: Iterable[Score | Observation]) -> Score:
    """Return a point's score from those of its seeds: the mean loss, and the worst violation."""
    losses, violations = zip(*((seed.losses, seed.violations) for seed in seeds), strict=True)
    return Score(average_losses(losses), tuple(map(max, zip(*violations, strict=True))))


def average_losses(seeds: Iterable[tuple[float, ...]]) -> tuple[float, ...]:
    """Return the mean over the seeds, for each objective."""
    return tuple(map(_average, zip(*seeds, strict=True)))


def _average(values: Sequence[float]) -> float:
    try:
        return fmean(values)
    except OverflowError:
        return sum(value / len(values) for value in values)
