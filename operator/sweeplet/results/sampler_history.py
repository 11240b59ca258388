"""The trials as a sampler sees them, though the space and the rungs may have changed since."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from sweeplet.api.spec import ExperimentSpec
from sweeplet.search import Observation, Point, Space
from sweeplet.search_space import build_scheduler, build_space


class HistoryAdapter:
    """Fits trials to the present space and rungs.

    It remembers each answer, because checking a point costs more than most samplers do.
    """

    def __init__(self, spec: ExperimentSpec) -> None:
        self._space = build_space(spec)
        self._rungs = build_scheduler(spec).rungs
        self._known: dict[int, tuple[Observation, Observation | None]] = {}

    def place(self, history: Iterable[Observation]) -> list[Observation]:
        """Return the trials whose points lie in the space, with the defaults that they lack."""
        placed = []
        for trial in history:
            known = self._known.get(trial.number)
            if known is None or (known[0] is not trial and known[0] != trial):
                known = self._known[trial.number] = trial, self._place(trial)
            if known[1]:
                placed.append(known[1])
        return placed

    def _place(self, trial: Observation) -> Observation | None:
        if (point := self._space.place(trial.point)) is None:
            return None
        if point is trial.point and all(rung in self._rungs for rung in trial.rungs):
            return trial
        # A result from an old rung is treated as if it came from the next new rung.
        rungs = {self._round_up(rung): loss for rung, loss in sorted(trial.rungs.items())}
        scores = trial.scores and {self._round_up(r): trial.scores[r] for r in sorted(trial.scores)}
        return replace(trial, point=point, rungs=rungs, scores=scores)

    def _round_up(self, fidelity: int) -> int:
        return self._rungs[min(bisect_left(self._rungs, fidelity), len(self._rungs) - 1)]


@dataclass(frozen=True)
class TriedPoints:
    """The keys of the points in the present space that have a Trial."""

    every: frozenset[Hashable] = frozenset()
    sampled: frozenset[Hashable] = frozenset()
    """Without those that were only enqueued, which a grid runs in addition to its own."""

    def add(self, space: Space, points: Iterable[tuple[Point, bool]]) -> "TriedPoints":
        """Return it with these points added. Each comes with whether it was enqueued."""
        placed = ((space.place(point), enqueued) for point, enqueued in points)
        keys = [(space.key(point), enqueued) for point, enqueued in placed if point is not None]
        if not keys:
            return self
        return TriedPoints(
            every=self.every.union(key for key, _ in keys),
            sampled=self.sampled.union(key for key, enqueued in keys if not enqueued),
        )
