"""The tree-structured Parzen estimator: what it learns from, and what to do when it repeats itself.

TPE splits the trials into a good group (the best tenth, and at most 25) and a bad one, and proposes
a point that is likely under the first and unlikely under the second. Running trials join the bad
group, which spreads out a batch.

The model is fitted afresh for each point, to a bounded part of the history: the 25 best trials,
the latest 400 that ended and the latest 100 that run. That keeps the whole good group. It drops
only the oldest of the bad group, to which Optuna gives the least weight anyway.

Under a scheduler it follows BOHB: it learns from the highest rung that has enough results, and
draws a third of the trials at random. With several objectives, the good group is the Pareto front.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING

from sweeplet.search.dimensions import Choice, Dimension
from sweeplet.search.history import Observation, TrialState, sum_violations
from sweeplet.search.pareto import pareto_front
from sweeplet.search.samplers.losses import (
    Result,
    collect_final_results,
    collect_rung_results,
    find_highest_rung,
    select_best_and_latest,
)
from sweeplet.search.samplers.random import RandomSampler
from sweeplet.search.samplers.sampler import Slot
from sweeplet.search.samplers.untried import UntriedPoints
from sweeplet.search.seeds import derive_rng
from sweeplet.search.space import Space
from sweeplet.search.values import JsonValue, Point

if TYPE_CHECKING:
    from sweeplet.search.samplers.tpe_estimator import ParzenEstimator

_STARTUP_TRIALS = 10
_MAX_BEST = 25
_MAX_ENDED = 400
_MAX_RUNNING = 100
# A proposal is the most promising of this many draws. Fewer make it likelier to be a new point.
_CANDIDATES = (24, 6, 2)
_MAX_WALK = 64
_RANDOM_FRACTION = 1 / 3


@dataclass(frozen=True, kw_only=True)
class TPESampler:
    """TPE, which draws at random until ten trials have a result or have failed."""

    space: Space
    seed: int
    rungs: tuple[int, ...] = ()

    def suggest(self, history: Sequence[Observation], slots: Sequence[Slot]) -> list[Point]:
        rung = None
        if len(self.rungs) > 1:
            rung = find_highest_rung(history, self.rungs, enough=_STARTUP_TRIALS)
        results = (
            collect_final_results(history) if rung is None else collect_rung_results(history, rung)
        )
        if len(results) < _STARTUP_TRIALS or self.space.size == 1:
            return RandomSampler(space=self.space, seed=self.seed).suggest(history, slots)
        if rung is None and any(len(trial.losses) > 1 for trial, _ in results):
            results = _rank_by_dominance(results)

        # Optuna and NumPy take most of a second to import, which only a TPE search should pay.
        from sweeplet.search.samplers.tpe_estimator import ParzenEstimator

        untried = UntriedPoints(self.space, history)
        running = [
            t.point for t in history if t.state is TrialState.RUNNING and rung not in t.rungs
        ]
        kept = select_best_and_latest(results, best=_MAX_BEST, latest=_MAX_ENDED)
        ended = [(trial.point, loss) for trial, loss in kept]
        model = ParzenEstimator(self.space, ended, running, max_running=_MAX_RUNNING)
        points = []
        for slot in slots:
            rng = derive_rng(self.seed, slot.number)
            if rung is not None and rng.random() < _RANDOM_FRACTION:
                points.append(untried.take(rng, self.space.draw))
            else:
                points.append(self._propose_untried(model, untried, rng))
            model.add_running(points[-1])
        return points

    def _propose_untried(
        self, model: "ParzenEstimator", untried: UntriedPoints, rng: Random
    ) -> Point:
        for candidates in _CANDIDATES:
            point = model.propose(seed=rng.getrandbits(32), candidates=candidates)
            if point in untried:
                break
        # If the model proposes only tried points, a neighbour beats a random point.
        for _ in range(_MAX_WALK):
            if point in untried:
                break
            point = self._draw_neighbour(point, rng)
        return untried.take(rng, lambda _: point)

    def _draw_neighbour(self, point: Point, rng: Random) -> Point:
        moved = rng.choice(list(point))

        def choose(dimension: Dimension) -> JsonValue:
            if dimension.name not in point:
                return dimension.draw(rng)
            if dimension.name != moved:
                return point[dimension.name]
            if isinstance(dimension, Choice) or dimension.count is None:
                return dimension.draw(rng)
            index = dimension.index(point[moved]) + rng.choice((-1, 1))
            return dimension.at(min(max(index, 0), dimension.count - 1))

        return self.space.build(choose)


def _rank_by_dominance(results: Sequence[Result]) -> list[Result]:
    """Replace several losses with one: 0 for TPE's good group, front by front, and else 1."""
    wanted = min(math.ceil(len(results) / 10), _MAX_BEST)
    good = set(pareto_front([trial for trial, _ in results], limit=wanted))
    while len(good) < wanted:
        rest = [trial for trial, _ in results[-_MAX_ENDED:] if trial.number not in good]
        if not (front := pareto_front(rest, limit=wanted - len(good))):
            break
        good.update(front)

    def rank(trial: Observation, loss: float) -> float:
        if math.isfinite(loss) and not sum_violations(trial.violations):
            return float(trial.number not in good)
        # It has failed, or its loss is its rank by how far it is from being feasible.
        return 2 + loss

    return [(trial, rank(trial, loss)) for trial, loss in results]
