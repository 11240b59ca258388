"""A scrambled Sobol sequence, which covers a space more evenly than random draws do."""

from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass

from sweeplet.search.history import Observation
from sweeplet.search.samplers.sampler import Slot
from sweeplet.search.samplers.untried import UntriedPoints
from sweeplet.search.seeds import derive_rng, derive_seed
from sweeplet.search.space import Space
from sweeplet.search.values import Point


@dataclass(frozen=True, kw_only=True)
class SobolSampler:
    """Gives the point at the slot's index, or a random one if that point has been tried."""

    space: Space
    seed: int
    tried: Set[Hashable] = frozenset()

    def suggest(self, history: Sequence[Observation], slots: Sequence[Slot]) -> list[Point]:
        # SciPy takes a second to import, which only a Sobol search should pay.
        from scipy.stats.qmc import Sobol

        names = [d.name for d in self.space.dimensions if d.count != 1]
        sequence = Sobol(max(1, len(names)), rng=derive_seed(self.seed, "sobol"))
        untried = UntriedPoints(self.space, history, self.tried)

        def take(slot: Slot) -> Point:
            sequence.reset()
            if slot.index:
                sequence.fast_forward(slot.index)
            units = dict(zip(names, sequence.random()[0].tolist(), strict=False))
            point = self.space.build(lambda d: d.from_unit(units.get(d.name, 0.0)))
            return untried.take(derive_rng(self.seed, slot.number), lambda _: point)

        return [take(slot) for slot in slots]
