"""Recording an attempt's end, and what follows from it for the trial."""

from dataclasses import replace
from datetime import datetime, timedelta

from sweeplet.api.attempt import Doubt, NextAttempt, StopCause, Trigger
from sweeplet.api.outcomes import DISRUPTIONS, Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Failure as StoredFailure
from sweeplet.api.trial import FileRows, Phase, Reading, TrialStatus
from sweeplet.logs import excerpt
from sweeplet.plan.attempt.judge import Judgement, finished_before_pruning
from sweeplet.plan.attempt.partial_placement import choose_next_try
from sweeplet.plan.attempt.verdict import (
    Disruption,
    Failure,
    LogEvidence,
    Requeued,
    Result,
    Stopped,
    Unproven,
)
from sweeplet.plan.attempt.worker_doubts import find_leak_warnings
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.plan.trial.retry_policy import apply_retry_policy
from sweeplet.plan.trial.rungs import (
    clear_rungs,
    complete_trial,
    measure_attempt,
    prune_stopped_trial,
)
from sweeplet.plan.trial.silence import end_silence
from sweeplet.plan.trial.start_attempt import discard_checkpoint
from sweeplet.plan.trial.state_machine import Transition, transition
from sweeplet.plan.trial.stop_attempt import STOPPED_ON_REQUEST, cancel_trial
from sweeplet.results.constraints import note_infeasible
from sweeplet.results.reported_metrics import load_reports, set_values, store_reports
from sweeplet.results.warnings import (
    add_warnings,
    find_bare_warnings,
    find_input_warnings,
    find_output_warnings,
    find_result_warnings,
    find_runner_warnings,
    find_silence_warnings,
)
from sweeplet.terminal_text import one_line

_MAX_MESSAGE = 512
_OF_RESULTS = (Doubt.WORKER_TIE, Doubt.WORKER_INPUTS, Doubt.WORKER_SAMPLE, Doubt.WORKER_FILES)
_RUNS_AGAIN = {
    StopCause.SUSPENDED: Trigger.RESUME,
    StopCause.TEMPLATE_CHANGED: Trigger.TEMPLATE_CHANGE,
}


def finish_attempt(
    status: TrialStatus, judgement: Judgement, log: ObservedLog | None, state: ExperimentState
) -> TrialStatus:
    """Return the status with the verdict on record, in the phase that follows from it."""
    spec, now, evidence = state.spec, state.now, judgement.evidence
    status = _record_verdict(status, judgement, log, state)
    match verdict := judgement.verdict:
        case Result():
            return _take_result(status, judgement, log, state)
        case Stopped():
            return _follow_stop(status, verdict.cause, spec)
        case Requeued():
            attempt = status.attempts[-1].but(doubt=verdict.doubt)
            status = status.with_last_attempt(attempt)
            not_before = choose_next_try(attempt, now) if attempt.ranks else None
            again = _repeat(status).but(not_before=not_before)
            return transition(status, Transition.RETURN, next_attempt=again)
        case Disruption():
            return _recover(status, evidence, spec, now)
        case Unproven():
            return _run_again(status, verdict, evidence, state)
        case Failure():
            log_excerpt = verdict.log or excerpt(evidence.tail)
            # If it runs again, it is not for this attempt's values that it is stopped.
            status = _record_failure(clear_rungs(status, spec), log_excerpt)
            if retried := apply_retry_policy(status, evidence, spec, now):
                return discard_checkpoint(retried) if verdict.from_scratch else retried
            return _fail_trial(status, verdict)


def _record_verdict(
    status: TrialStatus, judgement: Judgement, log: ObservedLog | None, state: ExperimentState
) -> TrialStatus:
    verdict, reports, end, spec = judgement.verdict, judgement.reports, judgement.exit, state.spec
    attempt = status.attempts[-1].but(
        outcome=verdict.outcome.value,
        message=one_line(verdict.message, _MAX_MESSAGE),
        finished_at=(end and end.at) or state.now,
        exit_code=end and end.code,
        log="",
    )
    status = store_reports(status, replace(reports, cursor=None, alerts={}), spec)
    if spans := reports.file_spans:
        rows = {k: FileRows(count=span.rows, first_step=span.first) for k, span in spans.items()}
        status = status.but(file_rows=rows)
    status = end_silence(status.with_last_attempt(attempt), log).but(message=attempt.message)
    status = add_warnings(status, find_runner_warnings(log.notes if log else {}))
    return add_warnings(status, find_output_warnings(reports, spec))


def _take_result(
    status: TrialStatus, judgement: Judgement, log: ObservedLog | None, state: ExperimentState
) -> TrialStatus:
    """Add the result's warnings, and let the trial succeed or pause."""
    spec, reports, attempt = state.spec, judgement.reports, status.attempts[-1]
    training = measure_attempt(status, spec)
    warnings = [
        *find_input_warnings(reports, spec),
        *find_silence_warnings(log.reports if log else None, spec),
        *find_result_warnings(reports, spec, training=training, log=judgement.evidence.tail),
        *find_leak_warnings(status, state),
        *find_bare_warnings(attempt),
    ]
    status = note_infeasible(complete_trial(add_warnings(status, warnings), training, spec), spec)
    is_unwanted = status.phase is Phase.PAUSED and attempt.stop_cause is StopCause.REQUESTED
    return cancel_trial(status, STOPPED_ON_REQUEST) if is_unwanted else status


def _follow_stop(status: TrialStatus, cause: StopCause, spec: ExperimentSpec) -> TrialStatus:
    """Prune, requeue or cancel a trial, by why the operator stopped its attempt."""
    reports = load_reports(status)
    if finished_before_pruning(status.attempts[-1], reports):
        # It has done all its training, and lacks only the proof of a clean exit.
        rerun = NextAttempt(trigger=Trigger.RESUME)
        return transition(clear_rungs(status, spec), Transition.REQUEUE, next_attempt=rerun)
    if cause is StopCause.PRUNED:
        return prune_stopped_trial(status, reports, spec)
    if trigger := _RUNS_AGAIN.get(cause):
        return transition(status, Transition.REQUEUE, next_attempt=NextAttempt(trigger=trigger))
    return cancel_trial(status, status.message)


def _repeat(status: TrialStatus) -> NextAttempt:
    return NextAttempt(trigger=status.attempts[-1].trigger, request=status.attempts[-1].request)


def _run_again(
    status: TrialStatus, verdict: Unproven, evidence: LogEvidence, state: ExperimentState
) -> TrialStatus:
    """Record the doubt about an unproven attempt, and queue a free rerun."""
    attempt = status.attempts[-1].but(doubt=verdict.doubt, values=verdict.values)
    unread = status.counters.unread_results + (verdict.doubt is Doubt.UNREAD_LOG)
    status = status.with_last_attempt(attempt).but(
        counters=status.counters.but(unread_results=unread)
    )
    if verdict.doubt in _OF_RESULTS and not state.spec.pauses:
        status = status.but(rungs=tuple(rung for rung in status.rungs if rung.final))
    if verdict.outcome in DISRUPTIONS:
        status = _recover(status, evidence, state.spec, state.now)
    else:
        status = transition(set_values(status), Transition.REPEAT, next_attempt=_repeat(status))
    return discard_checkpoint(status) if verdict.from_scratch and status.next_attempt else status


def _recover(
    status: TrialStatus, evidence: LogEvidence, spec: ExperimentSpec, now: datetime
) -> TrialStatus:
    """Queue a free rerun after a disruption, or fail the trial after too many with no progress."""
    counters, reading = status.counters, status.reading or Reading()
    furthest = reading.highest_step
    advanced = status.step is not None and (furthest is None or status.step > furthest)
    in_a_row = 1 if advanced else counters.disruptions_in_a_row + 1
    status = status.but(
        reading=reading.but(highest_step=status.step) if advanced else status.reading,
        counters=counters.but(disruptions=counters.disruptions + 1, disruptions_in_a_row=in_a_row),
    )
    if in_a_row > spec.failure_policy.max_disruptions:
        last = f"{status.attempts[-1].outcome}: {status.message}"
        message = f"Disrupted {in_a_row} times in a row with no progress. The last was {last}"
        status = _record_failure(status, excerpt(evidence.tail)).but(message=message)
        return _fail_trial(status, Failure(Outcome.TOO_MANY_DISRUPTIONS, message))
    recovery = NextAttempt(trigger=Trigger.RECOVERY, not_before=_recovery_time(status, now))
    return transition(status, Transition.RECOVER, next_attempt=recovery)


def _recovery_time(status: TrialStatus, now: datetime) -> datetime | None:
    """Return the end of a back-off, if attempts keep being disrupted before they start."""
    never_started = 0
    for attempt in reversed(status.attempts):
        if attempt.started_at or attempt.outcome not in DISRUPTIONS:
            break
        never_started += 1
    return now + timedelta(seconds=min(2**never_started, 300)) if never_started > 1 else None


def _record_failure(status: TrialStatus, log: str) -> TrialStatus:
    """Count the failure, and keep log excerpts for only the first and the two latest."""
    attempts = [*status.attempts[:-1], status.attempts[-1].but(log=log)]
    surplus = [index for index, attempt in enumerate(attempts) if attempt.log][1:-2]
    return status.but(
        attempts=tuple(a.but(log="") if i in surplus else a for i, a in enumerate(attempts)),
        counters=status.counters.but(failures=status.counters.failures + 1),
    )


def _fail_trial(status: TrialStatus, verdict: Failure) -> TrialStatus:
    failure = StoredFailure(
        reason=verdict.outcome.value,
        cause=verdict.cause,
        type=verdict.type,
        message=status.message,
        exit_code=status.attempts[-1].exit_code,
        log=status.attempts[-1].log,
    )
    return set_values(transition(status, Transition.FAIL, failure=failure))
