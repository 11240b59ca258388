"""Recording where an open attempt runs, and what it has reported."""

from datetime import datetime, timedelta

from sweeplet.api.attempt import Attempt
from sweeplet.api.trial import Phase, Reading, TrialStatus
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.unread_log import describe_log_error
from sweeplet.plan.attempt.waits import describe_running, find_start_error, is_slow
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.experiment.version_images import note_image
from sweeplet.plan.observed.attempt import ObservedPod
from sweeplet.plan.trial.silence import measure_longest_silence
from sweeplet.plan.trial.start_attempt import describe_start, note_pod
from sweeplet.plan.trial.state_machine import Transition, transition
from sweeplet.results.reported_metrics import load_reports, store_reports
from sweeplet.results.warnings import (
    add_warnings,
    find_input_warnings,
    find_output_warnings,
    find_runner_warnings,
)
from sweeplet.terminal_text import one_line
from sweeplet.workload.observed.pod import Pod

PROGRESS_INTERVAL = timedelta(seconds=10)


def record_pod_state(status: TrialStatus, execution: Execution) -> TrialStatus:
    """Return the status with the attempt's Job, pod and start, and with what it waits for."""
    observed, state = execution.view, execution.state
    attempt = _update_attempt(status.attempts[-1], execution, state.now)
    status = note_image(status.with_last_attempt(attempt), state.experiment)
    if attempt.stop_cause:
        return status
    log_error = describe_log_error(status, observed, state.spec)
    if observed.pod and observed.pod.is_over and not log_error:
        return status  # It is about to be recorded; spare the write.
    if not attempt.started_at:
        why = attempt.message or log_error or execution.explain_wait()
        return status.but(message=one_line(why or describe_start(attempt), 512))
    if status.phase is Phase.PENDING:
        status = transition(status, Transition.START)
    message = describe_running(observed.pod, state.spec) or log_error or ""
    return status.but(message=one_line(message, 512))


def record_reports(
    status: TrialStatus, observed: ObservedPod, state: ExperimentState
) -> TrialStatus:
    """Return the status with the metrics and warnings that the log has brought."""
    log = observed.log
    status = add_warnings(status, find_runner_warnings(log.notes if log else {}))
    if log is None or log.reports == load_reports(status):
        return status
    attempt = status.attempts[-1]
    attempt = attempt.but(
        reported_at=log.reported_at or attempt.reported_at,
        longest_silence=measure_longest_silence(attempt, log),
    )
    reading = (status.reading or Reading()).but(saved_at=state.now)
    status = status.with_last_attempt(attempt).but(reading=reading)
    status = add_warnings(status, find_output_warnings(log.reports, state.spec))
    # Only at an attempt's end does a worker tell whether the script called `trial.serve`.
    if log.reports.latest and not attempt.worker:
        status = add_warnings(status, find_input_warnings(log.reports, state.spec))
    return store_reports(status, log.reports, state.spec)


def reports_due_at(status: TrialStatus) -> datetime | None:
    saved_at = status.reading and status.reading.saved_at
    return saved_at + PROGRESS_INTERVAL if saved_at else None


def _update_attempt(attempt: Attempt, execution: Execution, now: datetime) -> Attempt:
    observed = execution.view
    job, pod = observed.job, observed.pod
    if job:
        attempt = attempt.but(job_uid=job.uid)
    if job and not attempt.stop_cause:
        attempt = attempt.but(message=_explain_suspension(attempt, observed))
    # Each write has its cost, and a pod that is simply starting is no news.
    if pod and (attempt.pod or attempt.worker or _is_news(observed, pod, now)):
        blocked = pod.node and not pod.started_at and find_start_error(observed)
        attempt = note_pod(attempt, pod).but(
            started_at=attempt.started_at or pod.started_at,
            start_error_since=(attempt.start_error_since or now) if blocked else None,
        )
    elif pod:
        return attempt
    return execution.note_pods(attempt)


def _is_news(observed: ObservedPod, pod: Pod, now: datetime) -> bool:
    has_changed = pod.started_at or pod.is_over or pod.waiting_reason or observed.warning
    return bool(has_changed) or is_slow(pod, now)


def _explain_suspension(attempt: Attempt, observed: ObservedPod) -> str:
    """Return why a queue has suspended the Job. It is stored, since the Event soon expires."""
    if observed.pod or not (observed.job and observed.job.suspended):
        return ""
    if observed.warning is None or observed.warning.blocks_start:
        return attempt.message
    return one_line(f"Its Job was suspended by its queue: {observed.warning.message}", 512)
