"""The GP sampler: a short space-filling start, then the point of greatest expected improvement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sweeplet.search.history import Observation, TrialState
from sweeplet.search.samplers.gp.training_data import collect_results, is_enough
from sweeplet.search.samplers.random import RandomSampler
from sweeplet.search.samplers.sampler import Sampler, Slot
from sweeplet.search.samplers.sobol import SobolSampler
from sweeplet.search.samplers.untried import UntriedPoints
from sweeplet.search.seeds import derive_rng
from sweeplet.search.space import Space
from sweeplet.search.values import Point


@dataclass(frozen=True, kw_only=True)
class GPSampler:
    """The model is fitted afresh in each call, to a bounded part of the history."""

    space: Space
    seed: int
    rungs: tuple[int, ...] = ()

    def suggest(self, history: Sequence[Observation], slots: Sequence[Slot]) -> list[Point]:
        results = collect_results(history, self.rungs)
        if not is_enough(results) or self.space.size == 1:
            return self._start(history, slots)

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

    def _start(self, history: Sequence[Observation], slots: Sequence[Slot]) -> list[Point]:
        """Cover the space evenly. With priors, two points in three are drawn from them instead.

        The even points are what shows a prior to be wrong.
        """
        even = SobolSampler(space=self.space, seed=self.seed)
        if all(dimension.prior is None for dimension in self.space.dimensions):
            return even.suggest(history, slots)
        known, guess = list(history), RandomSampler(space=self.space, seed=self.seed)
        for slot in slots:
            sampler: Sampler = even if slot.index % 3 == 2 else guess
            [point] = sampler.suggest(known, [replace(slot, index=slot.index // 3)])
            known.append(Observation(number=slot.number, point=point, state=TrialState.RUNNING))
        return [trial.point for trial in known[len(history) :]]
