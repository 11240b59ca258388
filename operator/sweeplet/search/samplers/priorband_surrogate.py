"""A Gaussian process that picks the point least like bad results and earlier trials.

It learns from ranks, so the scale of the loss does not matter, and nothing in it is fitted. It is
built afresh for each batch, from the best and the latest trials.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sweeplet.search.dimensions import Choice, Dimension
from sweeplet.search.samplers.losses import select_best_and_latest
from sweeplet.search.space import Space
from sweeplet.search.values import Point

_MAX_BEST = 50
_MAX_LATEST = 200
_MAX_PENDING = 100
_LENGTH_SCALE = 0.1
"""As a fraction of each parameter's range."""
_UCB_KAPPA = 2
"""How many standard deviations the upper confidence bound adds to the mean."""
_CHOICE_DISTANCE = 1 / 6
"""The squared distance between two choices: that of two uniform numbers, on average."""


class Surrogate:
    """Learns from pairs of a point and its quantile: the share of trials that did as well."""

    def __init__(
        self, space: Space, results: Sequence[tuple[Point, float]], pending: Sequence[Point]
    ) -> None:
        self._dimensions = [d for d in space.dimensions if d.count != 1]
        kept = select_best_and_latest(results, best=_MAX_BEST, latest=_MAX_LATEST)
        self._known = self._encode([point for point, _ in kept])
        self._pending = self._encode(pending[-_MAX_PENDING:])
        # Uncapped, the score would have a mean of 0 and a variance of 1. With the cap, bad results
        # repel and good ones do not attract, or the rungs would fill with copies of a fast starter.
        scores = [min(0, -math.log(quantile) - 1) for _, quantile in kept]
        self._weights = np.linalg.solve(self._compute_covariance(self._known), scores)

    def choose(self, candidates: Sequence[Point]) -> Point:
        """Return the candidate with the highest upper confidence bound."""
        new, seen = self._encode(candidates), np.vstack([self._known, self._pending])
        cross_covariance = self._compute_kernel(seen, new)
        mean = self._weights @ cross_covariance[: len(self._known)]
        explained = (
            cross_covariance * np.linalg.solve(self._compute_covariance(seen), cross_covariance)
        ).sum(axis=0)
        return candidates[int(np.argmax(mean + _UCB_KAPPA * np.sqrt(1 - explained)))]

    def add_pending(self, point: Point) -> None:
        self._pending = np.vstack([self._pending, self._encode([point])])[-_MAX_PENDING:]

    def _encode(self, points: Sequence[Point]) -> NDArray[np.float64]:
        rows = [[_encode_value(d, point) for d in self._dimensions] for point in points]
        return np.array(rows).reshape(len(points), len(self._dimensions))

    def _compute_covariance(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the kernel matrix, with as much noise as signal added."""
        return self._compute_kernel(points, points) + np.eye(len(points))

    def _compute_kernel(
        self, rows: NDArray[np.float64], cols: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        squares = np.zeros((len(rows), len(cols)))
        for index, dimension in enumerate(self._dimensions):
            gaps = np.subtract.outer(rows[:, index], cols[:, index])
            squares += _CHOICE_DISTANCE * (gaps != 0) if isinstance(dimension, Choice) else gaps**2
        return np.exp(-squares / (2 * _LENGTH_SCALE**2 * len(self._dimensions)))


def _encode_value(dimension: Dimension, point: Point) -> float:
    """Return a value's place from 0 to 1. An inactive parameter is put in the middle."""
    return dimension.to_unit(point[dimension.name]) if dimension.name in point else 0.5
