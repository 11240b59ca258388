"""Reshapes losses and violations into targets that suit a Gaussian process."""

import numpy as np
from numpy.typing import NDArray

from sweeplet.search.samplers.gp.cube import Array

_MAX_GAP = 100
_SOFTENINGS = 4.0 ** np.arange(-2, 4)


def warp(losses: Array) -> Array:
    """Transform losses into targets that keep their order, whatever their unit.

    A target is the logarithm of the gap to the best plus a softening, and the softening is the one
    that leaves the targets least skewed. So a few very bad results count for little, a few very
    good ones are not stretched into a spike, and unlike with ranks, near-equal results stay close.
    Infinity comes out as worse than the worst.
    """
    values, places = np.unique(losses, return_inverse=True)
    finite = values[np.isfinite(values)].clip(-1e100, 1e100)
    gaps = finite - finite[:1]
    logs = np.zeros_like(gaps)
    if gaps.any():
        quartile, median = np.quantile(gaps, [0.25, 0.5]).clip(min=1e-100)
        # The quartile takes over when half of the results are outliers.
        gaps = gaps.clip(max=_MAX_GAP * median) / min(median, _MAX_GAP * quartile)
        options = (_standardise(np.log1p(gaps / softening)) for softening in _SOFTENINGS)
        logs = min(options, key=lambda option: abs((option**3).mean()).round(9))
    return _standardise(np.append(logs, logs.max(initial=0) + 1)[places])


def rank(values: Array) -> Array:
    """Return each value's place in the order. Equal values share the mean of theirs."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (counts.cumsum() - counts / 2)[places]
    return ranks


def scalarise(targets: Array, weights: Array) -> Array:
    """One target in place of a column for each objective, by ParEGO's augmented Chebyshev norm."""
    weighted = weights * (targets - targets.min(axis=0))
    combined: Array = weighted.max(axis=1) + 0.05 * weighted.sum(axis=1)
    return combined


def combine_violations(violations: Array) -> Array:
    """The worst violation in each row, positive if any is. One model then serves all constraints.

    Each is measured in its own typical size, and large ones are damped.
    """
    columns = []
    for column in violations.T.clip(-1e100, np.inf):
        known = np.isfinite(column)
        sizes = np.abs(column[known & (column != 0)]).clip(1e-100, 1e100)
        damped = np.arcsinh(column.clip(max=1e100) / (np.median(sizes) if len(sizes) else 1.0))
        columns.append(np.where(known, damped, damped[known].max(initial=1.0)))
    worst: Array = np.max(columns, axis=0)
    return worst


def select_rows(best: NDArray[np.intp], limit: int) -> list[int]:
    """Choose the rows to fit, taking in turn the best, the latest, and an even sample.

    `best` lists the indexes of all the rows, the best first.
    """
    indexes = np.arange(len(best))
    spread = np.argsort(indexes * (5**0.5 - 1) / 2 % 1)
    turns = np.column_stack([best, indexes[::-1], spread])[:limit]
    return list(dict.fromkeys(turns.ravel().tolist()))[:limit]


def _standardise(values: Array) -> Array:
    scores: Array = (values - values.mean()) / (values.std() or 1.0)
    return scores
