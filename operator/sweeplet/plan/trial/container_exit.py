"""What it means that a trial's container ended by itself: a result, or the trial's own failure."""

from dataclasses import replace

from sweeplet.api.attempt import Attempt
from sweeplet.api.names import RETRY_ANNOTATION
from sweeplet.api.outcomes import Outcome
from sweeplet.api.search import Objective
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import TrialStatus
from sweeplet.logs import Diagnosis, ReportedMetrics, diagnose, excerpt, find_metric_names
from sweeplet.plan.observed.pod import ContainerExit
from sweeplet.plan.trial.pod_termination import SIGKILLED, Termination
from sweeplet.plan.trial.reported_metrics import objective_value
from sweeplet.plan.trial.retry_policy import LogEvidence, memory_of
from sweeplet.plan.trial.steps import has_trained_to


def classify_exit(
    end: ContainerExit,
    status: TrialStatus,
    reports: ReportedMetrics,
    evidence: LogEvidence,
    spec: ExperimentSpec,
) -> Termination:
    attempt = status.attempts[-1]
    log = excerpt(evidence.tail)
    if end.reason == "OOMKilled":
        return Termination(Outcome.OUT_OF_MEMORY, _describe_oom(attempt), log=log)
    # Some runtimes report an OOM kill as a plain Error.
    if end.code == SIGKILLED and (limit := _memory_limit(attempt)):
        message = f"Killed with exit code {SIGKILLED}, likely at its memory limit of {limit}"
        return Termination(Outcome.OUT_OF_MEMORY, message, log=log)
    if end.code != 0:
        found = diagnose(tail=evidence.tail, message=end.message, exit_code=end.code)
        return classify_crash(found, status)
    for rule in spec.failure_policy.rules:
        if rule.fail_on_match and rule.log_pattern and (line := evidence.find(rule.log_pattern)):
            return Termination(Outcome.ERROR, line, signature=rule.log_pattern, log=log)
    for objective in spec.objectives:
        if termination := _classify_missing_value(
            objective, status, reports, f"{evidence.tail}\n{end.message}"
        ):
            return replace(termination, log=log)
    for constraint in spec.constraints or ():
        if termination := _classify_gap(constraint.metric, status, reports):
            return replace(termination, log=log)
    return Termination(Outcome.COMPLETED)


def _memory_limit(attempt: Attempt) -> str | None:
    return memory_of({"limits": (attempt.resources or {}).get("limits")})


def _describe_oom(attempt: Attempt) -> str:
    limit = _memory_limit(attempt)
    return (
        f"Killed at its memory limit of {limit}"
        if limit
        else "Killed when its node ran out of memory"
    )


def classify_crash(found: Diagnosis, status: TrialStatus) -> Termination:
    outcome = Outcome.OUT_OF_GPU_MEMORY if found.out_of_gpu_memory else Outcome.ERROR
    message = found.message
    if outcome is Outcome.ERROR and status.checkpoint and status.attempts[-1].was_resuming:
        message += f". If its checkpoint is damaged, use {RETRY_ANNOTATION}=checkpoint=discard"
    signature = None if found.out_of_gpu_memory else found.signature
    return Termination(outcome, message, type=found.type, signature=signature, log=found.excerpt)


def _classify_gap(metric: str, status: TrialStatus, reports: ReportedMetrics) -> Termination | None:
    if metric in reports.unsure or metric in reports.incomplete:
        which = "last" if metric in reports.unsure else "best"
        what = f"The {which} report of {metric} may have been in a part of the log that was lost"
        if status.counters.unread_results == 0:
            return Termination(Outcome.LOST, what, result_unread=True)
        fix = f"Also write {metric}=VALUE to /dev/termination-log"
        return Termination(Outcome.NO_METRICS, f"{what}. {fix}", signature="gap")
    return None


def _classify_missing_value(
    objective: Objective, status: TrialStatus, reports: ReportedMetrics, log: str
) -> Termination | None:
    metric = objective.metric
    if termination := _classify_gap(metric, status, reports):
        return termination
    if advice := reports.unreadable.get(metric):
        # Its last sentence is the fix. Those before it quote paths and lines of one trial.
        return Termination(Outcome.NO_METRICS, advice, signature=advice.rpartition(". ")[2])
    fidelity = status.attempts[-1].fidelity
    if metric in reports.inherited and fidelity and not has_trained_to(reports, fidelity):
        return Termination(
            Outcome.NO_METRICS,
            f"Exited with code 0 without reporting {metric}. An earlier attempt did, but at step "
            f"{reports.step} of {fidelity}. Have the script resume its training and report again",
            signature="inherited",
        )
    if objective_value(objective, reports) is not None:
        return None
    if metric in reports.diverged:
        return Termination(Outcome.DIVERGED, f"{metric} ended as NaN or infinite")
    seen = find_metric_names(log)
    hint = f"It reported: {', '.join(seen)}" if seen else f"Print {metric}=VALUE"
    if status.attempts[-1].ranks:
        hint += ". Only pod 0's output is read"
    return Termination(Outcome.NO_METRICS, f"Exited with code 0 without reporting {metric}. {hint}")
