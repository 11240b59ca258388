"""What samplers and schedulers are told of the trials that exist."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from sweeplet.search.values import Point

Losses: TypeAlias = tuple[float, ...]
CurvePoint: TypeAlias = tuple[int, float]


class TrialState(Enum):
    """What the search can learn from a trial."""

    RUNNING = auto()
    """It waits, runs, or is promoted and not there yet. A retry brings a trial back to this."""
    DONE = auto()
    """It has a result at its fidelity: it succeeded, is paused, or was pruned."""
    FAILED = auto()
    """It failed by its own fault, and ranks worst."""
    VOID = auto()
    """It ended with nothing to learn: it was cancelled, or the cluster was at fault."""


class Score(NamedTuple):
    """A trial's losses and violations at one moment. The fields are as in Observation."""

    losses: tuple[float, ...]
    violations: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class Observation:
    """One trial that exists. A deleted trial is simply missing from the history."""

    number: int
    point: Point
    state: TrialState
    losses: tuple[float, ...] = ()
    """For DONE, one for each objective, always to be minimised. A plain sweep has none."""
    violations: tuple[float, ...] = ()
    """With `losses` or a `curve`, one for each constraint: how far beyond its bound the metric is.

    It is positive if the constraint is broken, and infinite if the metric was not reported."""
    fidelity: int | None = None
    """How far it has been granted to train. None stands for its first fidelity."""
    rungs: Mapping[int, float] = field(default_factory=dict)
    """The loss at each rung that it has reached, by fidelity. It outlasts a failure."""
    scores: Mapping[int, Score] | None = None
    """With constraints or several objectives, the whole score at each of `rungs`."""
    curve: Sequence[CurvePoint] = ()
    """(step, loss) in step order, as far as the scheduler reads them."""
    cleared: int = 0
    """For ASHAStopping, the fidelity of the highest rung at which it was let through."""
    restarts: bool = False
    """Its checkpoint is gone, so a promotion would train it from the start."""
    has_checkpoint: bool = True
    """It has a checkpoint directory, from which a child could start."""
    withdrawn: bool = False
    """Its results were outdated or invalidated, so it shows none and takes no place at a rung."""
    parent: int | None = None
    """For PBT, the trial whose checkpoint it starts from."""
    inherited: int = 0
    """For PBT, the fidelity of that checkpoint."""

    def score_at(self, rung: int) -> Score:
        return self.scores[rung] if self.scores else Score((self.rungs[rung],))


def sum_violations(violations: Sequence[float]) -> float:
    """Return the total violation, which is zero for a feasible trial."""
    return sum(each for each in violations if each > 0) if violations else 0.0


def sortable_loss(loss: float) -> float:
    """Return the loss, or infinity for NaN and both infinities, so that divergence ranks worst."""
    return loss if math.isfinite(loss) else math.inf
