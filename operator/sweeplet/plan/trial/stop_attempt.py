"""When the operator itself stops an attempt: for a timeout, a request or the scheduler."""

from collections.abc import Iterator
from datetime import timedelta

from sweeplet.api.attempt import Attempt, StopCause
from sweeplet.api.outcomes import Outcome
from sweeplet.api.trial import Trial, TrialStatus
from sweeplet.api.units import parse_duration
from sweeplet.logs.metrics.steps import has_trained_to, may_end_from_zero
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.verdict import Stop
from sweeplet.plan.attempt.waits import find_start_error, run_timeout
from sweeplet.plan.experiment.faulty_nodes import find_end_of_wait
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.experiment.version_images import PULL_ERRORS
from sweeplet.plan.observed.attempt import ObservedPod
from sweeplet.plan.trial.state_machine import Transition, transition
from sweeplet.results.reported_metrics import load_reports, set_values
from sweeplet.workload.observed.events import TRYING_AGAIN

STOPPED_ON_REQUEST = "Stopped on request"
TARGET_REACHED = "Another trial reached the target"
_SHORTEST_TRY = timedelta(seconds=25)


def stop_attempt(
    status: TrialStatus,
    cause: StopCause,
    message: str,
    rank: int | None = None,
    reason: str | None = None,
) -> TrialStatus:
    """Record that the attempt is being stopped, and why.

    This is stored before the Job is deleted. After a crash, the deletion would otherwise pass for a
    preemption.
    """
    attempt = status.attempts[-1].but(
        stop_cause=cause, message=message, rank=rank, stop_reason=reason
    )
    return transition(status.with_last_attempt(attempt), Transition.STOP, message=message)


def find_next_stop(trial: Trial, execution: Execution) -> Stop | None:
    """Return the earliest reason, due or to come, to stop the open attempt."""
    status, observed, state = trial.status, execution.view, execution.state
    is_settled = status.attempts[-1].stop_cause or execution.has_lost_a_rank
    if is_settled or (observed.pod and observed.pod.is_over):
        return execution.stop
    stops = [*filter(None, [execution.stop]), *_requested_stops(trial, observed, state)]
    if observed.pod is None or not (observed.pod.deleted_at or observed.pod.unreachable_since):
        if status.attempts[-1].started_at:
            stops += _run_limits(status, observed, state)
        else:
            stops += _start_limits(status, observed, state, execution.rank)
    return min(stops, key=lambda stop: stop.at, default=None)


def _requested_stops(trial: Trial, observed: ObservedPod, state: ExperimentState) -> list[Stop]:
    now, attempt = state.now, trial.status.attempts[-1]
    if state.target_reached and not (trial.status.past_target or trial.spec.repeat_of):
        return [Stop(now, StopCause.TARGET_REACHED, TARGET_REACHED)]
    if trial.spec.number in state.to_prune and _can_be_pruned(trial.status, observed):
        return [Stop(now, StopCause.PRUNED, "It trails its peers")]
    if state.spec.suspend:
        return [Stop(now, StopCause.SUSPENDED, "The Experiment was suspended")]
    outdated = attempt.template_hash != state.template_hash and not state.spec_error
    if outdated and _is_stuck(attempt, observed):
        return [Stop(now, StopCause.TEMPLATE_CHANGED, "The template changed before it could start")]
    return []


def _can_be_pruned(status: TrialStatus, observed: ObservedPod) -> bool:
    """Whether the attempt has reported, and the trial has not yet done all its training."""
    *earlier, attempt = status.attempts
    reports = observed.log.reports if observed.log else load_reports(status)
    spared = any(
        each.stop_cause is StopCause.PRUNED and each.outcome == Outcome.STOPPED for each in earlier
    )
    fidelity = attempt.fidelity or 0
    is_trained = has_trained_to(reports, fidelity) or may_end_from_zero(reports, fidelity)
    return bool(attempt.reported_at) and not (spared or is_trained)


def _is_stuck(attempt: Attempt, observed: ObservedPod) -> bool:
    """Whether the attempt cannot start: it has no Job, a suspended one, or an error."""
    if attempt.started_at:
        return False
    return observed.job is None or observed.job.suspended or bool(find_start_error(observed))


def _start_limits(
    status: TrialStatus, observed: ObservedPod, state: ExperimentState, rank: int | None
) -> Iterator[Stop]:
    attempt, timeouts = status.attempts[-1], state.spec.timeouts
    if attempt.start_error_since:
        at = attempt.start_error_since + parse_duration(timeouts.start)
        error = find_start_error(observed)
        if attempt.pulls and error and error.reason in PULL_ERRORS:
            message = "Its image cannot be pulled, so it runs the one that its node has"
            yield Stop(state.now, StopCause.TEMPLATE_CHANGED, message, rank, error.reason)
        if not (error and error.reason == TRYING_AGAIN):
            yield Stop(at, StopCause.START_FAILED, status.message, rank, error and error.reason)
    init = observed.pod and observed.pod.running_init
    if init and (limit := timeouts.init):
        message = f"Init container {init.name} was still running after the {limit} of timeouts.init"
        at = init.since + parse_duration(limit)
        yield Stop(at, StopCause.TIMED_OUT, message, rank, "PodInitializing")
    if attempt.avoids and observed.pod and not observed.pod.node:
        if end := find_end_of_wait(attempt, observed.pod.created_at, state.snapshot):
            message = f"It found no room off {', '.join(attempt.avoids)}, so it may try there again"
            yield Stop(end, StopCause.NO_OTHER_NODE, message)
    elif timeouts.schedule and attempt.node is None:
        at = (attempt.unplaced_since or attempt.opened_at) + parse_duration(timeouts.schedule)
        # The time may have run out between two tries, or before the scheduler has had a look.
        is_refused = observed.create_error or (observed.job and _is_stuck(attempt, observed))
        if attempt.unplaced_since or not is_refused:
            at = max(at, attempt.opened_at + _SHORTEST_TRY)
        yield Stop(
            at, StopCause.UNSCHEDULABLE, f"No node after {timeouts.schedule}. {status.message}"
        )


def _run_limits(
    status: TrialStatus, observed: ObservedPod, state: ExperimentState
) -> Iterator[Stop]:
    attempt, spec, log = status.attempts[-1], state.spec, observed.log
    assert attempt.started_at is not None
    if limit := run_timeout(status, spec):
        at = attempt.started_at + parse_duration(limit)
        yield Stop(at, StopCause.TIMED_OUT, f"Still running after its timeout of {limit}")
    # The lack of a report counts only while the log is being read.
    if (limit := spec.timeouts.progress) and log and log.live:
        since = log.reported_at or attempt.reported_at or attempt.started_at
        yield Stop(since + parse_duration(limit), StopCause.NO_PROGRESS, f"No report for {limit}")


def cancel_trial(status: TrialStatus, message: str) -> TrialStatus:
    status = transition(status, Transition.CANCEL, message=message, next_attempt=None, failure=None)
    return set_values(status)
