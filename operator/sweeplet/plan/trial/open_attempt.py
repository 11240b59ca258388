"""The next step of a trial whose attempt is open: record it, stop it, close it, or make its Job."""

from datetime import datetime, timedelta

from sweeplet.api.attempt import Attempt, BareCause
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import Trial, TrialStatus
from sweeplet.logs import excerpt
from sweeplet.plan.actions import Action, CreateJob, DeleteJob, TrialPlan, WriteStatus
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.judge import Judgement, find_execution, judge
from sweeplet.plan.attempt.verdict import Disruption, NoRunner, Open, Stop
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedAttempt, ObservedPod
from sweeplet.plan.trial.charge_attempt import charge_attempt
from sweeplet.plan.trial.finish_attempt import finish_attempt
from sweeplet.plan.trial.record_progress import (
    PROGRESS_INTERVAL,
    record_pod_state,
    record_reports,
    reports_due_at,
)
from sweeplet.plan.trial.rungs import clear_rungs
from sweeplet.plan.trial.silence import watch_silence
from sweeplet.plan.trial.start_attempt import continue_in_job
from sweeplet.plan.trial.stop_attempt import find_next_stop, stop_attempt
from sweeplet.plan.trial.without_runner import restart_bare
from sweeplet.terminal_text import one_line
from sweeplet.workload.code import with_code
from sweeplet.workload.config_maps import build_template_config_map
from sweeplet.workload.gpu_defaults import forbid_nodes
from sweeplet.workload.inheritance import inherits_by_runner
from sweeplet.workload.manifest import template_hash
from sweeplet.workload.peers import build_service
from sweeplet.workload.requirements import list_own_containers
from sweeplet.workload.runner import build_runner_config_map, uses_runner

_FIRST_REPORT_POLL = timedelta(seconds=3)


def plan_open_attempt(trial: Trial, observed: ObservedAttempt, state: ExperimentState) -> TrialPlan:
    execution = find_execution(trial, observed, state)
    view, attempt = execution.view, trial.status.attempts[-1]
    if attempt.bare and view.job and view.job.runner_version and not state.spec.needs_runner:
        # It is the Job whose runner could not start, and its name is needed again.
        return TrialPlan(None if view.job.deleting else DeleteJob(view.job))
    if view.read_error and _must_wait_for_read(trial.status, view):
        status = trial.status.but(message=one_line(view.read_error, 512))
        waiting = TrialPlan(requeue_at=state.now + PROGRESS_INTERVAL)
        return waiting if status == trial.status else write_status(trial, status)
    status = record_pod_state(trial.status, execution)
    if not isinstance(execution.fate, Open | NoRunner):
        status = record_reports(status, view, state)
    match judge(execution, status):
        case Open(until):
            return _plan_running(trial, status, execution, until)
        case NoRunner():
            return write_status(trial, restart_bare(trial.status))
        case judgement:
            return write_status(
                trial, _close(trial.but(status=status), judgement, execution, observed)
            )


def _close(
    trial: Trial, judgement: Judgement, execution: Execution, observed: ObservedAttempt
) -> TrialStatus:
    """Record the verdict, and open the next attempt at once if it is to use the same Job."""
    state, verdict = execution.state, judgement.verdict
    status = finish_attempt(trial.status, judgement, execution.view.log, state)
    status = charge_attempt(status, observed, state)
    keeps_job = isinstance(verdict, Disruption) and verdict.keeps_job
    if keeps_job and status.next_attempt and not execution.attempt.stop_cause:
        return continue_in_job(trial.but(status=status), state.experiment, now=state.now)
    return status


def _plan_running(
    trial: Trial, status: TrialStatus, execution: Execution, until: datetime | None
) -> TrialPlan:
    """Stop the attempt if that is due, or else record its progress, or else create its Job."""
    view, state, attempt = execution.view, execution.state, status.attempts[-1]
    stop, now = find_next_stop(trial.but(status=status), execution), state.now
    if stop and stop.at <= now:
        return write_status(trial, _stop(status, stop, execution))
    if view.pod and view.pod.is_over:
        is_news = status.message != trial.status.message
        return write_status(trial, status) if is_news else TrialPlan(requeue_at=until)
    if not (attempt.stop_cause or trial.spec.number in state.to_prune):
        status = clear_rungs(status, state.spec)
    status = watch_silence(status, execution)
    due = reports_due_at(status)
    at_a_rung = view.log and len(view.log.reports.milestones) > len(status.rungs)
    if status != trial.status or at_a_rung or due is None or due <= now:
        status = record_reports(status, view, state)
    if status != trial.status:
        return write_status(trial, status)
    action: Action | None = None
    if attempt.stop_cause:
        action = execution.carry_out_stop()
    elif not (attempt.job_uid or state.spec_error):
        action = _create_job(trial, execution)
    poll = due if due and due > now else now + _poll_interval(trial, now)
    return TrialPlan(action, min(filter(None, [poll, until, stop and stop.at])))


def _create_job(trial: Trial, execution: Execution) -> CreateJob:
    attempt = trial.status.attempts[-1]
    experiment = with_code(execution.state.experiment, attempt.code)
    needs_runner = experiment.spec.needs_runner or inherits_by_runner(trial)
    has_runner = needs_runner or uses_runner(experiment.spec, attempt)
    bare = attempt.but(bare=BareCause.RUNNER_FAILED)
    return CreateJob(
        trial,
        _build_job(execution, experiment, attempt),
        config_maps=(build_runner_config_map(experiment),) if has_runner else (),
        without_runner=_build_job(execution, experiment, bare)
        if has_runner and not needs_runner
        else None,
        records=(build_template_config_map(experiment, template_hash(experiment.spec)),),
        service=build_service(experiment) if attempt.ranks else None,
        code=attempt.code,
    )


def _build_job(execution: Execution, experiment: Experiment, attempt: Attempt) -> Json:
    job = execution.build_job(experiment, attempt)
    if attempt.avoids:
        forbid_nodes(job["spec"]["template"]["spec"], attempt.avoids)
    if attempt.pulls:
        for container in list_own_containers(job["spec"]["template"]["spec"]):
            container["imagePullPolicy"] = "Always"
    return job


def _must_wait_for_read(status: TrialStatus, observed: ObservedPod) -> bool:
    """Whether the attempt must wait for a read that failed.

    A pod that is starting can do without its Events, and so can one that the operator stopped.
    """
    if observed.pod is None:
        return observed.job is None
    return observed.pod.is_over and not status.attempts[-1].stop_cause


def _stop(status: TrialStatus, stop: Stop, execution: Execution) -> TrialStatus:
    """Record the stop with an excerpt of the log, which will be deleted with the pod."""
    status = stop_attempt(status, stop.cause, stop.message, stop.rank, stop.reason)
    attempt = status.attempts[-1].but(log=excerpt(execution.read_tail(stop.rank)))
    return status.with_last_attempt(attempt)


def _poll_interval(trial: Trial, now: datetime) -> timedelta:
    started_at = trial.status.attempts[-1].started_at
    is_young = started_at is not None and now - started_at < PROGRESS_INTERVAL
    return _FIRST_REPORT_POLL if is_young else PROGRESS_INTERVAL


def write_status(trial: Trial, status: TrialStatus) -> TrialPlan:
    return TrialPlan(WriteStatus(trial, status))
