"""Recording an attempt's end, and what follows from it for the trial."""

from dataclasses import replace
from datetime import datetime, timedelta

from sweeplet.api.attempt import Attempt, NextAttempt, StopCause, Trigger
from sweeplet.api.outcomes import DISRUPTIONS, Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Failure, Phase, Reading, TrialStatus
from sweeplet.logs import (
    ReportedMetrics,
    add_summary,
    add_termination_message,
    excerpt,
    mark_gap,
    parse_summary,
)
from sweeplet.plan.constraints import note_infeasible
from sweeplet.plan.fingerprint import fingerprint
from sweeplet.plan.job.manifest import template_hash
from sweeplet.plan.observed.snapshot import ObservedAttempt, Turn
from sweeplet.plan.trial.container_exit import classify_exit
from sweeplet.plan.trial.placement import choose_next_try
from sweeplet.plan.trial.pod_termination import EXITED, Termination
from sweeplet.plan.trial.reported_metrics import (
    build_query,
    load_reports,
    set_values,
    store_reports,
)
from sweeplet.plan.trial.retry_policy import LogEvidence, apply_retry_policy
from sweeplet.plan.trial.rungs import clear_rungs, complete_trial, prune_stopped_trial
from sweeplet.plan.trial.start_attempt import discard_checkpoint
from sweeplet.plan.trial.state_machine import Transition, transition
from sweeplet.plan.trial.steps import cap_counted_steps, has_trained_to
from sweeplet.plan.trial.stop_attempt import STOPPED_ON_REQUEST, cancel_trial
from sweeplet.plan.trial.unread_log import blame_log_error
from sweeplet.plan.trial.warnings import (
    add_warnings,
    find_input_warnings,
    find_output_warnings,
    find_result_warnings,
    find_runner_warnings,
    find_silence_warnings,
)
from sweeplet.runner.protocol import METRICS_READ
from sweeplet.terminal_text import one_line

_MAX_MESSAGE = 512
_RUNS_AGAIN = {
    StopCause.SUSPENDED: Trigger.RESUME,
    StopCause.TEMPLATE_CHANGED: Trigger.TEMPLATE_CHANGE,
}
_TIMEOUTS = (StopCause.TIMED_OUT, StopCause.NO_PROGRESS)
_UNREADY = {
    "load": "The script failed before trial.serve",
    "prepare": "The parent's checkpoint could not be copied",
}
_OUTCOMES = {
    StopCause.TIMED_OUT: Outcome.TIMED_OUT,
    StopCause.NO_PROGRESS: Outcome.NO_PROGRESS,
    StopCause.START_FAILED: Outcome.START_FAILED,
    StopCause.UNSCHEDULABLE: Outcome.UNSCHEDULABLE,
    StopCause.PARTLY_PLACED: Outcome.REQUEUED,
    StopCause.RANK_PREEMPTED: Outcome.PREEMPTED,
    StopCause.RANK_NODE_LOST: Outcome.NODE_LOST,
    StopCause.RANK_LOST: Outcome.LOST,
}


def finish_attempt(
    status: TrialStatus,
    termination: Termination,
    observed: ObservedAttempt,
    spec: ExperimentSpec,
    now: datetime,
) -> TrialStatus:
    attempt, end = status.attempts[-1], observed.pod and observed.pod.exit
    if observed.turn not in (None, Turn.RUNNING, Turn.ENDED):
        end = None  # It is another attempt's, or the worker's own.
    reports = _collect_final_reports(status, termination, observed, spec)
    evidence = LogEvidence(observed.log.tail if observed.log else "", reports.alerts)
    if termination.failed_init:
        end = termination.failed_init
        evidence = LogEvidence(end.message, of_init=True)
    by_itself = termination is EXITED
    # The scheduler's stop came too late to cut anything short.
    exited_well = observed.pod_is_its_own and end and end.code == 0
    outran_stop = exited_well and _has_outrun_pruning(attempt, reports)
    if end and (by_itself or outran_stop):
        termination = classify_exit(end, status, reports, evidence, spec)
        termination = blame_log_error(termination, status, observed.log)
        if end.unready:
            message = f"{_UNREADY[end.unready]}: {termination.message}"
            termination = replace(termination, outcome=Outcome.START_FAILED, message=message)
            evidence = replace(evidence, of_init=True)
    # A result that came before the operator's own delete took effect is still a result, and the
    # scheduler must not hide a crash. Nor must a timeout: a worker's log may be read so late that
    # an attempt seems to run on, long after its end.
    yields = attempt.stop_cause is StopCause.PRUNED or (
        observed.turn is Turn.ENDED and attempt.stop_cause in _TIMEOUTS
    )
    overrules_stop = termination.outcome is Outcome.COMPLETED or (by_itself and yields)
    if attempt.stop_cause and not (overrules_stop or attempt.stop_cause is StopCause.RANK_FAILED):
        termination = _termination_by_stop(attempt, attempt.stop_cause)
    elif attempt.rank is not None and termination.outcome not in DISRUPTIONS:
        termination = replace(termination, message=f"Rank {attempt.rank}: {termination.message}")
    termination = replace(termination, message=one_line(termination.message, _MAX_MESSAGE))
    attempt = attempt.but(
        outcome=termination.outcome.value,
        message=termination.message,
        finished_at=(end and end.at) or now,
        exit_code=end and end.code,
        log="",
    )
    status = store_reports(status, replace(reports, cursor=None, alerts={}), spec)
    status = status.with_last_attempt(attempt).but(message=termination.message)
    status = add_warnings(status, find_runner_warnings(observed.log))
    status = add_warnings(status, find_output_warnings(reports, spec))
    if termination.outcome is Outcome.COMPLETED:
        status = add_warnings(status, find_input_warnings(reports, spec))
        status = add_warnings(
            status, find_silence_warnings(observed.log.reports if observed.log else None, spec)
        )
        status = add_warnings(
            status, find_result_warnings(reports, spec, granted=attempt.fidelity, log=evidence.tail)
        )
    return _choose_next_phase(status, termination, evidence, spec, now)


def _has_outrun_pruning(attempt: Attempt, reports: ReportedMetrics) -> bool:
    return attempt.stop_cause is StopCause.PRUNED and has_trained_to(reports, attempt.fidelity or 0)


def _choose_next_phase(
    status: TrialStatus,
    termination: Termination,
    evidence: LogEvidence,
    spec: ExperimentSpec,
    now: datetime,
) -> TrialStatus:
    attempt, reports = status.attempts[-1], load_reports(status)
    if termination.outcome is Outcome.COMPLETED:
        status = note_infeasible(complete_trial(status, reports, spec), spec)
        is_unwanted = status.phase is Phase.PAUSED and attempt.stop_cause is StopCause.REQUESTED
        return cancel_trial(status, STOPPED_ON_REQUEST) if is_unwanted else status
    if termination.outcome is Outcome.STOPPED:
        if _has_outrun_pruning(attempt, reports):
            # It has done all its training, and lacks only the proof of a clean exit.
            rerun = NextAttempt(trigger=Trigger.RESUME)
            return transition(clear_rungs(status, spec), Transition.REQUEUE, next_attempt=rerun)
        if attempt.stop_cause is StopCause.PRUNED:
            return prune_stopped_trial(status, reports, spec)
        if trigger := _RUNS_AGAIN.get(attempt.stop_cause or StopCause.REQUESTED):
            return transition(status, Transition.REQUEUE, next_attempt=NextAttempt(trigger=trigger))
        return cancel_trial(status, termination.message)
    if termination.outcome is Outcome.REQUEUED:
        not_before = choose_next_try(attempt, now) if attempt.ranks else None
        again = NextAttempt(trigger=attempt.trigger, request=attempt.request, not_before=not_before)
        return transition(status, Transition.RETURN, next_attempt=again)
    if termination.outcome in DISRUPTIONS:
        return _recover(status, termination, evidence, spec, now)
    termination = replace(termination, log=termination.log or excerpt(evidence.tail))
    # If it runs again, it is not for this attempt's values that it is stopped.
    status = _record_failure(clear_rungs(status, spec), termination.log)
    return apply_retry_policy(status, evidence, spec, now) or _fail_trial(status, termination)


def _collect_final_reports(
    status: TrialStatus, termination: Termination, observed: ObservedAttempt, spec: ExperimentSpec
) -> ReportedMetrics:
    query, log, pod = build_query(spec), observed.log, observed.pod
    attempt, reports = status.attempts[-1], log.reports if log else load_reports(status)
    may_have_run = attempt.started_at or (pod is None and termination.outcome in DISRUPTIONS)
    is_unseen = observed.turn in (Turn.QUEUED, Turn.END_UNSEEN)
    if is_unseen or (may_have_run and not (log and log.done)):
        reports = mark_gap(reports, query)
    # After a failure the message may be the log's last lines, which have been read already.
    if pod and pod.exit and pod.exit.code == 0 and observed.pod_is_its_own:
        reports = add_termination_message(reports, query, pod.exit.message)
        if log and (line := log.runner_notes.get(METRICS_READ)):
            reports = add_summary(reports, query, parse_summary(line), granted=attempt.fidelity)
        elif spec.metrics.file and attempt.template_hash == template_hash(spec):
            reports = mark_gap(reports, query)
    if attempt.fidelity and attempt.number > 1 and status.checkpoint:
        reports = cap_counted_steps(reports, attempt.fidelity)
    return reports


def _termination_by_stop(attempt: Attempt, cause: StopCause) -> Termination:
    # The cluster's words begin with their reason, and go on with what differs between trials.
    words = attempt.message.removeprefix(f"Rank {attempt.rank}: ")
    signature = words.partition(":")[0] if cause is StopCause.START_FAILED else None
    outcome = _OUTCOMES.get(cause, Outcome.STOPPED)
    return Termination(outcome, attempt.message, signature=signature, log=attempt.log)


def _recover(
    status: TrialStatus,
    termination: Termination,
    evidence: LogEvidence,
    spec: ExperimentSpec,
    now: datetime,
) -> TrialStatus:
    counters, reading = status.counters, status.reading or Reading()
    furthest = reading.highest_step
    advanced = status.step is not None and (furthest is None or status.step > furthest)
    in_a_row = 1 if advanced else counters.disruptions_in_a_row + 1
    status = status.but(
        reading=reading.but(highest_step=status.step) if advanced else status.reading,
        counters=counters.but(
            disruptions=counters.disruptions + 1,
            disruptions_in_a_row=in_a_row,
            unread_results=counters.unread_results + termination.result_unread,
        ),
    )
    if in_a_row > spec.failure_policy.max_disruptions:
        last = f"{termination.outcome}: {termination.message}"
        message = f"Disrupted {in_a_row} times in a row with no progress. The last was {last}"
        failure = Termination(Outcome.TOO_MANY_DISRUPTIONS, message, log=excerpt(evidence.tail))
        return _fail_trial(_record_failure(status, failure.log), failure)
    if termination.result_unread and reading.incomplete:
        # A resumed attempt would never print the lost part of the curve again.
        status = discard_checkpoint(status)
    recovery = NextAttempt(trigger=Trigger.RECOVERY, not_before=_recovery_time(status, now))
    return transition(status, Transition.RECOVER, next_attempt=recovery)


def _recovery_time(status: TrialStatus, now: datetime) -> datetime | None:
    """Wait only when attempts never get to run, as on a node that refuses every pod."""
    never_started = 0
    for attempt in reversed(status.attempts):
        if attempt.started_at or attempt.outcome not in DISRUPTIONS:
            break
        never_started += 1
    return now + timedelta(seconds=min(2**never_started, 300)) if never_started > 1 else None


def _record_failure(status: TrialStatus, log: str) -> TrialStatus:
    attempts = [*status.attempts[:-1], status.attempts[-1].but(log=log)]
    surplus = [index for index, attempt in enumerate(attempts) if attempt.log][1:-2]
    return status.but(
        attempts=tuple(a.but(log="") if i in surplus else a for i, a in enumerate(attempts)),
        counters=status.counters.but(failures=status.counters.failures + 1),
    )


def _fail_trial(status: TrialStatus, termination: Termination) -> TrialStatus:
    failure = Failure(
        reason=termination.outcome.value,
        cause=fingerprint(termination.outcome.value, termination.signature),
        type=termination.type,
        message=termination.message,
        exit_code=status.attempts[-1].exit_code,
        log=termination.log,
    )
    return set_values(
        transition(status, Transition.FAIL, message=termination.message, failure=failure)
    )
