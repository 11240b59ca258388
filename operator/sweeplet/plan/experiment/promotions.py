"""Which trials are promoted or started: the scheduler's choices, and the fidelity they cost.

Fidelity is granted in the Experiment's status first, and taken up by the Trial afterwards. Every
grant so passes one precondition, and neither a crash, a second leader nor a deletion can overspend.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sweeplet.api.experiment import ExperimentPhase, ExperimentReason, FidelityLedger, Grant
from sweeplet.api.search import SamplerName, SchedulerName
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import REPEAT_NUMBERS, TrialSpec
from sweeplet.plan.experiment.hours_budget import Allowance
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.trial_index import TrialIndex
from sweeplet.search import Allocation, Observation, RemainingBudget, TrialState

MAX_ALLOCATIONS = 100


def update_ledger(snapshot: Snapshot) -> FidelityLedger | None:
    """Return the ledger with refunds and new trials' grants added, and used grants removed."""
    spec, status, index = snapshot.experiment.spec, snapshot.experiment.status, snapshot.index
    if spec.fidelity is None:
        return None
    stored = status.fidelity or FidelityLedger()
    deleted = max(status.last_trial_number, index.last_number) - len(index)
    if newly_deleted := deleted - (stored.deleted_trials or 0):
        if (seen := index.sum_deleted_refunds(newly_deleted)) is not None:
            kept = (stored.refunded_to_deleted or 0) + seen
        else:
            # What is missing from the Trials' sum has left with the deleted ones. That overlooks
            # a refund that the ledger has yet to count, which errs on the side of the budget.
            kept = stored.refunded - index.refunded
        stored = stored.but(deleted_trials=deleted, refunded_to_deleted=kept)
    refunded = index.refunded + (stored.refunded_to_deleted or 0)
    waiting = {
        grant.trial: grant
        for grant in stored.grants
        if (summary := index.get(grant.trial)) and summary.granted < grant.fidelity
    }
    # A grant that counts on files which have since been given up is withdrawn, and priced anew.
    underpaid = [
        grant
        for grant in waiting.values()
        if grant.cost < grant.fidelity
        and (summary := index.get(grant.trial))
        and summary.observation.restarts
    ]
    ledger = stored.but(
        spent=stored.spent - (refunded - stored.refunded) - sum(each.cost for each in underpaid),
        refunded=refunded,
        grants=tuple(grant for grant in waiting.values() if grant not in underpaid),
    )
    for number, trial in snapshot.live.items():
        is_new = number > status.last_trial_number or trial.status.next_attempt
        if (
            is_new
            and trial.status.fidelity is None
            and not (number in waiting or trial.spec.repeat_of)
        ):
            ledger = grant_first_fidelity(ledger, spec, trial.spec, index)
    return ledger


def grant_first_fidelity(
    ledger: FidelityLedger, spec: ExperimentSpec, trial: TrialSpec, index: TrialIndex
) -> FidelityLedger:
    """Add a new trial's grant to the ledger, unless the budget cannot pay for it."""
    start = trial.inherited_fidelity
    first = index.scheduler.first_grant(index.scheduler_history, trial.number, start)
    left = _remaining_fidelity(ledger, spec)
    if left is not None and first - start > left:
        return ledger
    return add_grants(ledger, [Allocation(number=trial.number, fidelity=first, cost=first - start)])


def add_grants(ledger: FidelityLedger, allocations: Iterable[Allocation]) -> FidelityLedger:
    grants = [
        Grant(trial=allocation.number, fidelity=allocation.fidelity, cost=allocation.cost)
        for allocation in allocations
    ]
    spent = ledger.spent + sum(grant.cost for grant in grants)
    return ledger.but(spent=spent, grants=(*ledger.grants, *grants))


def allocate(
    snapshot: Snapshot,
    ledger: FidelityLedger | None,
    *,
    last_number: int,
    trials: int,
    allowance: Allowance,
    slots: int,
) -> list[Allocation]:
    """Return what to do with the free slots: continue, promote or create trials.

    The steps that a budget of hours allows work as `budget.fidelity` does.
    """
    spec, status = snapshot.experiment.spec, snapshot.experiment.status
    # Deleting a trial makes room in its rung, but tidying up a finished search starts nothing.
    has_ended = status.phase in (ExperimentPhase.SUCCEEDED, ExperimentPhase.FAILED)
    # An operator that could not read the spec has observed its generation, but not acted on it.
    if has_ended and not snapshot.has_new_terms and status.reason != ExperimentReason.UNREADABLE:
        return []
    slots, steps = min(slots, MAX_ALLOCATIONS), allowance.steps
    if ledger and steps is not None:
        limit = min(ledger.spent + steps, spec.budget.fidelity or ledger.spent + steps)
        spec = spec.but(budget=spec.budget.but(fidelity=limit))
    continued: list[Allocation] = []
    if ledger:
        continued = _continue_trials(
            snapshot, _remaining_fidelity(ledger, spec), ledger, slots=slots
        )
        ledger = add_grants(ledger, continued)
    budget = describe_remaining(spec, ledger, trials=trials)
    if steps is not None:
        estimate = steps - sum(each.cost + allowance.overhead for each in continued)
        budget = replace(budget, estimate=estimate, overhead=allowance.overhead)
    history = (
        _apply_pending_grants(snapshot.index.history, ledger) if ledger and spec.pauses else ()
    )
    scheduler = snapshot.index.scheduler
    if spec.scheduler == SchedulerName.ASHA and snapshot.experiment.sampler == SamplerName.GP:
        scheduler = snapshot.index.guided_scheduler
    return continued + scheduler.allocate(
        history, last_number=last_number, slots=slots - len(continued), budget=budget
    )


def _continue_trials(
    snapshot: Snapshot, left: int | None, ledger: FidelityLedger, *, slots: int
) -> list[Allocation]:
    """Return the trials to continue after a raise of `fidelity.max`. They precede new ones."""
    taken = {grant.trial for grant in ledger.grants} | set(snapshot.unreadable)
    continued: list[Allocation] = []
    for allocation in snapshot.index.continuations:
        if len(continued) == slots:
            break
        if allocation.number not in taken and (left is None or allocation.cost <= left):
            continued.append(allocation)
            left = None if left is None else left - allocation.cost
    return continued


def describe_remaining(
    spec: ExperimentSpec, ledger: FidelityLedger | None, *, trials: int
) -> RemainingBudget:
    left = _remaining_fidelity(ledger, spec)
    return RemainingBudget(trials=trials, fidelity=left, resumes=spec.checkpoints is not None)


def _remaining_fidelity(ledger: FidelityLedger | None, spec: ExperimentSpec) -> int | None:
    if ledger is None or spec.budget.fidelity is None:
        return None
    return max(0, spec.budget.fidelity - ledger.spent)


def _apply_pending_grants(
    history: list[Observation], ledger: FidelityLedger
) -> Sequence[Observation]:
    """Return the history as it will be once the Trials have taken up their grants."""
    history = list(history) if ledger.grants else history
    for grant in (each for each in ledger.grants if each.trial not in REPEAT_NUMBERS):
        index = bisect_left(history, grant.trial, key=lambda each: each.number)
        history[index] = replace(history[index], state=TrialState.RUNNING, fidelity=grant.fidelity)
    return history
