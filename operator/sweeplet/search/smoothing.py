"""Splits results into what their points explain and what is noise, with a Gaussian process."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweeplet.search.samplers.gp.cube import Array, Cube
from sweeplet.search.samplers.gp.process import Process
from sweeplet.search.space import Space
from sweeplet.search.values import Point

# A model that is as quick to bend as the sampler's takes the noise in a few results for an effect.
_STRETCH = 1.5**0.5


class Smoothed(NamedTuple):
    means: list[float]
    """The loss that the model expects of each point."""
    noise: float
    """The standard deviation of a loss about that mean."""


def smooth(space: Space, points: Sequence[Point], losses: Sequence[float]) -> Smoothed:
    """Fit a model to finite losses at one fidelity, and return its view of the same points."""
    cube, targets = Cube(space), np.array(losses)
    rows = _encode(cube, points)
    process = Process(rows, targets, np.append(cube.is_choice, False), stretch=_STRETCH)
    means, deviations = process.condition(rows[:0])(rows)
    # At the most likely noise, its variance is the expected square of a residual.
    variance = ((targets - means) ** 2 + deviations**2).mean()
    return Smoothed(means.tolist(), float(variance**0.5))


def measure_rises(
    space: Space, points: Sequence[Point], losses: Sequence[float], moves: Sequence[Sequence[Point]]
) -> list[tuple[float, float]]:
    """Return how much the loss rises from the first point of each move to the second.

    Each comes with its standard error, and both are in standard deviations of the finite losses.
    The worst tenth is capped, since one run that blew up would hide every slope.
    """
    cube, targets = Cube(space), np.clip(losses, -1e100, 1e100)
    targets = targets.clip(max=np.quantile(targets, 0.9))
    targets = (targets - targets.mean()) / (targets.std() or 1.0)
    process, rises = Process(_encode(cube, points), targets, np.append(cube.is_choice, False)), []
    for rows in (_encode(cube, move) for move in moves):
        means, deviations = process.condition(rows[:1])(rows)
        rises.append((float(means[1] - means[0]), float(deviations[1])))
    return rises


def _encode(cube: Cube, points: Sequence[Point]) -> Array:
    return np.column_stack([cube.encode(points), np.ones(len(points))])
