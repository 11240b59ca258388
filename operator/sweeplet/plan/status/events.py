"""The Kubernetes Events that a change of status gives rise to."""

from collections.abc import Iterator
from typing import NamedTuple

from sweeplet.api.attempt import Attempt
from sweeplet.api.experiment import ExperimentPhase, ExperimentReason, ExperimentStatus
from sweeplet.api.outcomes import DISRUPTIONS, RETRIABLE
from sweeplet.api.trial import Phase, TrialStatus, WarningReason
from sweeplet.formatting import format_value

_STALLS = (
    ExperimentReason.INVALID_SPEC,
    ExperimentReason.UNREADABLE,
    ExperimentReason.WARM_START_UNREAD,
    ExperimentReason.CANNOT_START,
)


class Event(NamedTuple):
    reason: str
    message: str
    warning: bool = False


def find_ended_attempt(before: TrialStatus, after: TrialStatus) -> Attempt | None:
    number = before.open_attempt and before.open_attempt.number
    return next((each for each in after.attempts if each.number == number and each.outcome), None)


def list_trial_events(before: TrialStatus, after: TrialStatus) -> Iterator[Event]:
    if (answer := after.last_request) and answer != before.last_request:
        verdict = "Accepted" if answer.accepted else "Refused"
        yield Event(f"{answer.action}{verdict}", answer.message, warning=not answer.accepted)
    for warning in after.warnings:
        if warning.reason == WarningReason.SILENT and warning not in before.warnings:
            yield Event(warning.reason, warning.message, warning=True)
    if (attempt := find_ended_attempt(before, after)) is None:
        return
    what = f"Attempt {attempt.number}: {attempt.message}"
    if after.failure:
        yield Event(after.failure.reason, after.failure.message, warning=True)
    elif attempt.outcome in DISRUPTIONS:
        yield Event(str(attempt.outcome), f"{what}. The trial runs again, at no cost")
    elif attempt.outcome in RETRIABLE:
        retry = f"Automatic retry {after.counters.retries} follows"
        yield Event(str(attempt.outcome), f"{what}. {retry}", warning=True)
    elif after.phase is Phase.CANCELLED:
        yield Event("Cancelled", after.message)


def describe_trial_decision(before: TrialStatus, after: TrialStatus) -> Event | None:
    """Describe a change for the operator's log, which also has steps too routine for an Event."""
    if event := next(list_trial_events(before, after), None):
        return event
    if (attempt := after.open_attempt) and not before.open_attempt:
        return Event("Opened", f"Attempt {attempt.number}: {attempt.trigger}")
    if after.phase is not before.phase:
        return Event(after.phase.value, after.message or after.display.value)
    return None


def list_experiment_events(before: ExperimentStatus, after: ExperimentStatus) -> Iterator[Event]:
    ready, was = after.reason, before.reason
    if after.best and after.best != before.best:
        yield Event("NewBest", f"{after.best.trial} reached {format_value(after.best.value)}")
    known = {group.cause for group in before.failures}
    for group in after.failures:
        if group.cause not in known:
            message = f"Trial {group.trials}: {group.reason}: {group.message}"
            yield Event("TrialFailed", message, warning=True)
    warned = {warning.reason for warning in before.warnings}
    for warning in after.warnings:
        if warning.reason not in warned:
            yield Event(warning.reason, warning.message, warning=True)
    if ready and ready in _STALLS:
        if (ready, after.message) != (was, before.message):
            yield Event(ready, after.message, warning=True)
    elif after.phase is ExperimentPhase.RUNNING and before.phase is not after.phase:
        first = after.last_trial_number == 0
        yield Event("Started" if first else "Resumed", "Starting trials")
    elif before.phase is not after.phase:
        bad = after.phase in (ExperimentPhase.HALTED, ExperimentPhase.FAILED)
        yield Event(after.phase.value, after.message, warning=bad)
