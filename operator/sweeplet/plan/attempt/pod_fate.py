"""Whether a pod has ended, and whether the cluster or its own command ended it."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

from sweeplet.api.attempt import Attempt, Doubt, StopCause
from sweeplet.api.names import FOLDERS_CONTAINER, INSTALL_CONTAINER
from sweeplet.api.outcomes import INSTALL_ERROR, Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.units import parse_duration
from sweeplet.logs import diagnose, excerpt
from sweeplet.plan.attempt.verdict import Disruption, Exited, Failure, Fate, NoRunner, Open
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedPod
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.protocol.pod import RUNNER_COMMAND
from sweeplet.workload.observed.events import ReasonMessage
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import ContainerExit, Pod

# The kubelet may report a container's exit a moment before it says that it caused it.
FINAL_PHASE_TIMEOUT = timedelta(seconds=30)
SIGKILLED = 137
_PATH_OR_ID = re.compile(r"(?<!\S)\S*[/\d]\S*")
_TAINT_EVICTION = "DeletionByTaintManager"
_NODE_IS_GONE = ("DeletionByPodGC", _TAINT_EVICTION)
_SUSPENDED = Disruption(Outcome.PREEMPTED, "The Job was suspended", keeps_job=True)
_DELETED = Disruption(Outcome.LOST, "The Job was deleted")
_TERMINATED = Disruption(
    Outcome.PREEMPTED, "Its container was told to stop, as at a node's shutdown"
)


def find_fate(attempt: Attempt, observed: ObservedPod, state: ExperimentState) -> Fate:
    """Return how an attempt stands by its pod alone. It stays Open until its log is read."""
    pod, now = observed.pod, state.now
    if pod is None:
        return _classify_missing_pod(attempt, observed)
    attempt = attempt if attempt.started_at else attempt.but(started_at=pod.started_at)
    can_run_bare = bool(pod.runner_version) and not (state.spec.needs_runner or attempt.worker)
    is_ending = attempt.stop_cause or pod.disturbance or pod.kubelet_reason
    if can_run_bare and pod.lacks_python and not is_ending:
        return NoRunner()
    if not pod.is_over:
        deadline = node_lost_at(pod, state.spec)
        if deadline and now >= deadline:
            return Disruption(Outcome.NODE_LOST, f"Node {pod.node} stopped answering")
        return Open(deadline)
    if pod.started_at and not (observed.log and observed.log.done):
        return Open()
    if now < (settled := _final_phase_deadline(attempt, pod) or now):
        return Open(settled)
    if observed.read_error:  # Without its Events, an exit with 0 proves nothing.
        return Disruption(Outcome.LOST, observed.read_error)
    fate = classify_end(attempt, pod, observed)
    return _suspect_runner(fate, pod, observed.log) if can_run_bare else fate


def classify_end(
    attempt: Attempt, pod: Pod, observed: ObservedPod
) -> Exited | Failure | Disruption:
    """Return the fate of a pod that is over, or is being deleted."""
    fate = classify_pod(pod, pod.kubelet_reason or observed.kubelet_kill)
    if isinstance(fate, Exited):
        end = observed.log and observed.log.end_mark
        is_terminated = end and end.get("terminated") and fate.exit.reason != "OOMKilled"
        return _TERMINATED if is_terminated else fate
    if fate.outcome is Outcome.PREEMPTED and pod.disruption is None:
        if observed.job is None or observed.job.deleting:
            return _DELETED
        if pod.disturbance and _was_suspended(observed.job, attempt):
            return _SUSPENDED
    return fate


def use_command_exit_code(observed: ObservedPod) -> ObservedPod:
    """Replace the runner's exit code with the command's. A stopped runner never exits with 0."""
    pod, end = observed.pod, observed.log and observed.log.end_mark
    if not (pod and pod.exit and end and end.get("terminated")):
        return observed
    return replace(observed, pod=replace(pod, exit=replace(pod.exit, code=end.get("code", 0))))


def _suspect_runner(fate: Fate, pod: Pod, log: ObservedLog | None) -> Fate:
    """Turn an end that the runner or its Python may have caused into a start that is in doubt."""
    end, init = pod.exit, pod.failed_init
    if isinstance(fate, Exited) and fate.exit.code and log and log.whole and log.mark is None:
        why = diagnose(tail=log.tail, message=fate.exit.message, exit_code=fate.exit.code).message
        doubt = _doubt(fate.exit) or Doubt.RUNNER_START
        return start_failure(ReasonMessage("The runner could not start", why), doubt)
    if not isinstance(fate, Failure):
        return fate
    error = end.message if end and end.never_started and not end.is_runners_word else ""
    has_no_folders = init and init.container == FOLDERS_CONTAINER and not fate.doubt
    is_suspect = has_no_folders or any(word in error for word in RUNNER_COMMAND)
    return replace(fate, doubt=Doubt.RUNNER_START) if is_suspect else fate


def node_lost_at(pod: Pod, spec: ExperimentSpec) -> datetime | None:
    """Return when to give up on a pod that is unreachable or that does not finish stopping."""
    is_taints = pod.disruption and pod.disruption.reason == _TAINT_EVICTION
    # A Pending pod shows no silence, but its toleration has waited, and it has no work to save.
    if is_taints and pod.disrupted_at and pod.deleted_at and not pod.started_at:
        return min(pod.deleted_at, pod.disrupted_at + FINAL_PHASE_TIMEOUT)
    since = min(filter(None, [pod.unreachable_since, pod.deleted_at]), default=None)
    return since and since + parse_duration(spec.timeouts.node_lost)


def _was_suspended(job: Job, attempt: Attempt) -> bool:
    if job.deleting or job.lost_a_pod:
        return False
    resumed = job.resumed_at and attempt.started_at and job.resumed_at > attempt.started_at
    return job.suspended or job.resuming or bool(resumed)


def _classify_missing_pod(attempt: Attempt, observed: ObservedPod) -> Fate:
    """Return the fate of an attempt whose pod is gone, or has not been created yet."""
    job = observed.job
    if job is None:
        if attempt.job_uid or attempt.stop_cause:
            return _DELETED
        if observed.create_error and observed.create_error.final:
            return start_failure(ReasonMessage("", observed.create_error.message))
        return Open()
    if not (attempt.pod or job.lost_a_pod):
        return Open()
    # The Job's own status then describes the later pod, so it is not consulted.
    if observed.pod_was_replaced and job.resumed_at and not job.deleting:
        return _SUSPENDED
    if job.pod_was_disrupted:
        return Disruption(Outcome.PREEMPTED, job.failure)
    if _was_suspended(job, attempt):
        return _SUSPENDED
    return Disruption(
        Outcome.LOST, str(ReasonMessage("The pod was gone before it could be read", job.failure))
    )


def _final_phase_deadline(attempt: Attempt, pod: Pod) -> datetime | None:
    """Return until when the kubelet may still say that it caused the exit, if it may."""
    # While it kills a pod the kubelet reports nothing, so a running sidecar shows that it is not.
    if pod.finished or pod.gone or pod.others_run or pod.exit is None:
        return None
    # The peers of a failed rank are all deleted, and the kubelet may have been ending one already.
    if pod.exit.disturbance and attempt.stop_cause is not StopCause.RANK_FAILED:
        return None
    return pod.exit.at and pod.exit.at + FINAL_PHASE_TIMEOUT


def classify_pod(pod: Pod, kubelet_reason: ReasonMessage | None) -> Exited | Failure | Disruption:
    """Return whether the cluster, a failed start or its own command has ended a pod."""
    if kubelet_reason:
        return _classify_kubelet_kill(pod, kubelet_reason)
    # The other reason for a lost container is also given to one that a deletion kept from starting.
    if pod.stranded_since or (pod.failed_init and pod.failed_init.reason == "Unknown"):
        return Disruption(
            Outcome.NODE_LOST, f"Node {pod.node} restarted while the pod was starting"
        )
    by_kubelet = pod.disruption if pod.disruption and "Kubelet" in pod.disruption.reason else None
    if cause := pod.disturbance or by_kubelet:
        outcome = Outcome.NODE_LOST if cause.reason in _NODE_IS_GONE else Outcome.PREEMPTED
        return Disruption(outcome, str(cause))
    if any(end and end.vanished for end in (pod.exit, pod.failed_init)):
        return Disruption(Outcome.NODE_LOST, f"Node {pod.node} restarted, or lost the container")
    if pod.exit is None:
        if pod.failed_init:
            return replace(_classify_failed_init(pod.failed_init), doubt=_doubt(pod.failed_init))
        return Disruption(Outcome.LOST, "The pod ended with no word of the trial's container")
    if pod.exit.never_started:
        failure = start_failure(ReasonMessage(pod.exit.reason, pod.exit.message), _doubt(pod.exit))
        words = _PATH_OR_ID.sub("#", failure.message)
        return replace(failure, signature=words) if pod.exit.was_refused_by_runtime else failure
    return Exited(pod.exit)


def _doubt(end: ContainerExit) -> Doubt | None:
    """Doubt a failed start if a node that shuts down, or a kubelet that restarts, ends one so."""
    return Doubt.START if end.was_terminated or end.was_refused_by_runtime else None


def _classify_failed_init(end: ContainerExit) -> Failure:
    found = diagnose(tail=end.message, message="", exit_code=end.code)
    what = f"exited with code {end.code}"
    if end.reason == "OOMKilled":
        what = "ran out of memory"
    elif end.code == SIGKILLED:
        what += ", likely because it ran out of memory"
    if end.container == INSTALL_CONTAINER:
        return Failure(
            Outcome.START_FAILED,
            f"The requirements could not be installed: {end.message or f'pip {what}'}",
            type=INSTALL_ERROR,
            signature=INSTALL_ERROR,
            log=excerpt(end.message),
            failed_init=end,
        )
    words = ReasonMessage(f"Init container {end.container} {what}", end.message and found.message)
    return Failure(
        Outcome.START_FAILED,
        str(words),
        type=found.type,
        signature=f"{words.reason} {found.signature}",
        log=found.excerpt,
        failed_init=end,
    )


def _classify_kubelet_kill(pod: Pod, kubelet_reason: ReasonMessage) -> Failure | Disruption:
    if kubelet_reason.reason == "DeadlineExceeded":
        return Failure(Outcome.TIMED_OUT, "The pod outlived its activeDeadlineSeconds")
    if kubelet_reason.reason == "Unhealthy":
        return Failure(Outcome.ERROR, kubelet_reason.message.rstrip(": "), signature="probe")
    if pod.disruption is None and kubelet_reason.is_disk_limit:
        return Failure(Outcome.OUT_OF_DISK, kubelet_reason.message)
    return Disruption(
        Outcome.NODE_LOST if kubelet_reason.reason == "NodeLost" else Outcome.PREEMPTED,
        str(kubelet_reason),
    )


def start_failure(cause: ReasonMessage, doubt: Doubt | None = None) -> Failure:
    signature = cause.reason or cause.message[:30]
    return Failure(Outcome.START_FAILED, str(cause), signature=signature, doubt=doubt)
