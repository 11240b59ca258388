"""The verdict on an attempt. A value is a result only with proof.

The pods say whether the cluster ended it. If it ended by itself, its exit and its output say how.
What cannot be proven either way runs again for free, a bounded number of times.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

from sweeplet.api.attempt import Attempt, StopCause
from sweeplet.api.outcomes import Outcome
from sweeplet.api.trial import Trial, TrialStatus
from sweeplet.logs import ReportedMetrics, mark_gap
from sweeplet.logs.metrics.steps import cap_counted_steps, has_trained_to
from sweeplet.plan.attempt.container_exit import classify_exit
from sweeplet.plan.attempt.doubts import apply_doubts, doubt_late_start, doubt_start
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.file_gap import doubt_file_gap
from sweeplet.plan.attempt.gpu_fault import blame_gpu
from sweeplet.plan.attempt.on_worker import OnWorker
from sweeplet.plan.attempt.own_pod import OwnPod
from sweeplet.plan.attempt.several_pods import SeveralPods
from sweeplet.plan.attempt.verdict import (
    Disruption,
    Exited,
    Failure,
    LogEvidence,
    NoRunner,
    Open,
    Requeued,
    Result,
    Stopped,
    Verdict,
)
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import (
    ObservedAttempt,
    ObservedPod,
    ObservedRanks,
    ObservedTurn,
)
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.results.reported_metrics import build_query, load_reports
from sweeplet.workload.observed.pod import ContainerExit, Pod

_EXIT_MARGIN = timedelta(seconds=1)
_TIMEOUTS = (StopCause.TIMED_OUT, StopCause.NO_PROGRESS)
_RESTS_ON_ITS_FILES = (StopCause.PRUNED, StopCause.SUSPENDED, StopCause.TEMPLATE_CHANGED)
_UNREADY = {
    "load": "The script failed before trial.serve",
    "prepare": "The parent's checkpoint could not be copied",
}
_FAILURES = {
    StopCause.TIMED_OUT: Outcome.TIMED_OUT,
    StopCause.NO_PROGRESS: Outcome.NO_PROGRESS,
    StopCause.START_FAILED: Outcome.START_FAILED,
    StopCause.UNSCHEDULABLE: Outcome.UNSCHEDULABLE,
}
_DISRUPTIONS = {
    StopCause.RANK_PREEMPTED: Outcome.PREEMPTED,
    StopCause.RANK_NODE_LOST: Outcome.NODE_LOST,
    StopCause.RANK_LOST: Outcome.LOST,
}


@dataclass(frozen=True)
class Judgement:
    """A verdict, with what it rests on."""

    verdict: Verdict
    reports: ReportedMetrics
    evidence: LogEvidence
    exit: ContainerExit | None


def find_execution(trial: Trial, observed: ObservedAttempt, state: ExperimentState) -> Execution:
    """Return the Execution that fits how the attempt runs."""
    match observed:
        case ObservedPod():
            return OwnPod(trial, observed, state)
        case ObservedRanks():
            return SeveralPods(trial, observed, state)
        case ObservedTurn():
            return OnWorker(trial, observed, state)


def judge(execution: Execution, status: TrialStatus) -> Judgement | Open | NoRunner:
    """Return the verdict on an attempt, or why there is none yet.

    `status` must already have the attempt's pods recorded in it.
    """
    fate, attempt, log = execution.fate, status.attempts[-1], execution.view.log
    if isinstance(fate, Open | NoRunner):
        return fate
    reports, end = _collect_reports(execution, status), execution.exit
    evidence = LogEvidence(log.tail if log else "", reports.alerts)
    if isinstance(fate, Failure) and fate.failed_init:
        end = fate.failed_init
        evidence = LogEvidence(end.message, of_init=True)
    verdict: Verdict
    if isinstance(fate, Exited):
        verdict = classify_exit(fate.exit, status, reports, evidence, execution.state.spec)
        if fate.exit.unready and isinstance(verdict, Failure):
            message = f"{_UNREADY[fate.exit.unready]}: {verdict.message}"
            verdict = replace(verdict, outcome=Outcome.START_FAILED, message=message)
            evidence = replace(evidence, of_init=True)
        else:
            verdict = apply_doubts(verdict, fate.exit, status, reports, log, execution.state.spec)
    elif end and execution.has_exited_well and finished_before_pruning(attempt, reports):
        verdict = classify_exit(end, status, reports, evidence, execution.state.spec)
    else:
        verdict = fate
    verdict = doubt_file_gap(verdict, status, reports, execution)
    if attempt.stop_cause and not _overrules_stop(verdict, execution, attempt.stop_cause):
        verdict = _judge_stop(attempt, attempt.stop_cause)
        if attempt.stop_reason and execution.has_container_started:
            verdict = doubt_late_start(verdict, status)
        verdict = blame_gpu(verdict, evidence.tail, status, execution)
        had_company = attempt.reused or execution.shares_resources
        was_slowed = had_company and attempt.stop_cause in _TIMEOUTS
        if was_slowed or (execution.shared_a_file and attempt.stop_cause in _RESTS_ON_ITS_FILES):
            verdict = execution.review(verdict, status, reports)
    else:
        verdict = blame_gpu(verdict, evidence.tail, status, execution)
        verdict = execution.review(doubt_start(verdict, status), status, reports)
    return Judgement(verdict, reports, evidence, end)


def finished_before_pruning(attempt: Attempt, reports: ReportedMetrics) -> bool:
    """Whether a pruned attempt had done all its training before the stop took effect."""
    return attempt.stop_cause is StopCause.PRUNED and has_trained_to(reports, attempt.fidelity or 0)


def _overrules_stop(verdict: Verdict, execution: Execution, cause: StopCause) -> bool:
    """Whether the attempt's own end counts, though the operator had begun to stop it.

    A result that came before the stop took effect is a result. Pruning must not hide a crash. Nor
    must a timeout, since a log may be read so late that an attempt seems to run on after its end.
    And a Pending pod does not show that its node is dead, so only the stop may bring that to light.
    """
    if isinstance(verdict, Result) or cause is StopCause.RANK_FAILED:
        return True
    if cause in _FAILURES and verdict.outcome is Outcome.NODE_LOST:
        return not execution.attempt.started_at
    yields = cause is StopCause.PRUNED or (cause in _TIMEOUTS and execution.may_be_read_late)
    return isinstance(execution.fate, Exited) and yields


def _judge_stop(attempt: Attempt, cause: StopCause) -> Verdict:
    """Return the verdict on an attempt that the operator's own stop has ended."""
    if cause in _FAILURES:
        return Failure(
            _FAILURES[cause], attempt.message, signature=attempt.stop_reason, log=attempt.log
        )
    if cause in _DISRUPTIONS:
        return Disruption(_DISRUPTIONS[cause], attempt.message)
    if cause in (StopCause.PARTLY_PLACED, StopCause.WITHDRAWN, StopCause.NO_OTHER_NODE):
        return Requeued(attempt.message)
    return Stopped(cause, attempt.message)


def _collect_reports(execution: Execution, status: TrialStatus) -> ReportedMetrics:
    """Return all that the attempt has reported, with a gap wherever that is not proven whole."""
    state, pod, log, end = execution.state, execution.view.pod, execution.view.log, execution.exit
    attempt, query = status.attempts[-1], build_query(state.spec)
    log = log or ObservedLog(reports=load_reports(status))
    may_have_run = attempt.started_at or (pod is None and isinstance(execution.fate, Disruption))
    if execution.may_have_run_unseen or (may_have_run and not _is_read_to_end(log, pod)):
        log = replace(log, reports=mark_gap(log.reports, query))
    reports = log.reports
    # After a failure the message may be the log's last lines, which have been read already.
    if end and execution.has_exited_well:
        reports = log.add_last_words(end.message, query, granted=attempt.fidelity)
        expects_file = state.spec.metrics.file and attempt.template_hash == state.template_hash
        if expects_file and not log.tells_of_metrics_file:
            reports = mark_gap(reports, query)
    if attempt.fidelity and attempt.number > 1 and status.checkpoint:
        reports = cap_counted_steps(reports, attempt.fidelity)
    return reports


def _is_read_to_end(log: ObservedLog, pod: Pod | None) -> bool:
    """Whether the whole of the log is proven to have been read.

    A container runtime that is behind at the exit silently drops the rest of the output. The
    runner's end mark proves that it did not. Without the runner, only slow output does.
    """
    if log.end_mark or not (log.done and pod and pod.exit):
        return log.done
    if pod.runner_version and pod.exit.is_clean:
        return False
    return not (log.burst_at and pod.exit.at and log.burst_at >= pod.exit.at - _EXIT_MARGIN)
