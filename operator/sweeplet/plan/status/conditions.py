"""The one place where an Experiment's conditions and its clock are set."""

from datetime import datetime

from sweeplet.api.experiment import (
    Clock,
    Condition,
    ExperimentPhase,
    ExperimentReason,
    ExperimentStatus,
)
from sweeplet.api.model import Metadata
from sweeplet.plan.status.phase import PhaseSummary


def build_conditions(
    before: ExperimentStatus, summary: PhaseSummary, metadata: Metadata, now: datetime
) -> tuple[Condition, ...]:
    has_ended = summary.phase in (ExperimentPhase.SUCCEEDED, ExperimentPhase.FAILED)
    unfinished = ExperimentReason.REQUEST_PENDING if has_ended else summary.reason
    finished = summary.reason if summary.finished else unfinished
    incomplete = ExperimentReason.TRIALS_FAILED if summary.finished else unfinished
    told = summary.message if summary.stalled else ""
    wanted = {
        "Ready": (not summary.stalled, summary.reason, told),
        "Stalled": (summary.stalled, summary.reason, told),
        "Finished": (summary.finished, finished, summary.message if summary.finished else ""),
        "Complete": (summary.complete, summary.reason if summary.complete else incomplete, ""),
    }
    conditions = {condition.type: condition for condition in before.conditions}
    for kind, (holds, reason, message) in wanted.items():
        old = conditions.get(kind)
        unchanged = old is not None and old.status == str(holds)
        conditions[kind] = Condition(
            type=kind,
            status="True" if holds else "False",
            reason=reason.value,
            message=message,
            last_transition_time=old.last_transition_time if old and unchanged else now,
            observed_generation=metadata.generation or 0,
        )
    return tuple(conditions.values())


def build_error_status(
    before: ExperimentStatus, metadata: Metadata, message: str, now: datetime
) -> ExperimentStatus:
    """Return the status after a pass that failed. A finished Experiment stays finished."""
    if before.holds("Finished"):
        return before.but(message=message)
    summary = PhaseSummary(
        phase=before.phase, reason=ExperimentReason.RECONCILE_ERROR, message=message, stalled=True
    )
    return before.but(message=message, conditions=build_conditions(before, summary, metadata, now))


def build_stalled_status(
    before: ExperimentStatus, metadata: Metadata, message: str, now: datetime
) -> ExperimentStatus:
    """Return the status of an Experiment that this operator cannot read."""
    summary = PhaseSummary(
        phase=before.phase, reason=ExperimentReason.UNREADABLE, message=message, stalled=True
    )
    return before.but(
        observed_generation=metadata.generation,
        message=message,
        clock=update_clock(before.clock, now, runs=False),
        conditions=build_conditions(before, summary, metadata, now),
    )


def update_clock(clock: Clock, now: datetime, *, runs: bool) -> Clock:
    """Start or stop the clock that `budget.duration` is measured by."""
    if runs:
        return clock.but(running_since=clock.running_since or now)
    return clock.but(seconds=int(clock.spent(now).total_seconds()), running_since=None)
