"""Random search. Each trial has its own generator, so a restart never replays a draw."""

from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass

from sweeplet.search.history import Observation
from sweeplet.search.samplers.priors import Prior
from sweeplet.search.samplers.sampler import Slot
from sweeplet.search.samplers.untried import UntriedPoints
from sweeplet.search.seeds import derive_rng
from sweeplet.search.space import Space
from sweeplet.search.values import Point


@dataclass(frozen=True, kw_only=True)
class RandomSampler:
    """Draws from the priors, or uniformly. Reads the history only to avoid the points in it."""

    space: Space
    seed: int
    tried: Set[Hashable] = frozenset()

    def suggest(self, history: Sequence[Observation], slots: Sequence[Slot]) -> list[Point]:
        untried, prior = UntriedPoints(self.space, history, self.tried), Prior(self.space)
        return [untried.take(derive_rng(self.seed, slot.number), prior.draw) for slot in slots]
