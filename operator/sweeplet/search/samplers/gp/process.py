"""Gaussian process regression, with a Matérn 5/2 kernel and a length scale for each column.

The last column of every row is the level of fidelity. Two values of a Choice are either the same
or one apart.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from sweeplet.search.samplers.gp.cube import Array

_MAX_EVALUATIONS = 25
_MAX_FITTED = 96
_JITTER = 1e-6
_TREND_VARIANCE = 2


class Process:
    """A Gaussian process over all the rows, whose kernel is fitted to the first of them."""

    def __init__(self, rows: Array, targets: Array, is_choice: NDArray[np.bool_]) -> None:
        self.rows = rows
        self._centre, self._scale = targets.mean(), max(targets.std(), _JITTER)
        self._targets = (targets - self._centre) / self._scale
        self._kernel = _fit_kernel(rows[:_MAX_FITTED], self._targets[:_MAX_FITTED], is_choice)

    def condition(self, pending: Array) -> Callable[[Array], tuple[Array, Array]]:
        """Return a function from rows to their posterior means and deviations, without the noise.

        Pending rows are assumed to come out as predicted (the kriging believer), which removes the
        uncertainty around them.
        """
        kernel, known, count = self._kernel, np.vstack([self.rows, pending]), len(self.rows)
        noise = np.r_[np.full(count, kernel.noise), np.full(len(pending), _JITTER)]
        factor = cholesky(kernel(known, known) + np.diag(noise), lower=True)
        solved = cho_solve((factor[:count, :count], True), self._targets)

        def predict(rows: Array) -> tuple[Array, Array]:
            covariance = kernel(rows, known)
            whitened = solve_triangular(factor, covariance.T, lower=True, check_finite=False)
            variance = kernel.variance + _TREND_VARIANCE - (whitened**2).sum(axis=0)
            mean = covariance[:, :count] @ solved
            return self._centre + self._scale * mean, self._scale * np.sqrt(variance.clip(1e-12))

        return predict


@dataclass(frozen=True, kw_only=True)
class _Kernel:
    is_choice: NDArray[np.bool_]
    weights: Array
    """The inverse square of each length scale."""
    variance: float
    noise: float

    def __call__(self, a: Array, b: Array) -> Array:
        choice, weights = self.is_choice, self.weights
        scales = np.sqrt(weights[~choice])
        squares = cdist(a[:, ~choice] * scales, b[:, ~choice] * scales, "sqeuclidean")
        if choice.any():
            differing = cdist(a[:, choice], b[:, choice], "hamming", w=weights[choice])
            squares += differing * weights[choice].sum()
        return self.variance * _matern(squares)[0] + _trend(a, b)


def _fit_kernel(rows: Array, targets: Array, is_choice: NDArray[np.bool_]) -> _Kernel:
    """Return the most probable kernel, under log-normal priors.

    Distances in a cube grow with the root of its dimension, and so do the length scales that are
    expected (Hvarfner et al., 2024). Otherwise no result would tell of any other point.
    """
    count, width = rows.shape
    first, second = np.tril_indices(count, -1)
    gaps = rows[first] - rows[second]
    gaps = np.where(is_choice, gaps != 0, gaps**2)
    trend = _trend(rows, rows)
    scales = np.log(np.full(width, np.sqrt(width - 1) / 2))
    scales[-1] = 0.0
    centre = np.r_[scales, 0.0, -4.0]
    spread = np.r_[np.ones(width + 1), 2.0]

    def unpack(scores: Array) -> tuple[Array, float, float]:
        logs = centre + spread * scores
        return np.exp(-2 * logs[:-2]), np.exp(logs[-2]), np.exp(logs[-1]) + _JITTER

    def compute_cost(scores: Array) -> tuple[float, Array]:
        weights, variance, noise = unpack(scores)
        similarity, slope = _matern(gaps @ weights)
        covariance = trend + (variance + noise) * np.eye(count)
        covariance[first, second] += variance * similarity
        factor = cholesky(covariance, lower=True, check_finite=False)
        solved = lapack.dpotrs(factor, targets, lower=True)[0]
        # The cost's derivative by the covariance, doubled. Only its lower triangle is filled.
        pull = lapack.dpotri(factor, lower=True)[0] - np.outer(solved, solved)
        pairs, diagonal = pull[first, second], pull.trace() / 2
        gradient = np.append(
            -2 * variance * weights * ((pairs * slope) @ gaps),
            [variance * (pairs @ similarity + diagonal), (noise - _JITTER) * diagonal],
        )
        cost = (targets @ solved + scores @ scores) / 2 + np.log(factor.diagonal()).sum()
        return cost, gradient * spread + scores

    found = minimize(
        compute_cost,
        np.zeros(width + 2),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-4, 4)] * (width + 2),
        options={"maxfun": _MAX_EVALUATIONS, "ftol": 1e-3},
    )
    weights, variance, noise = unpack(found.x)
    return _Kernel(is_choice=is_choice, weights=weights, variance=variance, noise=noise)


def _matern(squares: Array) -> tuple[Array, Array]:
    """Return the correlation at these squared distances, and its derivative by them."""
    r = np.sqrt(5 * squares)
    decay = np.exp(-r)
    linear = (1 + r) * decay
    return linear + 5 / 3 * squares * decay, -5 / 6 * linear


def _trend(a: Array, b: Array) -> Array:
    """The covariance of the mean, which is unknown and differs between levels of fidelity."""
    trend: Array = _TREND_VARIANCE - np.abs(a[:, -1, None] - b[:, -1])
    return trend
