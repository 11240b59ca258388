"""The points of a space that no trial has had, so that a search never repeats one.

Only the tried points are held, since the rest may be too many to list.
"""

import math
from collections.abc import Callable, Hashable, Sequence, Set
from itertools import cycle, islice
from random import Random

from sweeplet.search.history import Observation
from sweeplet.search.space import Space
from sweeplet.search.values import JsonValue, Point

_MAX_DRAWS = 32
_MAX_REJECTIONS = 100_000


class UntriedPoints:
    """The points that pass `where` and have no trial. A continuous space has no tried ones."""

    def __init__(
        self, space: Space, history: Sequence[Observation], tried: Set[Hashable] = frozenset()
    ) -> None:
        self._space = space
        self._has_discrete = any(dimension.count is not None for dimension in space.dimensions)
        self._unindexed = [trial.point for trial in history] if self._has_discrete else []
        self._tried_before = tried if self._has_discrete else frozenset()
        self._tried: set[Hashable] = set()
        self._searches_left = len(space.dimensions) // 2

    def __contains__(self, point: Point) -> bool:
        key = self._space.key(point)
        if key in self._tried or key in self._tried_before or not self._space.allows(point):
            return False
        return not self._is_in_history(point)

    def _is_in_history(self, point: Point) -> bool:
        """Whether a trial has had this point.

        The first few calls scan the history, which reads about two values of each point. Only after
        those is it worth building an index, which reads all values.
        """
        if self._searches_left == 0:
            self._tried.update(map(self._space.key, self._unindexed))
            self._unindexed = []
            return self._space.key(point) in self._tried
        self._searches_left -= 1
        alike = self._unindexed
        for d in sorted(self._space.dimensions, key=lambda d: -(d.count or math.inf)):
            if d.name in point:
                name, key = d.name, d.key(point[d.name])
                alike = [other for other in alike if name in other and d.key(other[name]) == key]
        return bool(alike)

    def remove(self, point: Point) -> None:
        if self._has_discrete:
            self._tried.add(self._space.key(point))

    def take(self, rng: Random, propose: Callable[[Random], Point]) -> Point:
        """Remove and return an untried proposal or, failing that, any untried point."""
        for draw in (propose, self._space.draw):
            for _ in range(_MAX_DRAWS):
                if (point := draw(rng)) in self:
                    self.remove(point)
                    return point
        size = self._space.size
        point = self._search(rng) if size is None else self._scan(size, rng)
        self.remove(point)
        return point

    def _scan(self, size: int, rng: Random) -> Point:
        """Find an untried point in a nearly exhausted space, in one step for each tried point."""
        start = rng.randrange(size)
        for offset in range(size):
            if (point := self._space.at((start + offset) % size)) in self:
                return point
        raise ValueError(f"all {size} points of the space have been tried")

    def _search(self, rng: Random) -> Point:
        """Find a point by rejection sampling, in a space whose points cannot be listed."""
        draws = [self._draw_continuous] * (self._space.combinations is None) + [self._space.draw]
        for draw in islice(cycle(draws), _MAX_REJECTIONS):
            if (point := draw(rng)) in self:
                return point
        raise ValueError(
            f"none of {_MAX_REJECTIONS:,} random points was new and passed search.where. "
            "Loosen it, or narrow the ranges to where it holds"
        )

    def _draw_continuous(self, rng: Random) -> Point:
        """Force the condition of a continuous parameter, since only such points are left."""
        by_name = {d.name: d for d in self._space.dimensions}
        fixed: dict[str, JsonValue] = {}
        when = rng.choice([d for d in self._space.dimensions if d.count is None]).when
        while when:
            parent = by_name[when.parameter]
            fixed[parent.name], when = parent.typed(rng.choice(when.values)), parent.when
        return self._space.build(lambda d: fixed[d.name] if d.name in fixed else d.draw(rng))
