"""What an attempt can come to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, NamedTuple

from sweeplet.api.attempt import BareCause, Doubt, StopCause
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.outcomes import Outcome
from sweeplet.logs import first_match, pattern_error
from sweeplet.workload.observed.pod import ContainerExit


@dataclass(frozen=True)
class Open:
    """It runs, waits to start, or is still being read."""

    until: datetime | None = None
    """When that may change though nothing happens."""


@dataclass(frozen=True)
class NoRunner:
    """The runner could not start, so the command never did. The same attempt starts again bare."""

    cause: BareCause


@dataclass(frozen=True)
class Result:
    """It ran its own parameters, was not asked to stop, and was read to its end."""

    outcome: ClassVar[Outcome] = Outcome.COMPLETED
    message: ClassVar[str] = ""


@dataclass(frozen=True)
class Failure:
    """The trial or its template is to blame."""

    outcome: Outcome
    message: str
    type: str | None = None
    signature: str | None = None
    """What the same failure has in common across trials. By default, its reason alone."""
    log: str = ""
    failed_init: ContainerExit | None = None

    @property
    def cause(self) -> str:
        """The id that trials which failed in the same way share."""
        return fingerprint(self.outcome.value, self.signature)


@dataclass(frozen=True)
class Disruption:
    """The cluster ended it. It runs again for free."""

    outcome: Outcome
    message: str
    keeps_job: bool = False
    """The Job was only suspended, and makes another pod when it is resumed."""


@dataclass(frozen=True)
class Unproven:
    """It ended by itself, but what it gave may not be its own, or its last. It runs again."""

    doubt: Doubt
    message: str
    outcome: Outcome = Outcome.UNPROVEN
    from_scratch: bool = False
    """Its checkpoint is in doubt too, or would keep the next attempt from doing the work again."""
    values: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Stopped:
    """The operator stopped it, for no fault of its own."""

    cause: StopCause
    message: str
    outcome: ClassVar[Outcome] = Outcome.STOPPED


@dataclass(frozen=True)
class Requeued:
    """It gave up its place before its work began, and waits for another."""

    message: str
    outcome: ClassVar[Outcome] = Outcome.REQUEUED


Verdict = Result | Failure | Disruption | Unproven | Stopped | Requeued
"""How an attempt has ended, for good."""


@dataclass(frozen=True)
class Exited:
    """The container ended by itself. Its exit code and its output have yet to be judged."""

    exit: ContainerExit


Fate = Open | NoRunner | Exited | Failure | Disruption | Requeued
"""What the pods alone can tell."""


class Stop(NamedTuple):
    """A reason for the operator to stop an attempt, and when it is due."""

    at: datetime
    cause: StopCause
    message: str
    rank: int | None = None
    """With several pods, the one that is to blame."""
    reason: str | None = None
    """For a failed start, the reason that Kubernetes gives. Failures are grouped by it."""


@dataclass(frozen=True)
class LogEvidence:
    """What is known of an attempt's output."""

    tail: str = ""
    alerts: Mapping[str, str] = field(default_factory=dict)
    of_init: bool = False
    """It is that of an init container which failed."""

    def find(self, pattern: str) -> str | None:
        if pattern_error(pattern):
            return None
        # A rule that was added while the attempt ran can only be held against the tail.
        return self.alerts.get(pattern) or first_match(pattern, self.tail)
