"""What has become of each pod of an attempt, and whether the cluster or the pod is the cause."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from sweeplet.api.attempt import Attempt, StopCause
from sweeplet.api.outcomes import Outcome
from sweeplet.api.trial import TrialStatus
from sweeplet.logs import Diagnosis, ReportedMetrics, diagnose
from sweeplet.plan.attempt.pod_fate import (
    SIGKILLED,
    classify_end,
    find_fate,
    node_lost_at,
    use_command_exit_code,
)
from sweeplet.plan.attempt.unread_log import give_up_on_log
from sweeplet.plan.attempt.verdict import Disruption, Exited, Failure, Fate, Open
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedPod, ObservedRanks
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import ContainerExit

_EMPTY_LOG = ObservedLog(reports=ReportedMetrics(), done=True)
_MAX_ERROR_TO_EXIT = timedelta(seconds=60)
"""An error line that came longer than this before the exit did not cause it."""


@dataclass(frozen=True)
class RankFate:
    """The fate of one of an attempt's pods."""

    rank: int
    observed: ObservedPod
    fate: Fate

    @property
    def end(self) -> ContainerExit | None:
        return self.observed.pod.exit if self.observed.pod else None

    @property
    def has_ended(self) -> bool:
        return not isinstance(self.fate, Open)

    @property
    def is_being_read(self) -> bool:
        return bool(self.observed.pod and self.observed.pod.is_over and not self.has_ended)

    @property
    def has_failed(self) -> bool:
        """Whether the pod has failed by itself, with no disruption from the cluster."""
        if isinstance(self.fate, Exited):
            return not self.fate.exit.is_clean
        return isinstance(self.fate, Failure)

    @property
    def was_oom_killed(self) -> bool:
        return self.end is not None and self.end.reason == "OOMKilled"

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """The error in the pod's output, if it exited by itself."""
        end, log = self.end, self.observed.log
        if not (isinstance(self.fate, Exited) and end) or self.was_oom_killed:
            return None
        return diagnose(tail=log.tail if log else "", message=end.message, exit_code=end.code)

    @property
    def peer_error(self) -> str | None:
        """The pod's error, if that says only that another pod has stopped answering."""
        found, was_killed = self.diagnosis, self.end and self.end.code == SIGKILLED
        return found.message if found and _only_blames_a_peer(found) and not was_killed else None

    @property
    def is_merely_deleted(self) -> bool:
        """Whether it was only deleted, as the pods are that remain after another has ended."""
        job, pod = self.observed.job, self.observed.pod
        if pod is None:
            return not (job and job.pod_was_disrupted)
        lost = pod.unreachable_since or (pod.started_at and pod.exit and pod.exit.vanished)
        return bool(pod.disturbance and not (pod.disruption or pod.kubelet_reason or lost))


def find_fates(status: TrialStatus, whole: ObservedRanks, state: ExperimentState) -> list[RankFate]:
    attempt, job = status.attempts[-1], whole.job
    seen_to_end = sum(bool(each.pod and each.pod.is_over) for each in whole.pods)
    fates = []
    for rank, (name, each) in enumerate(zip(attempt.pod_names, whole.pods, strict=True)):
        if job and each.pod is None and job.ended_pods <= seen_to_end:
            each = replace(each, job=replace(job, lost_a_pod=False))  # It has lost only others.
        observed = use_command_exit_code(give_up_on_log(status, each, state))
        judged = observed if observed.log else replace(observed, log=_EMPTY_LOG)
        fate = find_fate(attempt.but(pod=name), judged, state)
        if each.read_error and each.pod and each.pod.is_over and not attempt.stop_cause:
            fate = Open()
        fates.append(RankFate(rank, observed, fate))
    return fates


def find_successors(whole: ObservedRanks, state: ExperimentState) -> list[RankFate]:
    """Return the pods that a resumed Job has made in place of the attempt's, if they may run."""
    running = (pod for pod in whole.later_pods if not pod.is_over)
    deadlines = [(pod, node_lost_at(pod, state.spec)) for pod in running]
    return [
        RankFate(pod.rank, ObservedPod(job=whole.job, pod=pod), Open(deadline))
        for pod, deadline in deadlines
        if deadline is None or state.now < deadline
    ]


def find_disruption(
    attempt: Attempt, whole: ObservedRanks, fates: list[RankFate]
) -> Disruption | None:
    """Return what the cluster has done, or begun to do, to any of the pods."""
    job, is_failing = whole.job, any(fate.has_failed for fate in fates)
    for fate in sorted(fates, key=lambda fate: (fate.is_merely_deleted, not fate.observed.pod)):
        found = _find_own_disruption(attempt, fate, is_failing=is_failing)
        is_ours = attempt.stop_cause is StopCause.RANK_FAILED and fate.rank != attempt.rank
        if not found or (is_ours and fate.is_merely_deleted and found.outcome != Outcome.NODE_LOST):
            continue
        if job and found.keeps_job:
            return replace(found, keeps_job=_can_start_over(job, fates))
        if fate.observed.pod is None or ((job is None or job.deleting) and fate.is_merely_deleted):
            return found  # It may not have been the first to go.
        return replace(found, message=f"Rank {fate.rank}: {found.message}")
    return None


def _find_own_disruption(
    attempt: Attempt, fate: RankFate, *, is_failing: bool
) -> Disruption | None:
    pod = fate.observed.pod
    if fate.has_ended:
        return fate.fate if isinstance(fate.fate, Disruption) else None
    if pod and pod.unreachable_since and is_failing:
        return Disruption(Outcome.NODE_LOST, f"Node {pod.node} stopped answering")
    # The mark of a disruption may yet be withdrawn, but a delete is final.
    if pod and pod.deleted_at and pod.disturbance:
        found = classify_end(attempt, pod, fate.observed)
        return found if isinstance(found, Disruption) else None
    return None


def _can_start_over(job: Job, fates: list[RankFate]) -> bool:
    """Whether the suspended Job will make all its pods again when it is resumed.

    It makes none for a rank that has ended by itself, or that runs on.
    """
    return not job.lost_a_pod and all(
        fate.is_merely_deleted or (job.suspended and not fate.has_ended) for fate in fates
    )


def find_culprit(fates: list[RankFate], now: datetime) -> RankFate | None:
    """Return the pod that failed first, by when its error was printed."""

    def order(fate: RankFate) -> tuple[bool, datetime, bool, bool]:
        has_raised = fate.diagnosis and fate.diagnosis.type
        return bool(fate.peer_error), _raised_at(fate, now), not fate.was_oom_killed, not has_raised

    return min((fate for fate in fates if fate.has_failed), key=order, default=None)


def find_hung_crash(fates: list[RankFate]) -> tuple[RankFate, Diagnosis] | None:
    """Return a pod that raised an error and then hung until it was stopped, as NCCL can."""
    for fate in fates:
        if fate.end and fate.is_merely_deleted:
            # Its own code is that of the signal, after which no traceback would count.
            found = diagnose(tail="", message=fate.end.message, exit_code=1)
            if found.type and not _only_blames_a_peer(found):
                return fate, found
    return None


def _only_blames_a_peer(found: Diagnosis) -> bool:
    return found.blames_a_peer and not found.out_of_gpu_memory


def _raised_at(fate: RankFate, now: datetime) -> datetime:
    """Return when the pod printed its error, or else when it exited.

    The printed time is preferred, since exit times are in whole seconds and a crash can take
    several.
    """
    log, found, ended_at = fate.observed.log, fate.diagnosis, failed_at(fate, now)
    if not (log and found and found.type):
        return ended_at
    name = found.type.rpartition(".")[2]
    times = (at for at, line in log.errors if f"{name}:" in line or line.endswith(name))
    return next((at for at in times if ended_at - at < _MAX_ERROR_TO_EXIT), ended_at)


def failed_at(fate: RankFate, now: datetime) -> datetime:
    pod = fate.observed.pod
    end = pod and (pod.exit or pod.failed_init)
    return (end and end.at) or (pod.created_at if pod else now)
