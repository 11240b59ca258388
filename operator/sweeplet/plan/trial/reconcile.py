"""One trial's next step: a write to its status, a Job to create or delete, or a wait.

Whatever its phase, and whatever became of its Job and pod, there is such a step, and a wait is
always named in the status. A Job is touched only when the status has nothing new to store.
"""

from datetime import datetime, timedelta

from sweeplet.api.attempt import NextAttempt, StopCause, Trigger
from sweeplet.api.outcomes import Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import ENDED, Phase, Trial, TrialStatus
from sweeplet.logs import excerpt
from sweeplet.plan.actions import Action, CreateJob, DeleteJob, DeletePods, TrialPlan, WriteStatus
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.job.config_maps import build_template_config_map
from sweeplet.plan.job.inheritance import inherits_by_runner
from sweeplet.plan.job.manifest import build_job
from sweeplet.plan.job.peers import build_service
from sweeplet.plan.job.runner import build_runner_config_map
from sweeplet.plan.job.worker import build_worker_job
from sweeplet.plan.observed.snapshot import ObservedAttempt
from sweeplet.plan.observed.worker import Worker
from sweeplet.plan.trial.finish_attempt import finish_attempt
from sweeplet.plan.trial.pod_termination import Termination, find_termination
from sweeplet.plan.trial.rungs import apply_grant, clear_rungs, prune_paused_trial
from sweeplet.plan.trial.running_attempt import (
    PROGRESS_INTERVAL,
    record_pod_state,
    record_reports,
    reports_due_at,
)
from sweeplet.plan.trial.several_pods import Judgement, judge_pods
from sweeplet.plan.trial.start_attempt import Slot, continue_in_job, start_attempt
from sweeplet.plan.trial.state_machine import Transition, transition
from sweeplet.plan.trial.stop_attempt import (
    TARGET_REACHED,
    cancel_trial,
    find_next_stop,
    stop_attempt,
)
from sweeplet.plan.trial.unread_log import give_up_on_log
from sweeplet.plan.trial.user_requests import answer_request, find_annotation
from sweeplet.terminal_text import one_line

_HELD_BY_A_HALT = (Trigger.NEW, Trigger.PROMOTION, Trigger.RETRY)
_FIRST_REPORT_POLL = timedelta(seconds=3)


def plan_trial(
    trial: Trial, observed: ObservedAttempt, state: ExperimentState, *, slot: Slot | Worker | None
) -> TrialPlan:
    status, number = trial.status, trial.spec.number
    if grant := state.grants.get(number):
        granted = trial.but(status=apply_grant(trial, grant, state.spec))
        return _write(trial, _plan_between_attempts(granted, state, slot=slot))
    if request := trial.unanswered_request:
        return _write(trial, answer_request(trial, request, state))
    # Finished=False comes first, so that a script can wait for the annotation to go, then for that.
    if (store := find_annotation(trial)) and not state.experiment.status.holds("Finished"):
        return TrialPlan(store)
    if status.open_attempt:
        return _plan_open_attempt(trial, observed, state)
    status = _plan_between_attempts(trial, state, slot=slot)
    if status != trial.status:
        return _write(trial, status)
    backoff = status.next_attempt if is_backing_off(trial, state) else None
    return TrialPlan(requeue_at=backoff.not_before if backoff else None)


def _plan_between_attempts(
    trial: Trial, state: ExperimentState, *, slot: Slot | Worker | None
) -> TrialStatus:
    status, spec = trial.status, state.spec
    if status.failure and should_rerun(
        status.failure.reason, status.attempts[-1].template_hash, state
    ):
        rerun = NextAttempt(trigger=Trigger.TEMPLATE_CHANGE)
        return transition(
            status, Transition.RETRY_ON_NEW_TEMPLATE, failure=None, next_attempt=rerun
        )
    if status.phase in ENDED:
        return status
    if status.phase is Phase.PAUSED:
        return (
            prune_paused_trial(status, spec) if should_prune(trial.spec.number, state) else status
        )
    if state.target_reached and not status.past_target:
        return cancel_trial(status, TARGET_REACHED)
    if state.ledger and status.fidelity is None:
        granted = any(grant.trial == trial.spec.number for grant in state.ledger.grants)
        return status if granted else cancel_trial(status, "The fidelity budget is spent")
    if slot and not (find_hold(trial, state) or is_backing_off(trial, state)):
        return start_attempt(trial, state.experiment, now=state.now, slot=slot)
    return status.but(message=_describe_wait(trial, state))


def _plan_open_attempt(
    trial: Trial, observed: ObservedAttempt, state: ExperimentState
) -> TrialPlan:
    now, spec = state.now, state.spec
    observed, termination, stop, culprit = _judge(trial.status, observed, spec, now)
    if observed.read_error and _needs_the_read(trial.status, observed):
        status = trial.status.but(message=one_line(observed.read_error, 512))
        waiting = TrialPlan(requeue_at=now + PROGRESS_INTERVAL)
        return waiting if status == trial.status else _write(trial, status)
    status = record_pod_state(_blame(trial.status, culprit), observed, state)
    attempt = status.attempts[-1]
    if isinstance(termination, Termination):
        status = record_reports(status, observed, state)
        status = finish_attempt(status, termination, observed, spec, now)
        if termination.keeps_job and status.next_attempt and not attempt.stop_cause:
            status = continue_in_job(trial.but(status=status), state.experiment, now=now)
        return _write(trial, status)
    if not attempt.stop_cause:
        stops = (stop, find_next_stop(trial.but(status=status), observed, state))
        stop = min(filter(None, stops), key=lambda each: each.at, default=None)
    if stop and stop.at <= now:
        status = stop_attempt(status, stop.cause, stop.message, stop.rank)
        return _write(trial, _save_excerpt(status, observed))
    if observed.pod and observed.pod.is_over:
        is_news = status.message != trial.status.message
        return _write(trial, status) if is_news else TrialPlan(requeue_at=termination.until)
    if not (attempt.stop_cause or trial.spec.number in state.to_prune):
        status = clear_rungs(status, spec)
    due = reports_due_at(status)
    at_a_rung = observed.log and len(observed.log.reports.milestones) > len(status.rungs)
    if status != trial.status or at_a_rung or due is None or due <= now:
        status = record_reports(status, observed, state)
    if status != trial.status:
        return _write(trial, status)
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
    if rank is None:
        return status
    return status.but(attempts=(*status.attempts[:-1], status.attempts[-1].but(rank=rank)))


def _carry_out_stop(cause: StopCause, observed: ObservedAttempt) -> DeleteJob | DeletePods | None:
    if cause is StopCause.RANK_FAILED:  # The Job stays, with the pod whose log tells why.
        pods = (each.pod for each in observed.ranks if each.pod)
        running = tuple(pod for pod in pods if not (pod.is_over or pod.deleted_at))
        return DeletePods(running) if running else None
    # A worker is stopped through its queue, unless its answer could not be read.
    is_heard = observed.turn and not (observed.log and observed.log.error)
    job = observed.job
    return DeleteJob(job) if job and not (job.deleting or is_heard) else None


def _create_job(trial: Trial, state: ExperimentState) -> CreateJob:
    experiment, attempt = state.experiment, trial.status.attempts[-1]
    needs_runner = state.spec.needs_runner or inherits_by_runner(trial)
    return CreateJob(
        trial,
        build_worker_job(experiment, attempt.job)
        if attempt.worker
        else build_job(experiment, trial, attempt),
        config_maps=(build_runner_config_map(experiment),) if needs_runner else (),
        records=(build_template_config_map(experiment, state.template_hash),),
        service=build_service(experiment) if attempt.ranks else None,
    )


def _needs_the_read(status: TrialStatus, observed: ObservedAttempt) -> bool:
    """A pod that is starting can do without its Events, and so can one that was stopped."""
    if observed.pod is None:
        return observed.job is None
    return observed.pod.is_over and not status.attempts[-1].stop_cause


def should_prune(number: int, state: ExperimentState) -> bool:
    return number not in state.grants and (state.search_is_over or number in state.to_prune)


def find_hold(trial: Trial, state: ExperimentState) -> str | None:
    """Why a waiting trial may not take a slot, even a free one."""
    waiting = trial.status.waiting_attempt or trial.status.open_attempt
    if state.spec.suspend:
        return "The Experiment is suspended"
    if state.spec_error:
        return "Waiting for the Experiment's spec to be corrected"
    if state.halt and waiting and waiting.trigger in _HELD_BY_A_HALT:
        return "The Experiment is halted"
    return None


def is_backing_off(trial: Trial, state: ExperimentState) -> bool:
    waiting = trial.status.next_attempt
    return bool(waiting and waiting.not_before and waiting.not_before > state.now)


def should_rerun(reason: str | None, template_hash: str | None, state: ExperimentState) -> bool:
    """It never started, and the template that was to blame has changed."""
    return (
        reason == Outcome.START_FAILED
        and template_hash != state.template_hash
        and not (state.spec_error or state.target_reached)
    )


def _describe_wait(trial: Trial, state: ExperimentState) -> str:
    status = trial.status
    if message := find_hold(trial, state):
        return message
    if status.next_attempt and is_backing_off(trial, state):
        last, until = status.attempts[-1], status.next_attempt.not_before
        return f"Runs again at {until:%FT%TZ}, after {last.outcome}: {last.message}"
    return "Waiting for a free slot"


def _save_excerpt(status: TrialStatus, observed: ObservedAttempt) -> TrialStatus:
    """The log goes with the pod, and the operator may restart before the attempt is recorded."""
    attempt = status.attempts[-1].but(log=excerpt(observed.log.tail) if observed.log else "")
    return status.but(attempts=(*status.attempts[:-1], attempt))


def _poll_interval(trial: Trial, now: datetime) -> timedelta:
    started_at = trial.status.attempts[-1].started_at
    is_young = started_at is not None and now - started_at < PROGRESS_INTERVAL
    return _FIRST_REPORT_POLL if is_young else PROGRESS_INTERVAL


def _write(trial: Trial, status: TrialStatus) -> TrialPlan:
    return TrialPlan(WriteStatus(trial, status))
