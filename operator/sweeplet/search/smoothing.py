"""Splits results into what their points explain and what is noise, with a Gaussian process."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweeplet.search.samplers.gp.cube import Cube
from sweeplet.search.samplers.gp.process import Process
from sweeplet.search.space import Space
from sweeplet.search.values import Point


class Smoothed(NamedTuple):
    means: list[float]
    """The loss that the model expects of each point."""
    noise: float
    """The standard deviation of a loss about that mean."""


def smooth(space: Space, points: Sequence[Point], losses: Sequence[float]) -> Smoothed:
    """Fit a model to finite losses at one fidelity, and return its view of the same points."""
    cube, targets = Cube(space), np.array(losses)
    rows = np.column_stack([cube.encode(points), np.ones(len(points))])
    process = Process(rows, targets, np.append(cube.is_choice, False))
    means, deviations = process.condition(rows[:0])(rows)
    # At the most likely noise, its variance is the expected square of a residual.
    variance = ((targets - means) ** 2 + deviations**2).mean()
    return Smoothed(means.tolist(), float(variance**0.5))
