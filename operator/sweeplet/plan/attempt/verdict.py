"""The verdicts that an attempt can get, and the types that lead up to them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, NamedTuple

from sweeplet.api.attempt import Doubt, StopCause
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.outcomes import Outcome
from sweeplet.logs import first_match, pattern_error
from sweeplet.workload.observed.pod import ContainerExit


@dataclass(frozen=True)
class Open:
    """The attempt has not ended: it runs, waits to start, or its log is still being read."""

    until: datetime | None = None
    """When to look again, because a deadline passes then."""


@dataclass(frozen=True)
class NoRunner:
    """The image has no Python, so the command never started. The same attempt starts again bare."""


@dataclass(frozen=True)
class Result:
    """The attempt ran its own parameters, was not asked to stop, and was read to its end."""

    outcome: ClassVar[Outcome] = Outcome.COMPLETED
    message: ClassVar[str] = ""


@dataclass(frozen=True)
class Failure:
    """The attempt failed, and the trial or its template is to blame."""

    outcome: Outcome
    message: str
    type: str | None = None
    signature: str | None = None
    """What the same failure has in common across trials. By default, its reason alone."""
    log: str = ""
    failed_init: ContainerExit | None = None
    from_scratch: bool = False
    """A retry must not resume from its checkpoint."""
    doubt: Doubt | None = None
    """For a failed start, why another try may work: its node or the runner may have caused it."""

    @property
    def cause(self) -> str:
        """The id that trials which failed in the same way share."""
        return fingerprint(self.outcome.value, self.signature)


@dataclass(frozen=True)
class Disruption:
    """The cluster ended the attempt. The trial runs again for free."""

    outcome: Outcome
    message: str
    keeps_job: bool = False
    """The Job was only suspended, and makes another pod when it is resumed."""


@dataclass(frozen=True)
class Unproven:
    """The attempt ended by itself, but its value may not be its own or its last. It runs again."""

    doubt: Doubt
    message: str
    outcome: Outcome = Outcome.UNPROVEN
    from_scratch: bool = False
    """Its checkpoint is in doubt too, or would keep the next attempt from doing the work again."""
    values: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Stopped:
    """The operator stopped the attempt, which had not failed."""

    cause: StopCause
    message: str
    outcome: ClassVar[Outcome] = Outcome.STOPPED


@dataclass(frozen=True)
class Requeued:
    """The attempt gave up its slot before its work began. The trial waits for another."""

    message: str
    doubt: Doubt | None = None
    """It is set if no log shows that the work did not begin."""
    outcome: ClassVar[Outcome] = Outcome.REQUEUED


Verdict = Result | Failure | Disruption | Unproven | Stopped | Requeued
"""How an attempt has ended, for good."""


@dataclass(frozen=True)
class Exited:
    """The container ended by itself. Its exit code and its output have yet to be judged."""

    exit: ContainerExit


Fate = Open | NoRunner | Exited | Failure | Disruption | Requeued
"""How an attempt stands by its pods alone, before its output is judged."""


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
    """The parts of an attempt's output that failure rules are matched against."""

    tail: str = ""
    alerts: Mapping[str, str] = field(default_factory=dict)
    of_init: bool = False
    """It is that of an init container which failed."""

    def find(self, pattern: str) -> str | None:
        """Return the first line that matches a rule's pattern."""
        if pattern_error(pattern):
            return None
        # A rule that was added while the attempt ran can only be held against the tail.
        return self.alerts.get(pattern) or first_match(pattern, self.tail)
