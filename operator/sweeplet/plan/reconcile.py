"""The plan for one Experiment: each trial's step, the Trials to create, and the new status."""

from collections.abc import Iterator
from itertools import islice

from sweeplet.api.outcomes import RETRIABLE
from sweeplet.api.trial import INACTIVE, Trial
from sweeplet.plan.actions import DeleteJob, ExperimentPlan, StoreRequest, TrialPlan, WriteStatus
from sweeplet.plan.cleanup.reconcile import plan_file_cleanup
from sweeplet.plan.experiment.job_cleanup import find_jobs_to_delete
from sweeplet.plan.experiment.promotions import add_grants, allocate
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.snapshot import ObservedAttempt, Snapshot
from sweeplet.plan.restore.marks import keep_restorable
from sweeplet.plan.restore.reconcile import plan_restore
from sweeplet.plan.status.experiment_status import build_status
from sweeplet.plan.trial.imported_status import plan_imported_trials
from sweeplet.plan.trial.reconcile import (
    find_hold,
    is_backing_off,
    plan_trial,
    should_prune,
    should_rerun,
)
from sweeplet.plan.workers.reconcile import plan_workers
from sweeplet.plan.workers.slots import assign_slots
from sweeplet.search import Allocation

_REACTIVATED_AT_ONCE = 200


def plan_experiment(snapshot: Snapshot) -> ExperimentPlan:
    experiment = snapshot.experiment
    if experiment.metadata.deletion_timestamp:
        return ExperimentPlan(status=experiment.status)
    if restoring := plan_restore(snapshot):
        return restoring
    state = ExperimentState.of(snapshot)
    readable = (n for n in _reactivated(snapshot, state) if n not in snapshot.unreadable)
    woken = islice(readable, _REACTIVATED_AT_ONCE)
    active = [snapshot.trial(number) for number in sorted({*snapshot.live, *woken})]
    queue = [trial for trial in active if _wants_a_slot(trial, state)]
    slots = assign_slots(snapshot, state, [t for t in queue if not is_backing_off(t, state)])

    steps, errors = [], {}
    # A trial runs only once its number is spent, so that deleting it cannot free that number.
    for trial in (t for t in active if t.spec.number <= experiment.status.last_trial_number):
        number = trial.spec.number
        try:
            observed = snapshot.attempts.get(number, ObservedAttempt())
            steps.append(plan_trial(trial, observed, state, slot=slots.given.get(number)))
        except Exception as error:
            errors[trial.metadata.name] = error
    steps += [TrialPlan(DeleteJob(job)) for job in find_jobs_to_delete(snapshot, state)]

    allocations = _allocate(
        snapshot, state, slots=slots.free - len(queue) + _count_lent_slots(snapshot, state, queue)
    )
    promotions = [
        allocation for allocation in allocations if allocation.number <= state.budget.last_number
    ]
    ledger = state.ledger and add_grants(state.ledger, promotions)
    written = (step.action for step in steps if isinstance(step.action, WriteStatus | StoreRequest))
    busy = {each.trial.spec.number for each in written} | {each.number for each in promotions}
    steps += plan_workers(snapshot, state, slots, expects_trials=bool(allocations))
    steps += plan_file_cleanup(snapshot, state, busy=busy)
    steps += map(TrialPlan, state.warm_start.actions)
    steps += map(TrialPlan, plan_imported_trials(snapshot, state))
    times = [
        state.budget.expires_at,
        state.warm_start.requeue_at,
        *(step.requeue_at for step in steps),
    ]
    return ExperimentPlan(
        status=build_status(snapshot, state, active).but(fidelity=ledger),
        actions=(*keep_restorable(snapshot), *(step.action for step in steps if step.action)),
        new_trials=len(allocations) - len(promotions),
        requeue_at=min(filter(None, times), default=None),
        errors=errors,
    )


def _reactivated(snapshot: Snapshot, state: ExperimentState) -> Iterator[int]:
    """The inactive trials that something in the Experiment has happened to."""
    yield from state.grants
    for summary in snapshot.index.failed:
        if should_rerun(summary.cause and summary.cause.reason, summary.template_hash, state):
            yield summary.number
    if state.to_prune or state.search_is_over:
        yield from (r.number for r in snapshot.index.paused if should_prune(r.number, state))


def _wants_a_slot(trial: Trial, state: ExperimentState) -> bool:
    if trial.status.phase in INACTIVE:  # It may be about to run again.
        return not should_prune(trial.spec.number, state) or trial.is_asked
    return not trial.status.open_attempt and not find_hold(trial, state)


def _count_lent_slots(snapshot: Snapshot, state: ExperimentState, queue: list[Trial]) -> int:
    """Trials in back-off lend their slots to new ones, unless it seems that all of them fail.

    No halt counts a failure that is still to be retried, so a bug would spend the whole budget.
    """
    last = (trial.status.attempts[-1] for trial in queue if is_backing_off(trial, state))
    # Where one trial has found no room, or nodes that refuse it, another would fare no better.
    ends = [each.finished_at for each in last if each.outcome in RETRIABLE]
    success, spec = snapshot.index.last_success, state.spec
    in_a_row = sum(not (success and end and end <= success[0]) for end in ends)
    limit = max(spec.failure_policy.max_consecutive_failed - 1, spec.parallelism)
    return len(ends) - max(0, in_a_row - limit)


def _allocate(snapshot: Snapshot, state: ExperimentState, *, slots: int) -> list[Allocation]:
    budget = state.budget
    if state.spec_error or state.halt or state.spec.suspend or state.target_reached:
        return []
    if state.warm_start.wait:
        return []
    if slots <= 0 or budget.last_number > state.experiment.status.last_trial_number:
        return []
    return allocate(
        snapshot, state.ledger, last_number=budget.last_number, trials=budget.trials, slots=slots
    )
