"""Whether too many trials have failed to go on starting new ones."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sweeplet.api.experiment import ExperimentPhase, ExperimentReason, Success
from sweeplet.api.names import LOCAL_NAMESPACE, STOP_ANNOTATION, trial_name
from sweeplet.api.outcomes import INSTALL_ERROR, Outcome
from sweeplet.api.trial import Phase, RepeatPurpose
from sweeplet.formatting import format_count
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.failure_groups import build_retry_of_all
from sweeplet.results.trial_summary import TrialSummary

CORRECT_OBJECTIVE = (
    "If the objective is misspelt, correct spec.objectives, and the trials run again"
)


@dataclass(frozen=True, kw_only=True)
class Halt:
    """Why no new trials start, and which failed trials caused that."""

    reason: ExperimentReason
    message: str
    trials: tuple[int, ...]
    outlasts_search: bool = False
    """It holds even when nothing is left to start, so the Experiment cannot succeed."""


def find_halt(snapshot: Snapshot, *, template_hash: str) -> Halt | None:
    """Return the halt that the failure policy calls for, if any."""
    policy = snapshot.experiment.spec.failure_policy
    # The next version dismisses a failed check, which must not lift this halt.
    failed = [s for s in snapshot.index.failed if s.repeat_for is not RepeatPurpose.VERSION_CHECK]
    if policy.max_failed is not None and len(failed) > policy.max_failed:
        what = f"{format_count(len(failed), 'trial')} failed, and maxFailed is {policy.max_failed}"
        return Halt(
            reason=ExperimentReason.TOO_MANY_FAILURES,
            message=_describe_halt(snapshot, what, failed, "raise failurePolicy.maxFailed"),
            trials=_numbers(failed),
            outlasts_search=True,
        )
    run = _consecutive_failures(snapshot, template_hash)
    if uninstalled := [each for each in run if _failed_to_install(each, snapshot)]:
        return Halt(
            reason=ExperimentReason.CONSECUTIVE_FAILURES,
            message=_describe_halt(
                snapshot, "An install failed", uninstalled, "correct the requirements"
            ),
            trials=_numbers(uninstalled),
        )
    if unstarted := [each for each in run if _failed_to_start_a_worker(each, snapshot)]:
        return Halt(
            reason=ExperimentReason.CONSECUTIVE_FAILURES,
            message=_describe_halt(
                snapshot, "A worker could not start", unstarted, "correct spec.template"
            ),
            trials=_numbers(unstarted),
        )
    if len(run) >= policy.max_consecutive_failed:
        what = f"{format_count(len(run), 'trial')} failed in a row"
        otherwise = "correct spec.template or raise failurePolicy.maxConsecutiveFailed"
        return Halt(
            reason=ExperimentReason.CONSECUTIVE_FAILURES,
            message=_describe_halt(snapshot, what, run, otherwise),
            trials=_numbers(run),
        )
    return _keep_halt_after_deletion(snapshot)


def find_last_success(snapshot: Snapshot) -> Success | None:
    """Return the latest success.

    It is kept in the status, so that deleting its Trial does not make earlier failures count as
    consecutive.
    """
    stored, found = snapshot.experiment.status.last_success, snapshot.index.last_success
    if found is None or (stored and (stored.finished_at, stored.trial) >= found):
        return stored
    return Success(finished_at=found[0], trial=found[1])


def lacks_its_objective(snapshot: Snapshot, failed: list[TrialSummary]) -> bool:
    """Whether most of these trials reported no objective, and no trial has ever had a result."""
    silent = sum(bool(each.cause and each.cause.reason == Outcome.NO_METRICS) for each in failed)
    return 2 * silent > len(failed) and not (find_last_success(snapshot) or snapshot.index.imported)


def _order_by_end(trial: TrialSummary) -> tuple[datetime, int]:
    return trial.ended_at or datetime.min.replace(tzinfo=UTC), trial.number


def _consecutive_failures(snapshot: Snapshot, template_hash: str) -> list[TrialSummary]:
    run = [trial for trial in snapshot.index.failed if trial.template_hash == template_hash]
    if success := find_last_success(snapshot):
        return [
            trial for trial in run if _order_by_end(trial) > (success.finished_at, success.trial)
        ]
    return run


def _failed_to_install(trial: TrialSummary, snapshot: Snapshot) -> bool:
    """Whether its pod could not install the requirements, for which no parameter is to blame."""
    if not (trial.cause and trial.cause.reason == Outcome.START_FAILED):
        return False
    failure = snapshot.trial(trial.number).status.failure
    return failure is not None and failure.type == INSTALL_ERROR


def _failed_to_start_a_worker(trial: TrialSummary, snapshot: Snapshot) -> bool:
    """Whether the trial failed because its worker could not start.

    No parameter is to blame, so one such failure is enough for a halt. A trial with a parent is
    left out, since it may only lack its parent's files.
    """
    if not (trial.cause and trial.cause.reason == Outcome.START_FAILED):
        return False
    whole = snapshot.trial(trial.number)
    return whole.status.attempts[-1].worker is not None and whole.spec.parent is None


def _keep_halt_after_deletion(snapshot: Snapshot) -> Halt | None:
    """Keep a halt whose failed Trials were deleted, so that tidying up starts nothing."""
    experiment, status = snapshot.experiment, snapshot.experiment.status
    if status.phase is not ExperimentPhase.HALTED or not status.halted_by:
        return None
    if status.observed_generation != experiment.metadata.generation:
        return None
    left = list(filter(None, map(snapshot.index.get, status.halted_by)))
    if len(left) == len(status.halted_by) or any(t.phase is not Phase.FAILED for t in left):
        return None
    return Halt(
        reason=ExperimentReason.FAILED_TRIALS_DELETED,
        message="Trials that caused the halt were deleted. To go on, make any change to the spec",
        trials=status.halted_by,
        outlasts_search=True,
    )


def _numbers(trials: list[TrialSummary]) -> tuple[int, ...]:
    return tuple(trial.number for trial in trials[:100])


def _describe_halt(
    snapshot: Snapshot, what: str, failed: list[TrialSummary], otherwise: str
) -> str:
    metadata, last = snapshot.experiment.metadata, max(failed, key=_order_by_end)
    name, message = trial_name(metadata.name, last.number), last.cause and last.cause.message
    if lacks_its_objective(snapshot, failed):
        return (
            f"{what}. The last was {name}: {message}. {CORRECT_OBJECTIVE}. Otherwise have the "
            "script print it, or add it to metrics.patterns, and then retry them: "
            f"{build_retry_of_all(metadata)}"
        )
    dismiss = "stop" if metadata.namespace == LOCAL_NAMESPACE else f"{STOP_ANNOTATION}=true"
    return (
        f"{what}. The last was {name}: {message}. To retry them: "
        f"{build_retry_of_all(metadata)} (or {dismiss} to dismiss them). Or {otherwise}"
    )
