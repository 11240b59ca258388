"""The statistics of noisy results: which points lead, which are tied, and how sure a mean is.

NumPy and SciPy are slow to import, so they are loaded only when they are needed.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import TYPE_CHECKING, NamedTuple

from sweeplet.search.space import Space
from sweeplet.search.values import Point

if TYPE_CHECKING:
    from sweeplet.search.smoothing import Smoothed

MAX_MODELLED = 96
"""Only this many of the best results are fitted, which bounds the cost."""
MIN_MODELLED = 10
LEVEL = 0.95
_LEAST_SHARE = 0.2
# Beyond it, sums of squares overflow.
_LARGEST = 1e100
# A smaller share of a result is the error of floating-point arithmetic.
_ROUNDING = 1e-12


class Noise(NamedTuple):
    deviation: float
    """The standard deviation of one result at a given point."""
    freedom: float = 0
    """The degrees of freedom of that figure, if it was measured."""


def order_by_mean(space: Space, points: Sequence[Point], losses: Sequence[float]) -> list[int]:
    """Return the indexes of results, given best first, in the order in which to confirm them.

    A model's mean discounts a lucky result among poor neighbours. The best result still comes at
    least second, since on a rough landscape it is no luck.
    """
    fit = _fit(space, points, losses)
    order = sorted(range(len(fit.means)), key=fit.means.__getitem__) if fit else []
    return list(dict.fromkeys([*order[:1], 0, *order, *range(len(losses))]))


def model_noise(space: Space, points: Sequence[Point], losses: Sequence[float]) -> Noise | None:
    """Return the noise that a model sees in results, given best first, if it is marked.

    A model explains a little of any rough landscape as noise, so a little does not count.
    """
    fit = _fit(space, points, losses)
    return Noise(fit.noise) if fit and fit.noise > _LEAST_SHARE * stdev(_cap(losses)) else None


def measure_noise(groups: Iterable[Sequence[float]]) -> Noise | None:
    """Return the pooled deviation within groups of results, each of which is from one point."""
    groups = [[_clip(loss) for loss in group] for group in groups if group[1:]]
    if not (freedom := sum(len(group) - 1 for group in groups)):
        return None
    squares = sum(stdev(group) ** 2 * (len(group) - 1) for group in groups)
    return Noise(_drop_rounding(math.sqrt(squares / freedom), groups), freedom)


def measure_paired_noise(rows: Sequence[Sequence[float]]) -> Noise | None:
    """Return the noise in points that share their seeds or folds, with a row for each point.

    What a seed or a fold does to every point alike changes no comparison, and is left out.
    """
    effects = [fmean(map(_clip, column)) for column in zip(*rows, strict=True)]
    pooled = measure_noise(
        [_clip(a) - b for a, b in zip(row, effects, strict=True)] for row in rows
    )
    if not (pooled and rows[1:]):
        return None
    freedom = pooled.freedom * (len(rows) - 1) / len(rows)
    deviation = pooled.deviation * math.sqrt(pooled.freedom / freedom)
    return Noise(_drop_rounding(deviation, rows), freedom)


def _drop_rounding(deviation: float, rows: Sequence[Sequence[float]]) -> float:
    largest = max(abs(_clip(loss)) for row in rows for loss in row)
    return deviation if deviation > _ROUNDING * largest else 0.0


def find_margin(noise: Noise, *, seeds: int = 1) -> float:
    """Return the gap between two results that noise explains: two standard errors of that gap."""
    return 2 * noise.deviation * math.sqrt(2 / seeds)


def estimate_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Return Student's interval for the mean. Values that do not vary give none."""
    values = list(map(_clip, values))
    if len(set(values)) < 2:
        return None
    from scipy.special import stdtrit

    reach = float(stdtrit(len(values) - 1, (1 + LEVEL) / 2)) * stdev(values) / len(values) ** 0.5
    return fmean(values) - reach, fmean(values) + reach


def are_tied(first: Sequence[float], second: Sequence[float]) -> bool:
    """Whether a paired t-test cannot tell two points apart by their values on the same seeds."""
    gaps = [_clip(a) - _clip(b) for a, b in zip(first, second, strict=True)]
    low, high = estimate_interval(gaps) or (gaps[0], gaps[0])
    return low <= 0 <= high


def _fit(space: Space, points: Sequence[Point], losses: Sequence[float]) -> "Smoothed | None":
    capped = _cap(losses)
    if len(capped) < MIN_MODELLED or not space.dimensions or capped[0] == capped[-1]:
        return None
    from sweeplet.search.smoothing import smooth

    return smooth(space, points[:MAX_MODELLED], capped)


def _cap(losses: Sequence[float]) -> list[float]:
    """Level the worst quarter. How badly they do would drown the noise among the leaders."""
    losses = losses[:MAX_MODELLED]
    return [_clip(min(loss, losses[3 * (len(losses) - 1) // 4])) for loss in losses]


def _clip(loss: float) -> float:
    return max(-_LARGEST, min(loss, _LARGEST))
