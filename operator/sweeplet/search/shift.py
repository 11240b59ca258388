"""Whether a point that was trained again gives what it gave before, allowing for noise.

The noise is the deviation between the new runs. It is known only roughly from so few, so the first
stages decide only clear cases, and ask for more runs otherwise.
"""

import math
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from statistics import NormalDist, fmean, median

STAGES = (1, 3, 5, 8)
"""How many runs there are in all when each decision is made."""
_NOISE_BOUNDS = {3: 14.0, 5: 3.8, 8: 1.8}
"""How many times larger than its estimate the noise could be, by the number of runs."""
_CLOSE = 0.01
"""No larger share of a value is ever taken to be the same without measuring the noise."""


class Shift(Enum):
    NONE = auto()
    UNSURE = auto()
    FOUND = auto()


def detect_shift(old: float, new: Sequence[float], results: Sequence[float]) -> Shift:
    """Compare new losses with the old one, which was selected as the lowest of `results`."""
    ordered, change = sorted({old, *results}), fmean(new) - old
    typical = median([old, *results])
    close = _CLOSE * max(abs(old), min(abs(typical), abs(typical - old)))
    resolution = min([close, *(high - low for low, high in pairwise(ordered))])
    # A change that is small beside the differences between results hardly alters their order.
    if abs(change) <= min(close, max(resolution, abs(typical - old) / 20, abs(old) * 1e-6)):
        return Shift.NONE
    bound = min((each for runs, each in _NOISE_BOUNDS.items() if runs <= len(new)), default=None)
    if bound is None:
        return Shift.UNSURE
    # A coarse metric, such as an accuracy, can repeat itself by chance.
    deviation = math.dist(new, [old + change] * len(new)) / math.sqrt(len(new) - 1)
    noise = max(deviation, resolution / math.sqrt(12))
    usual = noise * max(1.7, 1 + (_estimate_optimism(len(results)) if change > 0 else 0))
    if abs(change) > bound * usual:
        return Shift.FOUND
    return Shift.NONE if abs(change) <= usual or len(new) >= STAGES[-1] else Shift.UNSURE


def _estimate_optimism(count: int) -> float:
    """Return by how many deviations the best of so many equal points seems too good (Blom)."""
    return NormalDist().inv_cdf((count - 0.375) / (count + 0.25)) if count > 1 else 0.0
