"""Population based training (Jaderberg et al., 2017), in generations that wait for each other.

A member is a trial that trains from its parent's checkpoint to the next rung. The members that
start from the same fidelity are one generation, so nothing has to be remembered between calls.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from sweeplet.search.dimensions import Choice, Float, Int
from sweeplet.search.history import Observation, TrialState
from sweeplet.search.schedulers.rung_standings import best_at
from sweeplet.search.schedulers.scheduler import Allocation, Child, RemainingBudget, Scheduler
from sweeplet.search.seeds import derive_rng
from sweeplet.search.space import Space
from sweeplet.search.values import JsonValue, Point

_UNLIMITED = RemainingBudget(trials=10**9, fidelity=None, resumes=True)
_REDRAWN = 0.25
_STEP = 0.1
"""Of the range, on its own scale. The paper's factor of 1.2 suits neither 0 nor a momentum."""
_TRIES = 20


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
class PBT(Scheduler):
    """Population based training. It prunes nothing: a member that loses simply has no child."""

    population: int
    eta: int = 4
    """One member in this many is replaced, by a copy of one of as many at the top."""

    pauses = True
    extends_trials = False
    repeats_points = True

    @property
    def modelled_rungs(self) -> tuple[int, ...]:
        """Empty, since the sampler draws only the first generation."""
        return ()

    @property
    def max_trials(self) -> int:
        return self.population * len(self.rungs)

    def first_fidelity(self, number: int) -> int:
        return self.rungs[0]

    def first_grant(self, history: Sequence[Observation], number: int, inherited: int) -> int:
        return self._find_fidelity(history, inherited)

    def estimate_cost(self, trials: int, *, resumes: bool) -> float:
        return self.rungs[-1] / len(self.rungs)

    def _find_fidelity(self, history: Sequence[Observation], start: int) -> int:
        """Return how far a generation trains. A raised maximum does not split a begun one."""
        granted = (
            t.fidelity
            for t in reversed(history)
            if t.inherited == start and t.fidelity and not t.withdrawn
        )
        above = (rung for rung in self.rungs if rung > start)
        return next(granted, None) or next(above, self.rungs[-1])

    def allocate(
        self,
        history: Sequence[Observation],
        *,
        last_number: int,
        slots: int,
        budget: RemainingBudget,
    ) -> list[Allocation]:
        if (generation := self._find_generation(history, budget)) is None:
            return []
        fidelity, cost = generation.fidelity, generation.fidelity - generation.start
        return [
            Allocation(number=last_number + 1 + index, fidelity=fidelity, cost=cost)
            for index in range(min(slots, generation.vacancies))
        ]

    def propose_children(
        self,
        history: Sequence[Observation],
        space: Space,
        *,
        last_number: int,
        budget: RemainingBudget,
        seed: int,
    ) -> list[Child] | None:
        """Return a child for each vacancy, those of the best members first.

        A budget that runs out thus drops the worst.
        """
        if (generation := self._find_generation(history, budget)) is None:
            return []
        if not generation.start:
            return None
        replaced, parents = max(1, self.population // self.eta), generation.parents
        continued = {member.parent for member in generation.members}
        children = [
            Child(parent=parent, point=space.complete(parent.point), explores=False)
            for parent in parents[: self.population - replaced]
            if parent.number not in continued
        ]
        for index in range(len(children), generation.vacancies):
            rng = derive_rng(seed, "explore", last_number + 1 + index)
            parent = rng.choice(parents[:replaced])
            point = _explore(space, parent.point, rng)
            children.append(Child(parent=parent, point=point, explores=True))
        return children[: generation.vacancies]

    def _find_generation(
        self, history: Sequence[Observation], budget: RemainingBudget = _UNLIMITED
    ) -> Generation | None:
        """Return the generation that is under way or due, or None once the last has a result."""
        history = [each for each in history if not each.withdrawn]  # Others take their places.
        latest = self._build_generation(history, history[-1].inherited if history else 0, budget)
        if latest.vacancies or any(each.state is TrialState.RUNNING for each in latest.members):
            return latest
        if self.has_ended(history):
            return None
        start = max((each.fidelity or 0 for each in history if _can_be_parent(each)), default=0)
        return self._build_generation(history, start, budget, at_least_one=True)

    def has_ended(self, history: Sequence[Observation]) -> bool:
        """Whether a member has a result at full fidelity."""
        return any(_has_result(each) and each.fidelity == self.rungs[-1] for each in history)

    def find_needed_checkpoints(self, history: Sequence[Observation]) -> set[int]:
        """Return the trials that a member may yet start from, if only in a retry."""
        needed = {t.parent for t in history if t.parent and t.state is not TrialState.DONE}
        if history and (generation := self._find_generation(history)):
            oldest = min(generation.start, history[-1].inherited)
            needed |= {t.number for t in history if _has_result(t) and (t.fidelity or 0) >= oldest}
        return needed

    def _build_generation(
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
            fidelity=self._find_fidelity(members, start),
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
        """Count the members that leave enough budget for one lineage to reach full fidelity."""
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
    return _has_result(trial) and trial.has_checkpoint and not trial.restarts


def _explore(space: Space, point: Point, rng: Random) -> Point:
    """Perturb a point's numbers.

    Choices and conditions stay, since they may shape the model, whose checkpoint would then not
    fit.
    """
    point = space.complete(point)
    conditions = {d.when.parameter for d in space.dimensions if d.when}
    free = [
        d
        for d in space.dimensions
        if not isinstance(d, Choice) and d.name in point and d.name not in conditions
    ]
    for _ in range(_TRIES):
        moved = point | {d.name: _perturb(d, point[d.name], rng) for d in free}
        if moved != point and space.allows(moved):
            return moved
    return point


def _perturb(dimension: Float | Int, value: JsonValue, rng: Random) -> JsonValue:
    if rng.random() < _REDRAWN or dimension.find_error(value):
        return dimension.draw(rng)
    step = max(_STEP, 1 / dimension.count) if dimension.count else _STEP
    unit = dimension.to_unit(value) + rng.choice((-step, step))
    return dimension.from_unit(min(max(unit, 0.0), 1.0))
