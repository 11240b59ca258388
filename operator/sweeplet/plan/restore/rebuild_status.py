"""Rebuilds the parts of a restored Experiment's status that must agree with its Trials.

The status may be absent, or older than the Trials, since a backup reads one kind after another.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from sweeplet.api import migration
from sweeplet.api.experiment import Clock, Enqueued, ExperimentStatus, FidelityLedger
from sweeplet.api.trial import Phase
from sweeplet.plan.experiment.budget import count_trial_budget
from sweeplet.plan.experiment.meter import catch_up
from sweeplet.plan.experiment.promotions import grant_first_fidelity, update_ledger
from sweeplet.plan.observed.orphan import Orphan, find_trial_identity
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.restore.arrival import list_blank
from sweeplet.plan.status.experiment_status import count_trials


def rebuild_status(snapshot: Snapshot) -> ExperimentStatus:
    """Return the status with its counts and ledger taken from the Trials. It is idempotent."""
    sampler = _find_last_sampler(snapshot)
    snapshot = _leave_out_new_trials(snapshot)
    status, index = catch_up(snapshot), snapshot.index
    budget = count_trial_budget(snapshot, target_reached=False)
    counts = count_trials(index, budget.last_number)
    return status.but(
        last_trial_number=budget.last_number,
        trials=status.trials.but(**counts.__dict__),
        withdrawn_set=index.withdrawn_set,
        enqueued=None if budget.enqueued == Enqueued() else budget.enqueued,
        fidelity=_rebuild_ledger(snapshot, deleted=counts.deleted),
        sampler=status.sampler or sampler,
    )


def rebuild_clock(clock: Clock, orphans: Sequence[Orphan]) -> Clock:
    """Return the clock, stopped at the backup, so that the time until the restore is not spent."""
    spans = sorted(span for orphan in orphans for span in orphan.busy)
    if clock.running_since:
        spent = clock.spent(max((end for _, end in spans), default=clock.running_since))
    else:
        spent = timedelta(seconds=clock.seconds) or _measure_union(spans)
    return clock.but(seconds=int(spent.total_seconds()), running_since=None)


def _find_last_sampler(snapshot: Snapshot) -> str | None:
    """Return the sampler that the latest Trial records."""
    if not snapshot.index:
        return None
    identity = find_trial_identity(snapshot.trial(snapshot.index.last_number))
    if identity and identity.sampler:
        return identity.sampler
    inferred = migration.infer_sampler_from_trial(
        snapshot.trial(snapshot.index.summaries[0].number)
    )
    return inferred.value if inferred else None


def _leave_out_new_trials(snapshot: Snapshot) -> Snapshot:
    """Drop the Trials that had only just been created. The usual plan then counts them."""
    index, blank = snapshot.index, {orphan.number for orphan in list_blank(snapshot)}
    begun = next((s.number for s in reversed(index.searched) if s.number not in blank), 0)
    last = max(begun, snapshot.experiment.status.last_trial_number)
    if not (new := index.between(last + 1, index.last_number)):
        return snapshot
    live = {
        number: trial
        for number, trial in snapshot.live.items()
        if trial.spec.repeat_of or number <= last
    }
    return replace(snapshot, index=index.apply_changes(new, ()), live=live)


def _measure_union(spans: Sequence[tuple[datetime, datetime]]) -> timedelta:
    """Return the time that at least one of these sorted spans covers."""
    total, reached = timedelta(), None
    for start, end in spans:
        total += max(timedelta(), end - max(start, reached or start))
        reached = max(end, reached or end)
    return total


def _rebuild_ledger(snapshot: Snapshot, *, deleted: int) -> FidelityLedger | None:
    experiment, index = snapshot.experiment, snapshot.index
    status = experiment.status
    known = status.fidelity or FidelityLedger(deleted_trials=deleted or None)
    experiment = experiment.but(status=status.but(fidelity=known))
    if (ledger := update_ledger(replace(snapshot, experiment=experiment, live={}))) is None:
        return None
    granted = {grant.trial: grant.cost for grant in ledger.grants}
    seen = sum(summary.spent for summary in index.summaries) + sum(granted.values())
    if status.fidelity:
        newer = index.between(status.last_trial_number + 1, index.last_number)
        spent = max(seen, ledger.spent + sum(summary.spent for summary in newer))
    else:
        gaps = (number for number in range(1, index.last_number) if not index.get(number))
        spent = seen + sum(map(index.scheduler.first_fidelity, gaps))
    ledger = ledger.but(spent=spent)
    for number, trial in snapshot.live.items():
        is_ungranted = trial.status.phase is Phase.PENDING and trial.status.fidelity is None
        if is_ungranted and number not in granted and not trial.spec.repeat_of:
            ledger = grant_first_fidelity(ledger, experiment.spec, trial.spec, snapshot.index)
    return ledger
