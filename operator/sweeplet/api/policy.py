"""The part of an Experiment's spec that says when to give up on a trial, and what to do then."""

from typing import Annotated

from pydantic import Field

from sweeplet.api.outcomes import RETRIABLE
from sweeplet.api.plain import SpecModel
from sweeplet.api.rules import Rule
from sweeplet.api.units import Duration, Memory

Regex = Annotated[str, Field(min_length=1, max_length=512)]
Retries = Annotated[int, Field(ge=0, le=100)]
Factor = Annotated[float, Field(gt=1, le=100)]
_REASONS = sorted(map(str, RETRIABLE))


class Timeouts(SpecModel):
    run: Duration | None = None
    """How long one attempt may run. Then it fails as TimedOut."""
    progress: Duration | None = None
    """How long a running attempt may go without a report. Then it fails as NoProgress."""
    schedule: Duration | None = None
    """How long an attempt may wait for a node. Then it fails as Unschedulable."""
    start: Duration = "10m"
    """How long errors may keep a container from starting. Then it fails as StartFailed."""
    init: Duration | None = None
    """How long each init container may run before it fails as TimedOut."""
    peers: Duration | None = None
    """How long other pods may run on after the one at `metrics.rank` has ended. By default 2m."""
    node_lost: Duration = "5m"
    """How long to wait for a node that has stopped answering before its trials run elsewhere."""


class FailureRule(SpecModel):
    reason: (
        Annotated[
            str,
            Field(max_length=63),
            Rule(f"must be one of {', '.join(_REASONS)}", f"self in {_REASONS}"),
        ]
        | None
    ) = None
    """Matches a failure with this reason."""
    exit_codes: Annotated[
        tuple[Annotated[int, Field(ge=0, le=255)], ...], Field(max_length=32)
    ] = ()
    """Matches a failure with one of these exit codes."""
    log_pattern: Regex | None = None
    """Matches if this RE2 pattern is found in a line of the attempt's output."""
    fail_on_match: bool = False
    """Fail an attempt whose output matches `logPattern`, even if it exits with 0."""
    retries: Retries | None = None
    """Replaces `failurePolicy.retries` for these failures. 0 forbids an automatic retry."""
    memory_factor: Factor | None = None
    """Multiply the trial's memory by this before each retry."""
    max_memory: Memory | None = None
    """The most that `memoryFactor` may give. A trial that fails with this much is not retried."""
    timeout_factor: Factor | None = None
    """Multiply the trial's `timeouts.run` by this before each retry."""
    max_timeout: Duration | None = None
    """The most that `timeoutFactor` may give. A trial that fails with this much is not retried."""
    avoid_node: bool = False
    """Prefer other nodes than the one where it failed for the trial's later attempts."""
    discard_checkpoint: bool = False
    """Retry with an empty checkpoint directory."""

    validations = (
        Rule(
            "a rule needs something to match: reason, exitCodes or logPattern",
            "has(self.reason) || size(self.exitCodes) > 0 || has(self.logPattern)",
        ),
        Rule(
            "a rule needs something to do: set retries or failOnMatch",
            "has(self.retries) || self.failOnMatch",
        ),
        Rule(
            "failOnMatch needs logPattern, and takes no reason or exitCodes",
            "!self.failOnMatch || "
            "(has(self.logPattern) && !has(self.reason) && size(self.exitCodes) == 0)",
        ),
        Rule(
            "memoryFactor and maxMemory go together",
            "has(self.memoryFactor) == has(self.maxMemory)",
        ),
        Rule(
            "timeoutFactor and maxTimeout go together",
            "has(self.timeoutFactor) == has(self.maxTimeout)",
        ),
        Rule(
            "a rule that changes the next attempt needs retries of at least 1",
            "self.?retries.orValue(0) > 0 || !(has(self.memoryFactor) || "
            "has(self.timeoutFactor) || self.avoidNode || self.discardCheckpoint)",
        ),
    )


class FailurePolicy(SpecModel):
    retries: Retries = 0
    """Automatic retries after a trial's own failure. Preemption never uses one."""
    backoff: Duration = "10s"
    """The wait before the first automatic retry. It doubles each time, up to 32 times this."""
    max_failed: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    """Halt when more than this many trials are in the Failed phase."""
    max_consecutive_failed: Annotated[int, Field(ge=1, le=1_000_000)] = 5
    """Halt when this many trials in a row have failed under the current template."""
    max_disruptions: Annotated[int, Field(ge=0, le=1_000_000)] = 20
    """Fail a trial that is disrupted more often than this without reporting a higher step."""
    rules: Annotated[tuple[FailureRule, ...], Field(max_length=16)] = ()
    """What to do about particular failures. The first rule whose conditions all match wins."""
