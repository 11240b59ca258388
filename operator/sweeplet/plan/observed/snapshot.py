"""Everything that a plan may depend on."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Metadata
from sweeplet.api.trial import ENDED, StatusWarning, Trial
from sweeplet.plan.observed.earlier_results import Row
from sweeplet.plan.observed.events import ReasonMessage, is_count_quota
from sweeplet.plan.observed.job import Job
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.plan.observed.orphan import Orphan
from sweeplet.plan.observed.pod import Pod
from sweeplet.plan.observed.trial_index import TrialIndex
from sweeplet.plan.observed.trial_summary import TrialSummary
from sweeplet.plan.observed.worker import Worker


@dataclass(frozen=True, kw_only=True)
class CreateError:
    """Why an attempt's Job could not be created."""

    message: str
    retry_at: float = 0
    """Tells one refusal from the next."""
    final: bool = False
    """The object itself is invalid, so asking again cannot help."""


class Turn(Enum):
    """Where an attempt stands on a worker that has started."""

    QUEUED = auto()
    """It has not been seen to begin."""
    RETURNED = auto()
    """The worker has given it back."""
    NEVER_CAME = auto()
    """The worker has ended, and its whole log shows that the attempt did not begin."""
    RUNNING = auto()
    """It is the last that the worker began."""
    END_UNSEEN = auto()
    """It began, and the log has yet to tell whether it still runs."""
    ENDED = auto()


@dataclass(frozen=True, kw_only=True)
class ObservedAttempt:
    """What can be seen of an open attempt. Where it matters, an absence has been confirmed."""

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
    turn: Turn | None = None
    """With this, `pod` and `log` are what a pod of the attempt's own would have shown."""
    ranks: Sequence["ObservedAttempt"] = ()
    """With several pods, the same for each. Those of rank 0 and of ranks to blame have a `log`."""
    later_pods: Sequence[Pod] = ()
    """With several pods, those of its Job that no attempt has had."""

    @property
    def pod_is_its_own(self) -> bool:
        """What `pod` shows is the attempt's doing, and not the fate of a worker that had it."""
        return self.turn in (None, Turn.ENDED)

    @property
    def quota_refusal(self) -> CreateError | ReasonMessage | None:
        """A refusal of its Job or pod that deleting a finished Job would answer."""
        if self.ranks:
            return next(filter(None, (rank.quota_refusal for rank in self.ranks)), None)
        refusal = self.warning if self.job else self.create_error
        return refusal if refusal and is_count_quota(refusal.message) else None


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    now: datetime
    experiment: Experiment
    index: TrialIndex
    """The Experiment's own Trials, without those that are being deleted."""
    live: Mapping[int, Trial] = field(default_factory=dict)
    """Those of them that are active or have a request pending, in full, by rising number."""
    unreadable: Set[int] = frozenset()
    """Those that this release cannot understand. They are counted, and never written."""
    orphans: Sequence[Orphan] = ()
    """Those that have no owner yet. While there are any, the plan is that of a restore."""
    unmarked: Sequence[Metadata] = ()
    """Some of those that lack the annotations that a restore needs."""
    pending_imports: Sequence[Trial] = ()
    """Some of the imported ones that have no status yet, or a request to answer."""
    earlier_results: Sequence[Row] | str = ()
    """Those of the first entry of `search.warmStart` still to import, or why they are unread."""
    attempts: Mapping[int, ObservedAttempt] = field(default_factory=dict)
    """By trial number."""
    jobs: Sequence[Job] = ()
    pods: Sequence[Pod] = ()
    workers: Sequence[Worker] = ()
    new_quota_refusals: int = 0
    """How many of the attempts' quota refusals have come since the last snapshot."""
    spec_error: str | None = None
    """What is wrong with the spec."""
    new_trial_error: str | None = None
    """What keeps the next Trial from being created."""
    warnings: Sequence[StatusWarning] = ()
    """What the controller itself has found amiss."""

    def list_unreadable_under_way(self) -> list[TrialSummary]:
        summaries = filter(None, map(self.index.get, sorted(self.unreadable)))
        return [summary for summary in summaries if summary.phase not in ENDED]

    def trial(self, number: int) -> Trial:
        summary = self.index.get(number)
        return (
            self.index.unpack_trial(summary.packed)
            if summary and summary.packed
            else self.live[number]
        )
