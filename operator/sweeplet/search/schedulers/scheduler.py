"""The interface behind which all schedulers stand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from sweeplet.search.history import CurvePoint, Observation
from sweeplet.search.space import Space
from sweeplet.search.values import Point


@dataclass(frozen=True, kw_only=True)
class RemainingBudget:
    """What the budget has left."""

    trials: int
    """How many new trials may still be created."""
    fidelity: int | None
    """How much fidelity may still be granted, or None if there is no limit."""
    resumes: bool
    """Whether a promotion goes on from a checkpoint, and so pays only the increment."""
    estimate: float | None = None
    """How much fidelity a budget of hours is expected to pay for. `fidelity` is never more."""
    overhead: float = 0
    """How much of the estimate each start costs by itself."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Allocation:
    """Train a trial to a fidelity. A number above the last is a new trial, at its first one."""

    number: int
    fidelity: int
    cost: int


@dataclass(frozen=True, kw_only=True)
class Child:
    """A new trial that starts from another trial's checkpoint."""

    parent: Observation
    point: Point
    explores: bool
    """It replaces one of the worst. Otherwise it goes on with its parent's values."""


@dataclass(frozen=True, kw_only=True)
class Scheduler:
    """Decides how far each trial trains. The base class trains every trial to full fidelity.

    Each answer is a function of the history, which is in number order. A scheduler may cache, so
    one that is kept answers sooner than a new one. A number that is missing at or below
    `last_number` was deleted, and counts as failed.
    """

    rungs: tuple[int, ...]
    """The fidelities at which trials are compared, rising. The last is full fidelity."""
    eta: int
    """The reduction factor: one trial in this many goes on from a rung."""

    pauses: ClassVar[bool] = False
    """Whether an attempt exits at a rung. If not, every attempt is granted full fidelity."""
    extends_trials: ClassVar[bool] = True
    """Whether a trial that has used its grant can get another. If not, a child trains on for it."""
    repeats_points: ClassVar[bool] = False
    """Whether several trials may have one point, so that a finite space is never exhausted."""
    clears_rungs: ClassVar[bool] = False
    """Whether it judges a trial only once at each rung, and so reads `Observation.cleared`."""

    @property
    def promotes(self) -> bool:
        """Whether a trial waits at a lower rung, to be promoted from there."""
        return self.pauses and self.extends_trials

    @property
    def modelled_rungs(self) -> tuple[int, ...]:
        """The rungs whose results a sampler may learn from."""
        return self.rungs

    @property
    def max_trials(self) -> int | None:
        """How many trials a whole search has, if the scheduler ends it by itself."""
        return None

    def thin_curve(self, curve: Iterable[CurvePoint]) -> tuple[CurvePoint, ...]:
        """Return the points that it reads. `Observation.curve` holds only those, to save memory."""
        return ()

    def first_fidelity(self, number: int) -> int:
        """Return the fidelity at which a trial with this number and no parent first ends."""
        return self.rungs[-1]

    def first_grant(self, history: Sequence[Observation], number: int, inherited: int) -> int:
        """Return the fidelity to grant a new trial that inherits this much training."""
        return self.first_fidelity(number)

    def estimate_cost(self, trials: int, *, resumes: bool) -> float:
        """Return the mean fidelity that so many trials are granted, before any refund."""
        return self.rungs[-1]

    def allocate(
        self,
        history: Sequence[Observation],
        *,
        last_number: int,
        slots: int,
        budget: RemainingBudget,
    ) -> list[Allocation]:
        """Fill at most `slots` free slots with promotions and new trials, within the budget.

        A batch equals as many single calls, each seeing the earlier allocations as RUNNING. The
        search is over when nothing is RUNNING and a free slot gets no allocation.
        """
        top = self.rungs[-1]
        affordable = slots if budget.fidelity is None else budget.fidelity // top
        return [
            Allocation(number=last_number + 1 + index, fidelity=top, cost=top)
            for index in range(min(slots, budget.trials, affordable))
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
        """Return the next new trials, or None if the sampler chooses them."""
        return None

    def pruned(self, history: Sequence[Observation], *, last_number: int) -> set[int]:
        """Return the paused trials that have lost for good, and the running ones to stop now."""
        return set()

    def find_needed_checkpoints(self, history: Sequence[Observation]) -> set[int]:
        """Return the trials whose checkpoints another trial may still start from."""
        return set()

    def has_ended(self, history: Sequence[Observation]) -> bool:
        """Whether the search is complete, so that no budget would bring another trial."""
        return False


def rungs_between(low: int, high: int, eta: int) -> tuple[int, ...]:
    """Return rungs that are a factor of eta apart, counted down from `high`.

    It works in integers, since a logarithm would round 243 / 3^5 below one.
    """
    rungs, divisor = [high], eta
    while low * divisor <= high:
        rungs.append(high // divisor)
        divisor *= eta
    return tuple(reversed(rungs))
