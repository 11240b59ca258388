"""Whether an attempt has ended, and whether the cluster or the trial itself ended it.

A result needs proof: a container that ended by itself, undisturbed, and reported the objective.
In doubt, the attempt counts as lost and the trial runs again.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sweeplet.api.attempt import Attempt, StopCause, WorkerUse
from sweeplet.api.outcomes import DISRUPTIONS, Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.units import parse_duration
from sweeplet.logs import diagnose
from sweeplet.plan.observed.events import ReasonMessage
from sweeplet.plan.observed.job import Job
from sweeplet.plan.observed.pod import ContainerExit, Pod
from sweeplet.plan.observed.snapshot import ObservedAttempt, Turn

# The kubelet may report a container's exit a moment before it says that it caused it.
_FINAL_PHASE_TIMEOUT = timedelta(seconds=30)
SIGKILLED = 137
_NODE_IS_GONE = ("DeletionByPodGC", "DeletionByTaintManager")


@dataclass(frozen=True)
class Termination:
    outcome: Outcome
    message: str = ""
    type: str | None = None
    signature: str | None = None
    """What the same failure has in common across trials. By default, its reason alone."""
    log: str = ""
    result_unread: bool = False
    failed_init: ContainerExit | None = None
    keeps_job: bool = False
    """The Job was only suspended, and makes another pod when it is resumed."""


_SUSPENDED = Termination(Outcome.PREEMPTED, "The Job was suspended", keeps_job=True)
EXITED = Termination(Outcome.COMPLETED)
"""The container ended by itself. Its exit code and its output say how."""


@dataclass(frozen=True)
class StillRunning:
    until: datetime | None = None


def find_termination(
    attempt: Attempt, observed: ObservedAttempt, spec: ExperimentSpec, now: datetime
) -> Termination | StillRunning:
    if observed.turn is Turn.RETURNED:
        return Termination(Outcome.REQUEUED, "Its worker gave it back before it began")
    termination = _find_pod_termination(attempt, observed, spec, now)
    if isinstance(termination, StillRunning) or observed.pod_is_its_own:
        return termination
    return _share_workers_fate(attempt, observed, termination)


def _share_workers_fate(
    attempt: Attempt, observed: ObservedAttempt, fate: Termination
) -> Termination:
    """With no end mark there is no result, and only the attempt that was running is to blame."""
    end = observed.pod and observed.pod.exit
    has_left = fate is EXITED and end and end.is_clean
    if observed.turn is Turn.RUNNING and not has_left:
        return fate
    if observed.turn is Turn.NEVER_CAME:
        if attempt.worker is WorkerUse.REUSED:
            return Termination(Outcome.REQUEUED, "Its worker ended before it began")
        if fate is EXITED and end and not has_left:
            return _start_failure(ReasonMessage(f"The worker exited with code {end.code}", ""))
        if not has_left:
            return fate
    if fate.outcome in DISRUPTIONS:
        return replace(fate, keeps_job=fate.keeps_job and attempt.worker is WorkerUse.NEW)
    return Termination(Outcome.LOST, "Its worker ended, and its log does not tell of this attempt")


def _find_pod_termination(
    attempt: Attempt, observed: ObservedAttempt, spec: ExperimentSpec, now: datetime
) -> Termination | StillRunning:
    pod = observed.pod
    if pod is None:
        return _classify_missing_pod(attempt, observed)
    if not pod.is_over:
        deadline = node_lost_at(pod, spec)
        if deadline and now >= deadline:
            return Termination(Outcome.NODE_LOST, f"Node {pod.node} stopped answering")
        return StillRunning(deadline)
    if (pod.started_at or observed.turn) and not (observed.log and observed.log.done):
        return StillRunning()
    if now < (settled := _final_phase_deadline(attempt, pod) or now):
        return StillRunning(settled)
    if observed.read_error:  # Without its Events, an exit with 0 proves nothing.
        return Termination(Outcome.LOST, observed.read_error)
    return classify_end(attempt, pod, observed)


def classify_end(attempt: Attempt, pod: Pod, observed: ObservedAttempt) -> Termination:
    """For a pod that is over, or is being deleted."""
    termination = classify_pod(pod, pod.kubelet_reason or observed.kubelet_kill)
    if termination.outcome is Outcome.PREEMPTED and pod.disruption is None:
        if observed.job is None or observed.job.deleting:
            return Termination(Outcome.LOST, "The Job was deleted")
        if pod.disturbance and _was_suspended(observed.job, attempt):
            return _SUSPENDED
    return termination


def node_lost_at(pod: Pod, spec: ExperimentSpec) -> datetime | None:
    since = min(filter(None, [pod.unreachable_since, pod.deleted_at]), default=None)
    return since and since + parse_duration(spec.timeouts.node_lost)


def _was_suspended(job: Job, attempt: Attempt) -> bool:
    if job.deleting or job.lost_a_pod:
        return False
    resumed = job.resumed_at and attempt.started_at and job.resumed_at > attempt.started_at
    return job.suspended or job.resuming or bool(resumed)


def _classify_missing_pod(
    attempt: Attempt, observed: ObservedAttempt
) -> Termination | StillRunning:
    job = observed.job
    if job is None:
        if attempt.job_uid or attempt.stop_cause:
            return Termination(Outcome.LOST, "The Job was deleted")
        if observed.create_error and observed.create_error.final:
            return _start_failure(ReasonMessage("", observed.create_error.message))
        return StillRunning()
    if not (attempt.pod or job.lost_a_pod):
        return StillRunning()
    # How the Job has ended is then the later pod's story.
    if observed.pod_was_replaced and job.resumed_at and not job.deleting:
        return _SUSPENDED
    if job.pod_was_disrupted:
        return Termination(Outcome.PREEMPTED, job.failure)
    if _was_suspended(job, attempt):
        return _SUSPENDED
    return Termination(
        Outcome.LOST, str(ReasonMessage("The pod was gone before it could be read", job.failure))
    )


def _final_phase_deadline(attempt: Attempt, pod: Pod) -> datetime | None:
    """When to stop waiting for the kubelet's word. None if there is nothing to wait for."""
    # While it kills a pod the kubelet reports nothing, so a running sidecar shows that it is not.
    if pod.finished or pod.gone or pod.others_run or pod.exit is None:
        return None
    # The peers of a failed rank are all deleted, and the kubelet may have been ending one already.
    if pod.exit.disturbance and attempt.stop_cause is not StopCause.RANK_FAILED:
        return None
    return pod.exit.at and pod.exit.at + _FINAL_PHASE_TIMEOUT


def classify_pod(pod: Pod, kubelet_reason: ReasonMessage | None) -> Termination:
    if kubelet_reason:
        return _classify_kubelet_kill(pod, kubelet_reason)
    by_kubelet = pod.disruption if pod.disruption and "Kubelet" in pod.disruption.reason else None
    if cause := pod.disturbance or by_kubelet:
        outcome = Outcome.NODE_LOST if cause.reason in _NODE_IS_GONE else Outcome.PREEMPTED
        return Termination(outcome, str(cause))
    if any(end and end.vanished for end in (pod.exit, pod.failed_init)):
        return Termination(Outcome.NODE_LOST, f"Node {pod.node} restarted, or lost the container")
    if pod.exit is None:
        if pod.failed_init:
            return _classify_failed_init(pod.failed_init)
        return Termination(Outcome.LOST, "The pod ended with no word of the trial's container")
    if pod.exit.never_started:
        return _start_failure(ReasonMessage(pod.exit.reason, pod.exit.message))
    return EXITED


def _classify_failed_init(end: ContainerExit) -> Termination:
    found = diagnose(tail=end.message, message="", exit_code=end.code)
    what = f"exited with code {end.code}"
    if end.reason == "OOMKilled":
        what = "ran out of memory"
    elif end.code == SIGKILLED:
        what += ", likely because it ran out of memory"
    words = ReasonMessage(f"Init container {end.container} {what}", end.message and found.message)
    return Termination(
        Outcome.START_FAILED,
        str(words),
        type=found.type,
        signature=f"{words.reason} {found.signature}",
        log=found.excerpt,
        failed_init=end,
    )


def _classify_kubelet_kill(pod: Pod, kubelet_reason: ReasonMessage) -> Termination:
    if kubelet_reason.reason == "DeadlineExceeded":
        return Termination(Outcome.TIMED_OUT, "The pod outlived its activeDeadlineSeconds")
    if kubelet_reason.reason == "Unhealthy":
        return Termination(Outcome.ERROR, kubelet_reason.message.rstrip(": "), signature="probe")
    if pod.disruption is None and kubelet_reason.is_disk_limit:
        return Termination(Outcome.OUT_OF_DISK, kubelet_reason.message)
    return Termination(
        Outcome.NODE_LOST if kubelet_reason.reason == "NodeLost" else Outcome.PREEMPTED,
        str(kubelet_reason),
    )


def _start_failure(cause: ReasonMessage) -> Termination:
    return Termination(
        Outcome.START_FAILED, str(cause), signature=cause.reason or cause.message[:30]
    )
