"""The points of the present space that have a Trial, by their keys."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from sweeplet.search import Point, Space


@dataclass(frozen=True)
class TriedPoints:
    every: frozenset[Hashable] = frozenset()
    sampled: frozenset[Hashable] = frozenset()
    """Without those that were only enqueued, which a grid runs in addition to its own."""

    def add(self, space: Space, points: Iterable[tuple[Point, bool]]) -> "TriedPoints":
        """Each point comes with whether it was enqueued."""
        placed = ((space.place(point), enqueued) for point, enqueued in points)
        keys = [(space.key(point), enqueued) for point, enqueued in placed if point is not None]
        if not keys:
            return self
        return TriedPoints(
            every=self.every.union(key for key, _ in keys),
            sampled=self.sampled.union(key for key, enqueued in keys if not enqueued),
        )
