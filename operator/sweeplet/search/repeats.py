"""How trials map to points when `search.repeats` runs each point with several seeds.

Consecutive trials share a point. Trials, points and seeds are all numbered from 1.
"""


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
