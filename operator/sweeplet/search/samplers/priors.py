"""The prior distribution over a search space, which can be drawn from and scored.

For a number it is a normal on the unit (or log-unit) scale, truncated to the range. For a Choice,
the preferred value gets a fixed share, and all the values split the rest.
"""

import math
from random import Random
from statistics import NormalDist

from sweeplet.search.dimensions import Choice, Confidence, Dimension
from sweeplet.search.space import Space
from sweeplet.search.values import JsonValue, Point

SIGMA: dict[Confidence, float] = {"Low": 0.5, "Medium": 0.25, "High": 0.125}
PRIOR_CHOICE_WEIGHT: dict[Confidence, float] = {"Low": 0.25, "Medium": 0.5, "High": 0.75}


class Prior:
    """The declared priors. A parameter with none is uniform.

    With a `centre`, the priors of its parameters are moved to that point, and `confidence` replaces
    their declared one.
    """

    def __init__(
        self, space: Space, centre: Point | None = None, confidence: Confidence | None = None
    ) -> None:
        self._space = space
        self._modes: dict[str, tuple[JsonValue, Confidence]] = {}
        for d in space.dimensions:
            if centre and d.name in centre:
                self._modes[d.name] = centre[d.name], confidence or d.confidence
            elif d.prior is not None:
                self._modes[d.name] = d.prior, d.confidence

    def draw(self, rng: Random) -> Point:
        return self._space.build(lambda dimension: self._draw_value(dimension, rng))

    def log_density(self, point: Point) -> float:
        """Return the log density, relative to that of a uniform draw."""
        return sum(
            math.log(_compute_density(d, point[d.name], *self._modes[d.name]))
            for d in self._space.dimensions
            if d.name in point and d.name in self._modes and d.count != 1
        )

    def _draw_value(self, dimension: Dimension, rng: Random) -> JsonValue:
        if dimension.name not in self._modes:
            return dimension.draw(rng)
        centre, confidence = self._modes[dimension.name]
        if isinstance(dimension, Choice):
            preferred = rng.random() < PRIOR_CHOICE_WEIGHT[confidence]
            return dimension.typed(centre) if preferred else dimension.draw(rng)
        return dimension.from_unit(_draw_near(dimension.to_unit(centre), SIGMA[confidence], rng))


def _draw_near(centre: float, sigma: float, rng: Random) -> float:
    """Return a normal draw inside the unit interval. Clipping would pile draws up on its ends."""
    while not 0 <= (unit := rng.normalvariate(centre, sigma)) <= 1:
        pass
    return unit


def _compute_density(
    dimension: Dimension, value: JsonValue, centre: JsonValue, confidence: Confidence
) -> float:
    if isinstance(dimension, Choice):
        share = PRIOR_CHOICE_WEIGHT[confidence]
        return 1 - share + share * dimension.count * (dimension.key(value) == dimension.key(centre))
    normal = NormalDist(dimension.to_unit(centre), SIGMA[confidence])
    return normal.pdf(dimension.to_unit(value)) / (normal.cdf(1) - normal.cdf(0))
