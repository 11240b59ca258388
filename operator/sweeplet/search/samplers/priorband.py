"""PriorBand: a mixture of Sobol points, draws from the prior, and mutations of the best trial.

The best results decide how far the prior is trusted, so a wrong one costs little. From then on,
each mutation of the best trial is the most promising of several.
"""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING

from sweeplet.search.history import Observation, TrialState
from sweeplet.search.samplers.losses import Result, collect_final_results, collect_rung_results
from sweeplet.search.samplers.priors import Prior
from sweeplet.search.samplers.sampler import Slot
from sweeplet.search.samplers.sobol import SobolSampler
from sweeplet.search.samplers.untried import UntriedPoints
from sweeplet.search.schedulers.scheduler import Scheduler
from sweeplet.search.seeds import derive_rng, derive_seed
from sweeplet.search.space import Space
from sweeplet.search.values import Point

if TYPE_CHECKING:
    from sweeplet.search.samplers.priorband_surrogate import Surrogate

_CANDIDATES = 8
_MAX_TOP_POINTS = 100


@dataclass(frozen=True, kw_only=True)
class PriorBandSampler:
    """PriorBand (Mallik et al., 2023). A parameter with no prior has a uniform one."""

    space: Space
    seed: int
    scheduler: Scheduler

    def suggest(self, history: Sequence[Observation], slots: Sequence[Slot]) -> list[Point]:
        untried, prior = UntriedPoints(self.space, history), Prior(self.space)
        top_points = self._find_top_points(history)
        incumbent_weight = self._compute_incumbent_weight(top_points) if top_points else 0.0
        surrogate = self._fit_surrogate(history) if top_points else None
        first_rungs = self._list_first_rungs(max((slot.number for slot in slots), default=0))

        def propose(slot: Slot, rng: Random) -> Point:
            # Sobol points guard against a wrong prior, so they are fewer once results confirm it.
            if surrogate and rng.random() >= incumbent_weight:
                return untried.take(rng, prior.draw)
            if (point := self._suggest_sobol(slot.number, first_rungs)) is not None:
                return untried.take(rng, lambda _: point)
            if surrogate is None:
                return untried.take(rng, prior.draw)
            # Mutate every parameter, since changing only unimportant ones repeats the incumbent.
            mutate = Prior(self.space, top_points[0], "High").draw
            drawn = [mutate(rng) for _ in range(_CANDIDATES)]
            if fresh := [point for point in drawn if point in untried]:
                return untried.take(rng, lambda _: surrogate.choose(fresh))
            return untried.take(rng, mutate)

        points = []
        for slot in slots:
            points.append(propose(slot, derive_rng(self.seed, slot.number)))
            if surrogate:
                surrogate.add_pending(points[-1])
        return points

    def _suggest_sobol(self, number: int, first_rungs: Sequence[int]) -> Point | None:
        """For one in 1 + eta^rung of the trials that start at a rung, its next Sobol point.

        The paper tosses a coin and draws uniformly. These few trials are all that can rescue a
        wrong prior, so neither their number nor their spread is left to luck.
        """
        rung = first_rungs[number - 1]
        period = 1 + self.scheduler.eta**rung
        index, turn = divmod(first_rungs[: number - 1].count(rung), period)
        if turn != period - 1:
            return None
        sobol = SobolSampler(space=self.space, seed=derive_seed(self.seed, "rung", rung))
        [point] = sobol.suggest([], [Slot(number=number, index=index)])
        return point

    def _list_first_rungs(self, count: int) -> list[int]:
        """Return the index of each trial's first rung. It is 0 under a stopping scheduler."""
        if not self.scheduler.pauses:
            return [0] * count
        fidelities = map(self.scheduler.first_fidelity, range(1, count + 1))
        return list(map(self.scheduler.rungs.index, fidelities))

    def _find_top_points(self, history: Sequence[Observation]) -> list[Point]:
        """The best 1/eta at the highest rung with eta finite results. The first is the incumbent.

        There are none until as many trials have reported as a bracket starts. The paper waits for
        a bracket's cost and a result at full fidelity, by when many workers have started most of
        the trials.
        """
        rungs, eta = self.scheduler.rungs, self.scheduler.eta
        too_soon = len(rungs) > 1 and sum(bool(t.rungs) for t in history) < eta ** (len(rungs) - 1)
        if too_soon or self.space.size == 1:
            return []
        for rung in reversed(rungs):
            finite = [
                result
                for result in self._collect_results(history, rung)
                if math.isfinite(result[1])
            ]
            if count := min(len(finite) // eta, _MAX_TOP_POINTS):
                best = heapq.nsmallest(count, finite, key=lambda result: result[1])
                return [self.space.typed(trial.point) for trial, _ in best]
        return []

    def _compute_incumbent_weight(self, top_points: Sequence[Point]) -> float:
        """Return how much likelier the top points are around the incumbent than under the prior."""
        priors = Prior(self.space), Prior(self.space, top_points[0])
        logs = [[prior.log_density(point) for point in top_points] for prior in priors]
        # Scaled by the largest, since a product over many parameters underflows.
        peak = max(map(max, logs))
        for_prior, for_incumbent = (
            sum((len(row) - rank) * math.exp(log - peak) for rank, log in enumerate(row))
            for row in logs
        )
        return for_incumbent / (for_prior + for_incumbent)

    def _fit_surrogate(self, history: Sequence[Observation]) -> "Surrogate":
        """Fit a model to each trial's quantile at its highest rung, divided by eta per rung."""
        # NumPy is slow to import, which only a search that uses it should pay.
        from sweeplet.search.samplers.priorband_surrogate import Surrogate

        quantiles: dict[int, float] = {}
        for rung in self.scheduler.rungs:
            results = self._collect_results(history, rung)
            losses = sorted(loss for _, loss in results if math.isfinite(loss))
            for trial, loss in results:
                quantiles[trial.number] = 1.0
                if math.isfinite(loss):
                    rank = (bisect_left(losses, loss) + bisect_right(losses, loss)) / 2
                    passed = sum(lower < rung for lower in trial.rungs)
                    quantiles[trial.number] = rank / len(losses) / self.scheduler.eta**passed
        known = [(t.point, quantiles[t.number]) for t in history if t.number in quantiles]
        running = TrialState.RUNNING
        pending = [t.point for t in history if t.state is running and t.number not in quantiles]
        return Surrogate(self.space, known, pending)

    def _collect_results(self, history: Sequence[Observation], rung: int) -> list[Result]:
        if len(self.scheduler.rungs) == 1:
            return collect_final_results(history)
        return collect_rung_results(history, rung)
