"""The next step of a trial whose attempt is open: record it, stop it, close it, or make its Job."""

from datetime import datetime, timedelta

from sweeplet.api.attempt import StopCause
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Trial, TrialStatus
from sweeplet.logs import excerpt
from sweeplet.plan.actions import Action, CreateJob, DeleteJob, DeletePods, TrialPlan, WriteStatus
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.job.code import with_code
from sweeplet.plan.job.config_maps import build_template_config_map
from sweeplet.plan.job.inheritance import inherits_by_runner
from sweeplet.plan.job.manifest import build_job, template_hash
from sweeplet.plan.job.peers import build_service
from sweeplet.plan.job.runner import build_runner_config_map
from sweeplet.plan.job.worker import build_worker_job
from sweeplet.plan.observed.snapshot import ObservedAttempt
from sweeplet.plan.trial.finish_attempt import finish_attempt
from sweeplet.plan.trial.pod_termination import Termination, find_termination
from sweeplet.plan.trial.rungs import clear_rungs
from sweeplet.plan.trial.running_attempt import (
    PROGRESS_INTERVAL,
    record_pod_state,
    record_reports,
    reports_due_at,
)
from sweeplet.plan.trial.several_pods import Judgement, judge_pods
from sweeplet.plan.trial.start_attempt import continue_in_job
from sweeplet.plan.trial.stop_attempt import (
    find_next_stop,
    stop_attempt,
)
from sweeplet.plan.trial.unread_log import give_up_on_log
from sweeplet.terminal_text import one_line

_FIRST_REPORT_POLL = timedelta(seconds=3)


def plan_open_attempt(trial: Trial, observed: ObservedAttempt, state: ExperimentState) -> TrialPlan:
    now, spec = state.now, state.spec
    observed, termination, rank, stop, is_doomed = _judge(trial.status, observed, spec, now)
    if observed.read_error and _needs_the_read(trial.status, observed):
        status = trial.status.but(message=one_line(observed.read_error, 512))
        waiting = TrialPlan(requeue_at=now + PROGRESS_INTERVAL)
        return waiting if status == trial.status else write_status(trial, status)
    status = record_pod_state(_blame(trial.status, rank), observed, state)
    attempt = status.attempts[-1]
    if isinstance(termination, Termination):
        status = record_reports(status, observed, state)
        status = finish_attempt(status, termination, observed, spec, now)
        if termination.keeps_job and status.next_attempt and not attempt.stop_cause:
            status = continue_in_job(trial.but(status=status), state.experiment, now=now)
        return write_status(trial, status)
    if not (attempt.stop_cause or is_doomed):
        stops = (stop, find_next_stop(trial.but(status=status), observed, state))
        stop = min(filter(None, stops), key=lambda each: each.at, default=None)
    if stop and stop.at <= now:
        status = stop_attempt(status, stop.cause, stop.message, stop.rank)
        return write_status(trial, _save_excerpt(status, observed))
    if observed.pod and observed.pod.is_over:
        is_news = status.message != trial.status.message
        return write_status(trial, status) if is_news else TrialPlan(requeue_at=termination.until)
    if not (attempt.stop_cause or trial.spec.number in state.to_prune):
        status = clear_rungs(status, spec)
    due = reports_due_at(status)
    at_a_rung = observed.log and len(observed.log.reports.milestones) > len(status.rungs)
    if status != trial.status or at_a_rung or due is None or due <= now:
        status = record_reports(status, observed, state)
    if status != trial.status:
        return write_status(trial, status)
    action: Action | None = None
    if attempt.stop_cause:
        action = _carry_out_stop(attempt.stop_cause, observed)
    elif not (attempt.job_uid or state.spec_error):
        action = _create_job(trial, state)
    poll = due if due and due > now else now + _poll_interval(trial, now)
    return TrialPlan(action, min(filter(None, [poll, termination.until, stop and stop.at])))


def _judge(
    status: TrialStatus, observed: ObservedAttempt, spec: ExperimentSpec, now: datetime
) -> Judgement:
    if observed.ranks:
        return judge_pods(status, observed, spec, now)
    observed = give_up_on_log(status, observed, spec, now)
    attempt = status.attempts[-1]
    if observed.pod and not attempt.started_at:
        attempt = attempt.but(started_at=observed.pod.started_at)
    return Judgement(observed, find_termination(attempt, observed, spec, now))


def _blame(status: TrialStatus, rank: int | None) -> TrialStatus:
    return status.with_last_attempt(status.attempts[-1].but(rank=rank))


def _carry_out_stop(cause: StopCause, observed: ObservedAttempt) -> DeleteJob | DeletePods | None:
    if cause is StopCause.RANK_FAILED and observed.ranks:
        # The Job stays, with the pod whose log tells why.
        pods = (each.pod for each in observed.ranks if each.pod)
        running = tuple(pod for pod in pods if not (pod.is_over or pod.deleted_at))
        return DeletePods(running) if running else None
    # A worker is stopped through its queue, unless its answer could not be read.
    is_heard = observed.turn and not (observed.log and observed.log.error)
    job = observed.job
    return DeleteJob(job) if job and not (job.deleting or is_heard) else None


def _create_job(trial: Trial, state: ExperimentState) -> CreateJob:
    attempt = trial.status.attempts[-1]
    experiment = with_code(state.experiment, attempt.code)
    needs_runner = experiment.spec.needs_runner or inherits_by_runner(trial)
    return CreateJob(
        trial,
        build_worker_job(experiment, attempt.job)
        if attempt.worker
        else build_job(experiment, trial, attempt),
        config_maps=(build_runner_config_map(experiment),) if needs_runner else (),
        records=(build_template_config_map(experiment, template_hash(experiment.spec)),),
        service=build_service(experiment) if attempt.ranks else None,
        code=attempt.code,
    )


def _needs_the_read(status: TrialStatus, observed: ObservedAttempt) -> bool:
    """A pod that is starting can do without its Events, and so can one that was stopped."""
    if observed.pod is None:
        return observed.job is None
    return observed.pod.is_over and not status.attempts[-1].stop_cause


def _save_excerpt(status: TrialStatus, observed: ObservedAttempt) -> TrialStatus:
    """The log goes with the pod, and the operator may restart before the attempt is recorded."""
    attempt = status.attempts[-1]
    log = observed.ranks[attempt.rank].log if attempt.rank else observed.log
    attempt = attempt.but(log=excerpt(log.tail) if log else "")
    return status.with_last_attempt(attempt)


def _poll_interval(trial: Trial, now: datetime) -> timedelta:
    started_at = trial.status.attempts[-1].started_at
    is_young = started_at is not None and now - started_at < PROGRESS_INTERVAL
    return _FIRST_REPORT_POLL if is_young else PROGRESS_INTERVAL


def write_status(trial: Trial, status: TrialStatus) -> TrialPlan:
    return TrialPlan(WriteStatus(trial, status))
