"""Population based training (Jaderberg et al., 2017), in generations that wait for each other.

A member is a trial that trains from its parent's checkpoint to the next rung. The members that
start from the same fidelity are one generation, so nothing has to be remembered between calls.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sweeplet.search.history import Observation, TrialState
from sweeplet.search.schedulers.rung_standings import best_at
from sweeplet.search.schedulers.scheduler import Allocation, RemainingBudget

_UNLIMITED = RemainingBudget(trials=10**9, fidelity=None, resumes=True)


@dataclass(frozen=True, kw_only=True)
class Generation:
    start: int
    """The fidelity that its members inherit. It is 0 for the first, which has no parents."""
    fidelity: int
    parents: Sequence[Observation]
    """The trials that a member may start from, best first."""
    members: Sequence[Observation]
    vacancies: int
    """How many more members may be created now."""


@dataclass(frozen=True, kw_only=True)
class PBT:
    rungs: tuple[int, ...]
    population: int
    eta: int = 4
    """One member in this many is replaced, by a copy of one of as many at the top."""
    pauses: bool = True

    def first_fidelity(self, number: int) -> int:
        """For a trial with no parent."""
        return self.rungs[0]

    def find_fidelity(self, history: Sequence[Observation], start: int) -> int:
        """How far a generation trains. Once it has begun, a raised maximum must not split it."""
        granted = (t.fidelity for t in reversed(history) if t.inherited == start and t.fidelity)
        above = (rung for rung in self.rungs if rung > start)
        return next(granted, None) or next(above, self.rungs[-1])

    def pruned(self, history: Sequence[Observation], *, last_number: int) -> set[int]:
        """None: a member that loses has already ended, and simply has no child."""
        return set()

    def allocate(
        self,
        history: Sequence[Observation],
        *,
        last_number: int,
        slots: int,
        budget: RemainingBudget,
    ) -> list[Allocation]:
        if (generation := self.find_generation(history, budget)) is None:
            return []
        fidelity, cost = generation.fidelity, generation.fidelity - generation.start
        return [
            Allocation(number=last_number + 1 + index, fidelity=fidelity, cost=cost)
            for index in range(min(slots, generation.vacancies))
        ]

    def find_generation(
        self, history: Sequence[Observation], budget: RemainingBudget = _UNLIMITED
    ) -> Generation | None:
        """The one that is under way or due. None once the last has ended with a result."""
        latest = self._describe(history, history[-1].inherited if history else 0, budget)
        if latest.vacancies or any(each.state is TrialState.RUNNING for each in latest.members):
            return latest
        if self.has_ended(history):
            return None
        start = max((each.fidelity or 0 for each in history if _can_be_parent(each)), default=0)
        return self._describe(history, start, budget, at_least_one=True)

    def has_ended(self, history: Sequence[Observation]) -> bool:
        """Whether a member has a result at full fidelity."""
        return any(_has_result(each) and each.fidelity == self.rungs[-1] for each in history)

    def find_needed(self, history: Sequence[Observation]) -> set[int]:
        """The trials whose checkpoints a member may yet start from, if only in a retry."""
        needed = {t.parent for t in history if t.parent and t.state is not TrialState.DONE}
        if history and (generation := self.find_generation(history)):
            oldest = min(generation.start, history[-1].inherited)
            needed |= {t.number for t in history if _has_result(t) and (t.fidelity or 0) >= oldest}
        return needed

    def _describe(
        self,
        history: Sequence[Observation],
        start: int,
        budget: RemainingBudget,
        *,
        at_least_one: bool = False,
    ) -> Generation:
        parents = [each for each in history if each.fidelity == start and _can_be_parent(each)]
        members = [each for each in history if each.inherited == start]
        generation = Generation(
            start=start,
            fidelity=self.find_fidelity(members, start),
            parents=best_at(parents, start),
            members=members,
            vacancies=0,
        )
        if start and not parents:
            return generation
        wanted = min(self.population - len(members), self._count_affordable(generation, budget))
        if at_least_one and budget.trials:
            cost = generation.fidelity - start
            wanted = max(wanted, int(budget.fidelity is None or cost <= budget.fidelity))
        return replace(generation, vacancies=max(0, wanted))

    def _count_affordable(self, generation: Generation, budget: RemainingBudget) -> int:
        """So many members leave enough for one line of descent to reach full fidelity."""
        count = budget.trials - sum(rung > generation.fidelity for rung in self.rungs)
        if budget.fidelity is None:
            return count
        spare = budget.fidelity - (self.rungs[-1] - generation.fidelity)
        return min(count, spare // (generation.fidelity - generation.start))


def rungs_every(interval: int, low: int, high: int) -> tuple[int, ...]:
    return (*range(max(low, interval), high, interval), high)


def _has_result(trial: Observation) -> bool:
    loss = trial.rungs.get(trial.fidelity or 0, math.inf)
    return trial.state is TrialState.DONE and math.isfinite(loss)


def _can_be_parent(trial: Observation) -> bool:
    return _has_result(trial) and not trial.restarts
