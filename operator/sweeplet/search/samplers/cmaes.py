"""CMA-ES, rebuilt for each batch by replaying the results, in number order, as generations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from sweeplet.search.history import Observation
from sweeplet.search.samplers.losses import collect_final_results
from sweeplet.search.samplers.priors import SIGMA
from sweeplet.search.samplers.random import RandomSampler
from sweeplet.search.samplers.sampler import Slot
from sweeplet.search.samplers.untried import UntriedPoints
from sweeplet.search.seeds import derive_rng
from sweeplet.search.space import Space
from sweeplet.search.values import Point

# It starts again from the best point after this many, which also bounds the replay.
_MAX_GENERATIONS = 150


@dataclass(frozen=True, kw_only=True)
class CMAESSampler:
    """Starts at each parameter's prior, as wide as its confidence, or else in the middle."""

    space: Space
    seed: int

    def suggest(self, history: Sequence[Observation], slots: Sequence[Slot]) -> list[Point]:
        free = [d for d in self.space.dimensions if d.count != 1]
        if not free:
            return RandomSampler(space=self.space, seed=self.seed).suggest(history, slots)

        # NumPy and cmaes are slow to import, which only a CMA-ES search should pay.
        from sweeplet.search.samplers.cmaes_optimizer import CMAOptimizer

        def encode(point: Point) -> list[float]:
            return [d.to_unit(point[d.name]) for d in free]

        mean = [0.5 if d.prior is None else d.to_unit(d.prior) for d in free]
        widths = [SIGMA[d.confidence] for d in free]
        optimizer = CMAOptimizer(mean, widths)
        results, size = collect_final_results(history), optimizer.population
        first = len(results) - len(results) % (size * _MAX_GENERATIONS)
        if earlier := [result for result in results[:first] if math.isfinite(result[1])]:
            best, _ = min(earlier, key=lambda result: result[1])
            optimizer = CMAOptimizer(encode(best.point), widths)
        for start in range(first, len(results) - size + 1, size):
            generation = sorted(results[start : start + size], key=lambda result: result[1])
            optimizer.tell([encode(trial.point) for trial, _ in generation])

        def propose(rng: Random) -> Point:
            asked = optimizer.ask(rng.getrandbits(32))
            units = {d.name: unit for d, unit in zip(free, asked, strict=True)}
            return self.space.build(lambda d: d.from_unit(units.get(d.name, 0.0)))

        untried = UntriedPoints(self.space, history)
        return [untried.take(derive_rng(self.seed, slot.number), propose) for slot in slots]
