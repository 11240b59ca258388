"""Classifies the exit of a trial's container as a result or a failure, by its code and output."""

from dataclasses import replace

from sweeplet.api.attempt import Attempt
from sweeplet.api.containers import memory_of
from sweeplet.api.names import RETRY_ANNOTATION
from sweeplet.api.outcomes import Outcome
from sweeplet.api.search import Objective
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import TrialStatus
from sweeplet.logs import (
    Diagnosis,
    ReportedMetrics,
    diagnose,
    excerpt,
    find_hidden_crash,
    find_metric_names,
)
from sweeplet.logs.crashes.known_errors import LAST_WORDS, says_shared_memory_is_full
from sweeplet.logs.metrics.steps import has_trained_to
from sweeplet.plan.attempt.pod_fate import SIGKILLED
from sweeplet.plan.attempt.verdict import Failure, LogEvidence, Result
from sweeplet.protocol.pod import SHELLS
from sweeplet.results.reported_metrics import objective_value
from sweeplet.workload.observed.pod import ContainerExit


def classify_exit(
    end: ContainerExit,
    status: TrialStatus,
    reports: ReportedMetrics,
    evidence: LogEvidence,
    spec: ExperimentSpec,
) -> Result | Failure:
    """Return the verdict on a container that ended by itself, before any doubt is applied."""
    attempt = status.attempts[-1]
    log = excerpt(evidence.tail)
    if end.reason == "OOMKilled":
        return Failure(Outcome.OUT_OF_MEMORY, _describe_oom(attempt), log=log)
    # Some runtimes report an OOM kill as a plain Error.
    if end.code == SIGKILLED and (limit := _memory_limit(attempt)):
        message = f"Killed with exit code {SIGKILLED}, likely at its memory limit of {limit}"
        return Failure(Outcome.OUT_OF_MEMORY, message, log=log)
    if end.code != 0:
        found = diagnose(tail=evidence.tail, message=end.message, exit_code=end.code)
        return classify_crash(found, status, evidence.tail)
    if _may_hide_a_crash(spec) and (hidden := find_hidden_crash(evidence.tail)):
        fix = "Its shell still exited with 0. Use set -eo pipefail, or || true if that is meant"
        return classify_crash(replace(hidden, message=f"{hidden.message}. {fix}"), status)
    for rule in spec.failure_policy.rules:
        if rule.fail_on_match and rule.log_pattern and (line := evidence.find(rule.log_pattern)):
            return Failure(Outcome.ERROR, line, signature=rule.log_pattern, log=log)
    for objective in spec.objectives:
        if failure := _classify_missing_value(
            objective, status, reports, f"{evidence.tail}\n{end.message}"
        ):
            return replace(failure, log=log)
    for constraint in spec.constraints or ():
        if failure := _classify_gap(constraint.metric, reports):
            return replace(failure, log=log)
    return Result()


def _may_hide_a_crash(spec: ExperimentSpec) -> bool:
    """Whether a shell runs the trial, and so may exit with the code of `tee` or `wait`."""
    container = spec.template["spec"]["containers"][0]
    words = [str(word) for key in ("command", "args") for word in container.get(key) or ()]
    program = words[0].rpartition("/")[2] if words else ""
    return (program in SHELLS or program.endswith(".sh")) and not any(
        "||" in word for word in words
    )


def _memory_limit(attempt: Attempt) -> str | None:
    return memory_of({"limits": (attempt.resources or {}).get("limits")})


def _describe_oom(attempt: Attempt) -> str:
    limit = _memory_limit(attempt)
    return (
        f"Killed at its memory limit of {limit}"
        if limit
        else "Killed when its node ran out of memory"
    )


def classify_crash(found: Diagnosis, status: TrialStatus, tail: str = "") -> Failure:
    outcome = Outcome.OUT_OF_GPU_MEMORY if found.out_of_gpu_memory else Outcome.ERROR
    message = found.message
    if says_shared_memory_is_full(f"{message}\n{found.excerpt}\n{tail[-LAST_WORDS:]}"):
        message += ". /dev/shm may be full: raise the memory limit, or your own volume's sizeLimit"
    elif outcome is Outcome.ERROR and status.checkpoint and status.attempts[-1].was_resuming:
        message += f". If its checkpoint is damaged, use {RETRY_ANNOTATION}=checkpoint=discard"
    signature = None if found.out_of_gpu_memory else found.signature
    return Failure(outcome, message, type=found.type, signature=signature, log=found.excerpt)


def _classify_gap(metric: str, reports: ReportedMetrics) -> Failure | None:
    """Return a failure if the report that counts may have been in a lost part of the log."""
    if metric in reports.unsure or metric in reports.incomplete:
        which = "last" if metric in reports.unsure else "best"
        what = f"The {which} report of {metric} may have been in a part of the log that was lost"
        fix = f"Also write {metric}=VALUE to /dev/termination-log"
        return Failure(Outcome.NO_METRICS, f"{what}. {fix}", signature="gap")
    return None


def _classify_missing_value(
    objective: Objective, status: TrialStatus, reports: ReportedMetrics, log: str
) -> Failure | None:
    """Return a failure that says why an objective has no value, if it has none."""
    metric = objective.metric
    if failure := _classify_gap(metric, reports):
        return failure
    if advice := reports.unreadable.get(metric):
        return Failure(
            Outcome.NO_METRICS, advice, signature=reports.file_fix or f"unreadable {metric}"
        )
    fidelity = status.attempts[-1].fidelity
    if metric in reports.inherited and not (fidelity and has_trained_to(reports, fidelity)):
        when = f"at step {reports.step} of {fidelity}" if fidelity else "it was cut short"
        return Failure(
            Outcome.NO_METRICS,
            f"Exited with code 0 without reporting {metric}. An earlier attempt did, but {when}. "
            "Have the script resume its training and report again",
            signature="inherited",
        )
    if objective_value(objective, reports) is not None:
        return None
    if metric in reports.diverged:
        return Failure(Outcome.DIVERGED, f"{metric} ended as NaN or infinite")
    seen = find_metric_names(log)
    hint = f"It reported: {', '.join(seen)}" if seen else f"Print {metric}=VALUE"
    if status.attempts[-1].ranks:
        hint += ". Only one pod's output is read, and metrics.rank says which"
    return Failure(Outcome.NO_METRICS, f"Exited with code 0 without reporting {metric}. {hint}")
