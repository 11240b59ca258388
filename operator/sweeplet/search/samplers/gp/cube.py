"""The space as rows of numbers from 0 to 1, so that many points can be handled at once."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sweeplet.search.dimensions import Choice, Dimension, Int
from sweeplet.search.samplers.priors import PRIOR_CHOICE_WEIGHT, SIGMA
from sweeplet.search.space import Space
from sweeplet.search.values import Point

Array: TypeAlias = NDArray[np.float64]

# Values that lie closer together than this are as good as continuous.
_MAX_STEPS = 10**6
_VARIATIONS = 128


class Cube:
    """Encodes points as rows. An inactive dimension has the same value in every row."""

    def __init__(self, space: Space) -> None:
        self.space, dimensions = space, space.dimensions
        self.is_choice = np.array([isinstance(d, Choice) for d in dimensions])
        self._columns = {d.name: column for column, d in enumerate(dimensions)}
        self._inactive = [0.0 if isinstance(d, Choice) else 0.5 for d in dimensions]
        self._steps = np.array([_count_steps(d) for d in dimensions])
        self._log_ints = [
            (column, d.low - 0.5, np.log((d.high + 0.5) / (d.low - 0.5)))
            for column, d in enumerate(dimensions)
            if isinstance(d, Int) and d.log and d.high <= _MAX_STEPS
        ]
        self._conditions = [
            (column, parent, np.sort([dimensions[parent].to_unit(v) for v in d.when.values]))
            for column, d in enumerate(dimensions)
            if d.when
            for parent in [self._columns[d.when.parameter]]
        ]

    def encode(self, points: Sequence[Point]) -> Array:
        pairs = list(zip(self.space.dimensions, self._inactive, strict=True))
        rows = [[d.to_unit(p[d.name]) if d.name in p else x for d, x in pairs] for p in points]
        return self.snap(np.array(rows).reshape(-1, len(pairs)))

    def decode(self, row: Array) -> Point:
        units = row.tolist()
        return self.space.build(lambda d: d.from_unit(units[self._columns[d.name]]))

    def snap(self, rows: Array) -> Array:
        """Move each row to the nearest point of the space."""
        rows, steps = rows.clip(0, 1), np.maximum(self._steps, 1)
        cells = np.minimum(np.floor(rows * steps), steps - 1)
        rows = np.where(self._steps, (cells + 0.5) / steps, rows)
        for column, low, width in self._log_ints:
            values = np.round(low * np.exp(rows[:, column].clip(1e-9, 1 - 1e-9) * width))
            rows[:, column] = np.log(values / low) / width
        return np.where(self._find_active(rows), rows, self._inactive)

    def move(self, rows: Array, radius: float, rng: np.random.Generator) -> Array:
        """Change a few values of each row: a number by about `radius`, and a Choice to any."""
        count, width = rows.shape
        reach = np.maximum(radius, np.where(self._steps, 1 / np.maximum(self._steps, 1), 0))
        moved = rows + reach * rng.standard_normal(rows.shape)
        moved[:, self.is_choice] = rng.random((count, self.is_choice.sum()))
        changes = rng.random(rows.shape) < rng.random((count, 1)) ** 2
        changes[np.arange(count), rng.integers(width, size=count)] = True
        return self.snap(np.where(changes, moved, rows))

    def vary(self, row: Array, rng: np.random.Generator) -> Array:
        """Return distinct copies of the row, in each of which one value is drawn again."""
        rows = np.tile(row, (_VARIATIONS, 1))
        columns = rng.choice(np.flatnonzero(self._find_active(rows[:1])), _VARIATIONS)
        rows[np.arange(_VARIATIONS), columns] = rng.random(_VARIATIONS)
        return np.unique(self.snap(rows), axis=0)

    def compute_log_prior(self, rows: Array) -> Array:
        """Return the log density of the declared priors, relative to their mode."""
        logs = np.zeros_like(rows)
        for column, d in enumerate(self.space.dimensions):
            if d.prior is not None:
                gaps = rows[:, column] - d.to_unit(d.prior)
                if isinstance(d, Choice):
                    share = PRIOR_CHOICE_WEIGHT[d.confidence]
                    logs[:, column] = -np.log1p(d.count * share / (1 - share)) * (gaps != 0)
                else:
                    logs[:, column] = -((gaps / SIGMA[d.confidence]) ** 2) / 2
        total: Array = logs.sum(axis=1, where=self._find_active(rows))
        return total

    def _find_active(self, rows: Array) -> NDArray[np.bool_]:
        active = np.ones(rows.shape, dtype=bool)
        for column, parent, wanted in self._conditions:
            below, above = (wanted.searchsorted(rows[:, parent] + gap) for gap in (-1e-12, 1e-12))
            active[:, column] = active[:, parent] & (below < above)
        return active


def _count_steps(dimension: Dimension) -> int:
    """Return how many evenly spaced values it has, or 0."""
    count = dimension.count or 0
    return 0 if count > _MAX_STEPS or (count > 1 and getattr(dimension, "log", False)) else count
