"""What ASHA and Hyperband share: paying for promotions, and taking one trial to the top.

Halving alone can end a search with every trial paused, because a rung holds fewer than eta results
or the budget is gone, and the last trials are often the best. So while a trial runs or a rung's
leader is paused, enough is held back to take one to full fidelity. When nothing runs and nothing
else can be done, such a leader goes straight to the top.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise

from sweeplet.search.history import Observation, TrialState
from sweeplet.search.schedulers.block_cache import BlockCache
from sweeplet.search.schedulers.rung_standings import RankedBlock, Standings
from sweeplet.search.schedulers.scheduler import Allocation, RemainingBudget, Scheduler

_MARGIN = 1.25
"""An estimate moves with each result, and must not put the top out of reach at the last moment."""
_Block = tuple[dict[int, RankedBlock], list[Observation], int]


@dataclass(frozen=True, kw_only=True)
class RungDecisions:
    """What the halving rule says of a history, whatever the budget."""

    promotions: list[tuple[int, int]]
    """The number of each trial that is due, and the index of its rung, most urgent first."""
    to_prune: set[int]


@dataclass(frozen=True, kw_only=True)
class Ladder:
    """The history, sorted onto the rungs."""

    history: Sequence[Observation]
    last_number: int
    standings: list[Standings]
    """For each rung, the trials that were granted at least that much. The first has them all."""
    running: list[Observation]
    withdrawn: int
    """How many trials stand at the first rung for nothing."""


class PausingScheduler(Scheduler, ABC):
    pauses = True

    def estimate_cost(self, trials: int, *, resumes: bool) -> float:
        total = 0.0
        for first in map(self.first_fidelity, range(1, trials + 1)):
            reached = 0
            for promotions, rung in enumerate(self.rungs[self.rungs.index(first) :]):
                total += (rung - reached) / self.eta**promotions
                reached = rung if resumes else 0
        return total / trials

    @abstractmethod
    def _decide(self, ladder: Ladder, *, slots: int, more_trials: bool) -> RungDecisions:
        """Return the promotions and prunings that are due. `slots` from each rung are enough."""

    def allocate(
        self,
        history: Sequence[Observation],
        *,
        last_number: int,
        slots: int,
        budget: RemainingBudget,
    ) -> list[Allocation]:
        if slots <= 0:
            return []
        ladder, top = self._build_ladder(history, last_number), self.rungs[-1]
        decisions = self._decide(ladder, slots=slots, more_trials=budget.trials > 0)
        *lower, highest = ladder.standings
        top_reached = any(self._granted(trial) == top and has_result(trial) for trial in highest)
        spending = _Budget(self.rungs, budget, top_reached=top_reached)
        runs_out = spending.runs_out_within(slots + 1)
        finalists = self._list_finalists(ladder) if runs_out and budget.trials else []
        spending.reserve_for(self.rungs[0] if finalists else 0)
        if budget.fidelity is not None:
            for trial in ladder.running:
                spending.reserve_for(self._granted(trial))
            further = [standings for standings in lower if standings.rung > spending.furthest]
            for _, rung in islice(self._paused_leaders(further, decisions.to_prune), 1):
                spending.reserve_for(rung)
        for number, rung in decisions.promotions:
            if len(spending.allocations) == slots:
                break
            start = _find_start(history, number, self.rungs[rung])
            spending.allocate(number, start, self.rungs[rung + 1])
        for number in range(last_number + 1, last_number + 1 + budget.trials):
            if len(spending.allocations) == slots or not spending.allocate(
                number, 0, self.first_fidelity(number)
            ):
                break
        if not spending.allocations and not ladder.running:
            for number, rung in chain(finalists, self._paused_leaders(lower, decisions.to_prune)):
                if spending.allocate(number, _find_start(history, number, rung), top):
                    break
        return spending.allocations

    def _list_finalists(self, ladder: Ladder) -> list[tuple[int, int]]:
        """The number and rung of each trial that may have the reserve, ahead of the leaders."""
        return []

    def _granted(self, trial: Observation) -> int:
        return trial.fidelity or self.first_fidelity(trial.number)

    def _granted_beyond(self, trials: Sequence[Observation], rung: int) -> list[Observation]:
        return [t for t in trials if (t.fidelity or self._granted(t)) > rung]

    def _build_ladder(self, history: Sequence[Observation], last_number: int) -> Ladder:
        blocks = list(self._blocks.summarize(history, self._split, last_number=last_number))
        return Ladder(
            history=history,
            last_number=last_number,
            standings=[Standings((ranked[r] for ranked, _, _ in blocks), r) for r in self.rungs],
            running=[trial for _, running, _ in blocks for trial in running],
            withdrawn=sum(count for _, _, count in blocks),
        )

    def _split(self, trials: Sequence[Observation]) -> _Block:
        """Sort one block of trials onto the rungs, list those that run, and count the withdrawn."""
        ranked, running = {self.rungs[0]: RankedBlock(trials, self.rungs[0])}, TrialState.RUNNING
        for below, rung in pairwise(self.rungs):
            ranked[rung] = RankedBlock(self._granted_beyond(ranked[below].trials, below), rung)
        withdrawn = sum(trial.withdrawn and trial.state is not running for trial in trials)
        return ranked, [trial for trial in trials if trial.state is running], withdrawn

    @cached_property
    def _blocks(self) -> BlockCache[_Block]:
        return BlockCache()

    def _paused_leaders(
        self, rungs: Sequence[Standings], to_prune: set[int]
    ) -> Iterator[tuple[int, int]]:
        """The number and rung of each trial that leads a rung and is still there, highest first."""

        def may_reach_top(trial: Observation) -> bool:
            is_running = trial.state is TrialState.RUNNING
            return is_running or (trial.number not in to_prune and has_result(trial))

        for standings in reversed(rungs):
            leader = next(filter(may_reach_top, standings.ranked()), None)
            if leader and self._granted(leader) == standings.rung:
                yield leader.number, standings.rung


def has_result(trial: Observation) -> bool:
    """Whether the trial stands at its last rung with a finite loss, from which it could go on."""
    if trial.state is not TrialState.DONE or not trial.rungs:
        return False
    return math.isfinite(trial.rungs.get(trial.fidelity or max(trial.rungs), math.inf))


def _find_start(history: Sequence[Observation], number: int, rung: int) -> int:
    """Return the fidelity from which a trial that is paused at this rung would train on."""
    trial = history[bisect_left(history, number, key=lambda each: each.number)]
    return 0 if trial.restarts else rung


@dataclass
class _Limit:
    """One limit on fidelity: a stated one, or what a budget of hours is expected to pay for."""

    left: float
    overhead: float = 0
    margin: float = 1


class _Budget:
    """The fidelity that is left, and the allocations that it has paid for."""

    def __init__(self, rungs: Sequence[int], budget: RemainingBudget, *, top_reached: bool) -> None:
        self.allocations: list[Allocation] = []
        self._lowest, self._top = rungs[0], rungs[-1]
        self._resumes, self._top_reached, self.furthest = budget.resumes, top_reached, 0
        self._limits = [] if budget.fidelity is None else [_Limit(budget.fidelity)]
        if budget.estimate is not None:
            self._limits.append(_Limit(budget.estimate, budget.overhead, _MARGIN))

    def runs_out_within(self, trials: int) -> bool:
        """Whether so many trials at the top rung could use it up."""
        return any(each.left <= trials * (self._top + each.overhead) for each in self._limits)

    def reserve_for(self, fidelity: int) -> None:
        """Note a trial at this fidelity, for which enough must be kept to reach the top.

        One that is on its way to the top counts only until some trial has got there, since it may
        fail.
        """
        if fidelity < self._top or not self._top_reached:
            self.furthest = max(self.furthest, fidelity)

    def allocate(self, number: int, start: int, fidelity: int) -> bool:
        """Add the allocation if it leaves the reserve intact, and return whether it was added."""
        cost = self._cost(start, fidelity)
        reserve = 0 if fidelity == self._top else self._find_reserve()
        for limit in self._limits:
            kept = reserve and (reserve + limit.overhead) * limit.margin
            if cost + limit.overhead + kept > limit.left:
                return False
        for limit in self._limits:
            limit.left -= cost + limit.overhead
        self.reserve_for(fidelity)
        self.allocations.append(Allocation(number=number, fidelity=fidelity, cost=cost))
        return True

    def _cost(self, start: int, fidelity: int) -> int:
        return fidelity - start if self._resumes else fidelity

    def _find_reserve(self) -> int:
        needed = self._cost(self.furthest, self._top)
        out_of_reach = any(each.left < needed + each.overhead for each in self._limits)
        if not self.furthest or out_of_reach:
            return 0
        # From the lowest rung, because the trials that are further on may yet fail.
        return self._cost(self._lowest, self._top)
