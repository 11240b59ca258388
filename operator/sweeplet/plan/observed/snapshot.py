"""Everything that a plan may depend on."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Metadata
from sweeplet.api.trial import ENDED, StatusWarning, Trial
from sweeplet.plan.observed.attempt import CreateError, ObservedAttempt
from sweeplet.plan.observed.orphan import Orphan
from sweeplet.plan.observed.worker import Worker
from sweeplet.results.earlier_results import Row
from sweeplet.results.ranking import list_given_up
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.results.withdrawn_set import decode_numbers
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import Pod


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    now: datetime
    experiment: Experiment
    index: TrialIndex
    """The Experiment's own Trials, without those that are being deleted."""
    live: Mapping[int, Trial] = field(default_factory=dict)
    """Those of them that are active or have a request pending, in full, by rising number."""
    unreadable: Set[int] = frozenset()
    """Trials that this release cannot understand. They are counted, and never written."""
    orphans: Sequence[Orphan] = ()
    """Trials that have no owner yet. While there are any, the plan is that of a restore."""
    unmarked: Sequence[Metadata] = ()
    """A batch of the Trials that lack the annotations that a restore needs."""
    pending_imports: Sequence[Trial] = ()
    """A batch of the imported Trials that have no status yet, or a request to answer."""
    earlier_results: Sequence[Row] | str = ()
    """The results of the next `search.warmStart` source, or why they could not be read."""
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
    notice_refusal: CreateError | None = None
    """What keeps the Job of the stored notice from being created."""
    operator_image: str | None = None
    """The operator's own image, if it knows that."""
    warnings: Sequence[StatusWarning] = ()
    """What the controller itself has found amiss."""

    @property
    def has_new_terms(self) -> bool:
        """Whether the spec or the withdrawn results have changed since the status was written."""
        status = self.experiment.status
        is_edited = status.observed_generation != self.experiment.metadata.generation
        return is_edited or self.has_new_withdrawals

    @property
    def has_new_withdrawals(self) -> bool:
        """Whether results were withdrawn, or count again. Deleting a withdrawn Trial is neither."""
        status, index = self.experiment.status, self.index
        if not all(map(index.get, list_given_up(self.experiment))):
            return True
        if status.withdrawn_set == index.withdrawn_set:
            return False
        return any(map(index.get, index.withdrawn ^ decode_numbers(status.withdrawn_set)))

    @property
    def last_repeat_number(self) -> int | None:
        numbers = (each.number for each in self.index.repeats[-1:])
        return max([*numbers, self.experiment.status.last_repeat_number or 0]) or None

    def is_numbered(self, trial: Trial) -> bool:
        """Whether the stored status has spent its number, which deleting it then cannot free."""
        status = self.experiment.status
        last = status.last_repeat_number if trial.spec.repeat_of else status.last_trial_number
        return trial.spec.number <= (last or 0)

    def list_unreadable_under_way(self) -> list[TrialSummary]:
        """Return the unreadable Trials that have not ended."""
        summaries = filter(None, map(self.index.get, sorted(self.unreadable)))
        return [summary for summary in summaries if summary.phase not in ENDED]

    def trial(self, number: int) -> Trial:
        """Return the whole Trial, unpacking it if it is not live."""
        summary = self.index.get(number)
        return (
            self.index.unpack_trial(summary.packed)
            if summary and summary.packed
            else self.live[number]
        )
