"""Reshapes losses and violations into targets that suit a Gaussian process."""

import numpy as np
from scipy.special import ndtri

from sweeplet.search.samplers.gp.cube import Array

_MAX_GAP = 100


def warp(losses: Array) -> Array:
    """Transform losses into targets that keep their order, whatever their unit.

    It blends two transforms. Ranks resist outliers, but blow up the noise among near-equal results.
    The logarithm of the gap to the best, in median gaps, keeps those results close. Infinity comes
    out as the worst.
    """
    values, places, counts = np.unique(losses, return_inverse=True, return_counts=True)
    ranks = ndtri((counts.cumsum() - counts / 2) / len(losses))
    finite = values[np.isfinite(values)].clip(-1e100, 1e100)
    gaps = finite - finite[:1]
    logs = np.zeros_like(ranks)
    if gaps.any():
        relative = (gaps / max(np.median(gaps), 1e-100)).clip(max=_MAX_GAP)
        logs = np.log1p(np.pad(relative, (0, len(values) - len(finite)), mode="edge"))
    return _standardise(ranks[places]) + _standardise(logs[places])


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


def _standardise(values: Array) -> Array:
    scores: Array = (values - values.mean()) / (values.std() or 1.0)
    return scores
