"""Gaussian process regression, with a main effect for each column and a Matérn 5/2 kernel.

Most of what hyperparameters do, each does alone (Hutter et al., 2014), and a few results show such
effects across the whole space. The Matérn kernel, with a length scale for each column, learns the
rest. The last column of every row is the level of fidelity. Two values of a Choice are either the
same or one apart.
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
# It is not fitted. Only good starters reach a high level, so the levels seem to agree too well.
_LEVEL_SCALE = 0.7


class Process:
    """A Gaussian process over all the rows, whose kernel is fitted to the first of them.

    `stretch` multiplies the length scales that are expected.
    """

    def __init__(
        self, rows: Array, targets: Array, is_choice: NDArray[np.bool_], *, stretch: float = 1
    ) -> None:
        self.rows = rows
        self._centre, self.scale = targets.mean(), max(targets.std(), _JITTER)
        self.targets = (targets - self._centre) / self.scale
        fitted = slice(_MAX_FITTED)
        self._kernel = _fit_kernel(rows[fitted], self.targets[fitted], is_choice, stretch)

    def condition(self, pending: Array) -> Callable[[Array], tuple[Array, Array]]:
        """Return a function from rows to their posterior means and deviations, without the noise.

        Pending rows are assumed to come out as predicted (the kriging believer), which removes the
        uncertainty around them.
        """
        kernel, known, count = self._kernel, np.vstack([self.rows, pending]), len(self.rows)
        noise = np.r_[np.full(count, kernel.noise), np.full(len(pending), _JITTER)]
        factor = cholesky(kernel(known, known) + np.diag(noise), lower=True)
        solved = cho_solve((factor[:count, :count], True), self.targets)

        def predict(rows: Array) -> tuple[Array, Array]:
            covariance = kernel(rows, known)
            whitened = solve_triangular(factor, covariance.T, lower=True, check_finite=False)
            variance = kernel.compute_variances(rows) - (whitened**2).sum(axis=0)
            mean = covariance[:, :count] @ solved
            return self._centre + self.scale * mean, self.scale * np.sqrt(variance.clip(1e-12))

        return predict


@dataclass(frozen=True, kw_only=True)
class _Kernel:
    is_choice: NDArray[np.bool_]
    weights: Array
    """The inverse square of each length scale."""
    variance: float
    noise: float
    effects: float
    """The variance of the main effects."""

    def __call__(self, a: Array, b: Array) -> Array:
        choice, weights = self.is_choice, self.weights
        scales = np.sqrt(weights[~choice])
        squares = cdist(a[:, ~choice] * scales, b[:, ~choice] * scales, "sqeuclidean")
        if choice.any():
            differing = cdist(a[:, choice], b[:, choice], "hamming", w=weights[choice])
            squares += differing * weights[choice].sum()
        effects = self.effects * _main_effects(a, b, choice)
        return self.variance * _matern(squares)[0] + effects + _trend(a, b)

    def compute_variances(self, rows: Array) -> Array:
        """Return each row's covariance with itself."""
        own = (_expand(rows, self.is_choice) ** 2).sum(axis=1) + self.is_choice.sum()
        variances: Array = self.variance + self.effects * own / _count_parameters(rows)
        return variances + _TREND_VARIANCE


def _fit_kernel(
    rows: Array, targets: Array, is_choice: NDArray[np.bool_], stretch: float
) -> _Kernel:
    """Return the most probable kernel, under log-normal priors.

    The length scale that is expected is the typical distance between two random points. It grows
    with the root of the dimension (Hvarfner et al., 2024), or no result would tell of another.
    """
    count, width = rows.shape
    first, second = np.tril_indices(count, -1)
    gaps = rows[first] - rows[second]
    gaps = np.where(is_choice, gaps != 0, gaps**2)
    trend, main = _trend(rows, rows), _main_effects(rows, rows, is_choice)
    main_pairs = main[first, second]
    # Two random values of a Choice lie about twice as far apart as two random numbers.
    scales = np.log(stretch * np.sqrt((width - 1) / 6) * (1 + is_choice))
    scales[-1] = np.log(_LEVEL_SCALE)
    centre = np.r_[scales, 0.0, 0.0, -4.0]
    spread = np.r_[np.ones(width - 1), 0.0, 1.0, 2.0, 2.0]

    def unpack(scores: Array) -> tuple[Array, float, float, float]:
        values = np.exp(centre + spread * scores)
        return values[:-3] ** -2, values[-3], values[-2], values[-1] + _JITTER

    def compute_cost(scores: Array) -> tuple[float, Array]:
        weights, variance, effects, noise = unpack(scores)
        similarity, slope = _matern(gaps @ weights)
        covariance = trend + effects * main + (variance + noise) * np.eye(count)
        covariance[first, second] += variance * similarity
        factor = cholesky(covariance, lower=True, check_finite=False)
        solved = lapack.dpotrs(factor, targets, lower=True)[0]
        # The cost's derivative by the covariance, doubled. Only its lower triangle is filled.
        pull = lapack.dpotri(factor, lower=True)[0] - np.outer(solved, solved)
        pairs, diagonal = pull[first, second], pull.trace() / 2
        gradient = np.append(
            -2 * variance * weights * ((pairs * slope) @ gaps),
            [
                variance * (pairs @ similarity + diagonal),
                effects * (pairs @ main_pairs + pull.diagonal() @ main.diagonal() / 2),
                (noise - _JITTER) * diagonal,
            ],
        )
        cost = (targets @ solved + scores @ scores) / 2 + np.log(factor.diagonal()).sum()
        return cost, gradient * spread + scores

    found = minimize(
        compute_cost,
        np.zeros(len(centre)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-4, 4)] * len(centre),
        options={"maxfun": _MAX_EVALUATIONS, "ftol": 1e-3},
    )
    weights, variance, effects, noise = unpack(found.x)
    return _Kernel(
        is_choice=is_choice, weights=weights, variance=variance, effects=effects, noise=noise
    )


def _main_effects(a: Array, b: Array, is_choice: NDArray[np.bool_]) -> Array:
    """The covariance of a sum of a parabola for each number, and a constant for each choice.

    Like the mean, the effects drift with fidelity: what slows the start may help in the end.
    """
    total: Array = _expand(a, is_choice) @ _expand(b, is_choice).T
    if choices := is_choice.sum():
        total += choices * (1 - cdist(a[:, is_choice], b[:, is_choice], "hamming"))
    return total / _count_parameters(a) * _trend(a, b) / _TREND_VARIANCE


def _expand(rows: Array, is_choice: NDArray[np.bool_]) -> Array:
    """Return two Legendre polynomials of each number. A bend is less likely than a slope."""
    centred = 2 * rows[:, :-1][:, ~is_choice[:-1]] - 1
    return np.hstack([centred, 0.6 * (1.5 * centred**2 - 0.5)])


def _count_parameters(rows: Array) -> int:
    return int(rows.shape[1]) - 1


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
