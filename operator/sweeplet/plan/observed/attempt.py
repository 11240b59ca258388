"""What can be seen of an open attempt. Where it matters, an absence has been confirmed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sweeplet.logs import MetricQuery
from sweeplet.plan.observed.log import FramedLog, ObservedLog
from sweeplet.workload.observed.events import ReasonMessage, is_count_quota
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import Pod


@dataclass(frozen=True, kw_only=True)
class CreateError:
    """Why an attempt's Job could not be created."""

    message: str
    retry_at: float = 0
    """Tells one refusal from the next."""
    final: bool = False
    """The object itself is invalid, so asking again cannot help."""


@dataclass(frozen=True, kw_only=True)
class ObservedPod:
    """One pod that should exist, with its Job and its log."""

    job: Job | None = None
    pod: Pod | None = None
    pod_was_replaced: bool = False
    """Its pod is gone, and its Job has one that no attempt has had."""
    log: ObservedLog | None = None
    warning: ReasonMessage | None = None
    """What Events say of a Job that is suspended or has no pod, or of a pod that is slow."""
    kubelet_kill: ReasonMessage | None = None
    """The Event in which the kubelet says that it ended the pod, where its status does not."""
    create_error: CreateError | None = None
    read_error: str | None = None
    """Why its Job, its pod or their Events could not be read. What is absent may then exist."""

    @property
    def pods(self) -> Sequence["ObservedPod"]:
        return (self,)


@dataclass(frozen=True, kw_only=True)
class ObservedRanks:
    """An attempt of several pods."""

    job: Job | None
    pods: Sequence[ObservedPod]
    """By rank. Those of the rank that reports and of ranks to blame have a `log`."""
    later_pods: Sequence[Pod] = ()
    """The Job's pods that belong to no attempt, as after the Job was resumed."""


@dataclass(frozen=True, kw_only=True)
class ObservedTurn:
    """An attempt on a worker."""

    worker: ObservedPod
    query: MetricQuery
    log: FramedLog | None = None
    """The worker's whole log, once its container has started."""
    frame: ObservedLog | None = None
    """The attempt's part of that, once a mark of it has been read."""
    worker_may_be_stopping: bool = False
    """The worker's pod may have been stopping before the end mark, unknown to its runner."""

    @property
    def pods(self) -> Sequence[ObservedPod]:
        return (self.worker,)

    @property
    def count(self) -> int:
        """How many attempts the worker had begun with this one, or 0 if it has not begun."""
        mark = self.frame and self.frame.mark
        return mark.get("count", 0) if mark and mark["event"] != "return" else 0

    @property
    def is_in_a_lane(self) -> bool:
        """Whether it began on a worker that runs several attempts at once."""
        return bool(self.frame and self.frame.mark and self.frame.mark.get("lane"))

    @property
    def crossed(self) -> str | None:
        """A path that it had in common with other lanes, and that one of them wrote."""
        return end.get("crossed") if self.frame and (end := self.frame.end_mark) else None

    @property
    def has_ended(self) -> bool:
        """Whether it has an end mark, and that came before anything began to stop the worker."""
        end = self.frame and self.frame.end_mark
        return bool(end and not (end.get("terminated") or self.worker_may_be_stopping))

    @property
    def is_reused(self) -> bool:
        """Whether it ran in a process that had served another attempt."""
        return bool(self.frame and (end := self.frame.end_mark) and end.get("reused"))

    @property
    def is_stale(self) -> bool:
        """Whether that process may have kept the earlier attempt's parameters."""
        return bool(self.frame and (end := self.frame.end_mark) and end.get("stale"))

    @cached_property
    def last_values(self) -> Mapping[str, float]:
        """The last value of each metric, if the attempt has exited with 0."""
        if not (self.frame and (end := self.frame.end_mark)) or end.get("code"):
            return {}
        return self.frame.add_last_words(end.get("message", ""), self.query).latest


ObservedAttempt = ObservedPod | ObservedRanks | ObservedTurn


def find_quota_refusal(attempt: ObservedAttempt) -> CreateError | ReasonMessage | None:
    """Return a refusal of its Job or a pod that deleting a finished Job would answer."""
    refusals = (each.warning if each.job else each.create_error for each in attempt.pods)
    return next((each for each in refusals if each and is_count_quota(each.message)), None)
