"""The plan for one Experiment: each trial's step, the Trials to create, and the new status."""

from collections.abc import Iterator
from itertools import islice

from sweeplet.api.attempt import StopCause
from sweeplet.api.outcomes import RETRIABLE
from sweeplet.api.trial import INACTIVE, REPEAT_NUMBERS, Trial
from sweeplet.plan.actions import (
    Defects,
    DeleteJob,
    ExperimentPlan,
    StoreRequest,
    TrialPlan,
    WriteStatus,
)
from sweeplet.plan.attempt.worker_doubts import has_leaked_state, rests_on_leaked_state
from sweeplet.plan.cleanup.delete_files import plan_file_cleanup
from sweeplet.plan.cleanup.stranded_pods import delete_stranded_pods
from sweeplet.plan.experiment.install import delete_install_jobs
from sweeplet.plan.experiment.job_cleanup import find_jobs_to_delete
from sweeplet.plan.experiment.promotions import add_grants, allocate
from sweeplet.plan.experiment.repeat_trials import create_next_repeat
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.experiment.version_history import list_trials_to_mark
from sweeplet.plan.notices.decide import plan_notices
from sweeplet.plan.observed.attempt import ObservedPod
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.restore.takeover import keep_restorable, plan_restore
from sweeplet.plan.status.conditions import build_error_status
from sweeplet.plan.status.experiment_status import build_status
from sweeplet.plan.trial.imported_status import plan_imported_trials
from sweeplet.plan.trial.next_step import (
    find_hold,
    is_backing_off,
    plan_trial,
    should_prune,
    should_rerun,
)
from sweeplet.plan.trial.stop_attempt import stop_attempt
from sweeplet.plan.workers.lifecycle import plan_workers
from sweeplet.plan.workers.slots import Slots, assign_slots
from sweeplet.results.best import reaches_target
from sweeplet.search import Allocation
from sweeplet.terminal_text import one_line
from sweeplet.workload.placeholders import TemplateError

_WOKEN_AT_ONCE = 200
# With more than this, the defect is not in single trials, and new ones would only spend the budget.
_MAX_PASSED_OVER = 3


def plan_experiment(snapshot: Snapshot) -> ExperimentPlan:
    """Return everything that should be done next for an Experiment.

    Each part is planned by itself, so that an error in one leaves the others to go on.
    """
    experiment, defects = snapshot.experiment, Defects()
    if experiment.metadata.deletion_timestamp:
        return ExperimentPlan(status=experiment.status)
    if restoring := plan_restore(snapshot):
        return restoring
    state = ExperimentState.of(snapshot, defects)
    readable = (n for n in _list_trials_to_wake(snapshot, state) if n not in snapshot.unreadable)
    woken = islice(readable, _WOKEN_AT_ONCE)
    # Repeats get the first slots, since other decisions wait for them.
    numbers = sorted({*snapshot.live, *woken}, key=lambda n: (n not in REPEAT_NUMBERS, n))
    active = list(map(snapshot.trial, numbers))
    steps, queue, slots = _plan_trials(snapshot, state, active, defects)
    with defects.isolate("plan the deletion of Jobs and pods"):
        steps += [TrialPlan(DeleteJob(job)) for job in find_jobs_to_delete(snapshot, state)]
        steps += delete_install_jobs(snapshot)
        steps += delete_stranded_pods(snapshot)
    steps.append(state.install.step)

    allocations: list[Allocation] = []
    if slots:
        with defects.isolate("plan new trials"):
            free = slots.free - len(queue) + _count_lent_slots(snapshot, state, queue)
            allocations = _allocate(snapshot, state, slots=free)
    promotions = [each for each in allocations if snapshot.index.get(each.number)]
    ledger = state.ledger and add_grants(state.ledger, promotions)
    written = (step.action for step in steps if isinstance(step.action, WriteStatus | StoreRequest))
    busy = {each.trial.spec.number for each in written} | {each.number for each in promotions}
    if slots:
        with defects.isolate("plan the workers"):
            steps += plan_workers(snapshot, state, slots, expects_trials=bool(allocations))
    with defects.isolate("plan the clean-up of files"):
        steps += plan_file_cleanup(snapshot, state, busy=busy)
    if not (state.spec_error or state.halt or state.spec.suspend):
        with defects.isolate("plan the repeats"):
            steps.append(TrialPlan(create_next_repeat(snapshot, state.due_repeats)))
    with defects.isolate("plan the imported results"):
        steps += map(TrialPlan, state.warm_start.actions)
        steps += map(TrialPlan, plan_imported_trials(snapshot, state))
    with defects.isolate("plan the annotations for a restore"):
        steps += map(TrialPlan, keep_restorable(snapshot))
    status = None
    with defects.isolate("work out the status"):
        status = build_status(snapshot, state, active, defects).but(fidelity=ledger)
        status = state.hours.add_to(status, experiment.status)
    after = status or build_error_status(experiment.status, experiment.metadata, "", state.now)
    with defects.isolate("plan the notices"):
        after, notice_steps = plan_notices(snapshot, after)
        steps += notice_steps
    times = [
        state.budget.expires_at,
        state.hours.due_at if state.hours.due_at and state.hours.due_at > state.now else None,
        state.warm_start.requeue_at,
        *(step.requeue_at for step in steps),
    ]
    return ExperimentPlan(
        status=after,
        actions=tuple(step.action for step in steps if step.action),
        new_trials=len(allocations) - len(promotions) if status else 0,
        requeue_at=min(filter(None, times), default=None),
        errors=defects,
    )


def _plan_trials(
    snapshot: Snapshot, state: ExperimentState, active: list[Trial], defects: Defects
) -> tuple[list[TrialPlan], list[Trial], Slots | None]:
    """Return the trials' steps, the trials that wait for a slot, and the slots if they are known.

    A waiting trial that cannot be planned is passed over, or it would keep its slot for ever.
    """
    passed_over: set[int] = set()
    while True:
        trials = [trial for trial in active if trial.spec.number not in passed_over]
        queue = [trial for trial in trials if _wants_a_slot(trial, state)]
        slots, steps = None, {}
        with defects.isolate("assign slots"):
            ready = [trial for trial in queue if not is_backing_off(trial, state)]
            slots = assign_slots(snapshot, state, ready)
        # A trial runs only once its number is spent, so that deleting it cannot free that number.
        for trial in filter(snapshot.is_numbered, trials):
            with defects.isolate(f"plan Trial {trial.metadata.namespace}/{trial.metadata.name}"):
                steps[trial.spec.number] = _plan_trial(snapshot, state, trial, slots)
        stuck = {each.spec.number for each in queue if snapshot.is_numbered(each)} - steps.keys()
        passed_over |= stuck
        if not stuck or len(passed_over) > _MAX_PASSED_OVER:
            return list(steps.values()), queue, slots


def _plan_trial(
    snapshot: Snapshot, state: ExperimentState, trial: Trial, slots: Slots | None
) -> TrialPlan:
    observed = snapshot.attempts.get(trial.spec.number, ObservedPod())
    slot = slots.given.get(trial.spec.number) if slots else None
    try:
        return plan_trial(trial, observed, state, slot=slot)
    except TemplateError as error:  # Its values are older than the template, and do not fit it.
        message = one_line(str(error), 512)
        status = stop_attempt(trial.status, StopCause.START_FAILED, message, reason="TemplateError")
        return TrialPlan(WriteStatus(trial, status))


def _list_trials_to_wake(snapshot: Snapshot, state: ExperimentState) -> Iterator[int]:
    """Yield the inactive trials that need a step: to be promoted, marked, run again or pruned."""
    yield from state.grants
    yield from list_trials_to_mark(snapshot)
    for summary in snapshot.index.failed:
        if should_rerun(summary.cause and summary.cause.reason, summary, state):
            yield summary.number
    if has_leaked_state(state):
        yield from (
            each.number for each in snapshot.index.summaries if rests_on_leaked_state(each, state)
        )
    if state.to_prune or state.search_is_over or snapshot.index.repeats:
        yield from (r.number for r in snapshot.index.paused if should_prune(r.number, state))


def _wants_a_slot(trial: Trial, state: ExperimentState) -> bool:
    if trial.status.phase in INACTIVE:  # It may be about to run again.
        return not should_prune(trial.spec.number, state) or trial.is_asked
    return not trial.status.open_attempt and not find_hold(trial, state)


def _count_lent_slots(snapshot: Snapshot, state: ExperimentState, queue: list[Trial]) -> int:
    """Count the slots of trials in back-off that new trials may use meanwhile.

    The count is capped when it seems that all trials fail. No halt counts a failure that is still
    to be retried, so a bug in the script would otherwise spend the whole budget.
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
    if state.spec_error or state.halt or state.spec.suspend:
        return []
    # A target that is in doubt does not end the search, but no trial starts until that is settled.
    if reaches_target(state.best, state.spec) or state.versions.is_marking:
        return []
    if state.warm_start.wait or state.install.wait or state.due_repeats:
        return []
    if slots <= 0 or budget.last_number > state.experiment.status.last_trial_number:
        return []
    allocations = allocate(
        snapshot,
        state.ledger,
        last_number=budget.last_number,
        trials=budget.ready,
        allowance=budget.allowance,
        slots=slots,
    )
    if state.versions.is_pending:  # A promotion would build on training that may be outdated.
        return [each for each in allocations if not snapshot.index.get(each.number)]
    return allocations
