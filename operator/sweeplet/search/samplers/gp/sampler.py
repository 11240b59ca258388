"""The GP sampler: a short space-filling start, then the point of greatest expected improvement."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweeplet.search.history import Observation, TrialState
from sweeplet.search.samplers.gp.training_data import collect_results
from sweeplet.search.samplers.random import RandomSampler
from sweeplet.search.samplers.sampler import Sampler, Slot
from sweeplet.search.samplers.sobol import SobolSampler
from sweeplet.search.samplers.untried import UntriedPoints
from sweeplet.search.seeds import derive_rng
from sweeplet.search.space import Space
from sweeplet.search.values import Point

_STARTUP_RESULTS = 6


@dataclass(frozen=True, kw_only=True)
class GPSampler:
    """The model is fitted afresh in each call, to a bounded part of the history."""

    space: Space
    seed: int
    rungs: tuple[int, ...] = ()

    def suggest(self, history: Sequence[Observation], slots: Sequence[Slot]) -> list[Point]:
        results = collect_results(history, self.rungs)
        if sum(bool(r.losses) for r in results) < _STARTUP_RESULTS or self.space.size == 1:
            return self._make_startup_sampler().suggest(history, slots)

        # NumPy and SciPy are slow to import, which only a search that uses them should pay.
        from sweeplet.search.samplers.gp.proposer import Proposer

        untried = UntriedPoints(self.space, history)
        running = [trial.point for trial in history if trial.state is TrialState.RUNNING]
        proposer = Proposer(self.space, results)

        def take(slot: Slot) -> Point:
            rng = derive_rng(self.seed, slot.number)
            ranked = proposer.rank_points(running, seed=rng.getrandbits(64))
            running.append(untried.take(rng, lambda _: next(ranked, None) or self.space.draw(rng)))
            return running[-1]

        return [take(slot) for slot in slots]

    def _make_startup_sampler(self) -> Sampler:
        if any(dimension.prior is not None for dimension in self.space.dimensions):
            return RandomSampler(space=self.space, seed=self.seed)
        return SobolSampler(space=self.space, seed=self.seed)
