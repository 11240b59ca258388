"""An Experiment's phase, with its reason and message."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sweeplet.api.experiment import ExperimentPhase, ExperimentReason, FidelityLedger, TrialCounts
from sweeplet.api.names import format_namespace_flag
from sweeplet.api.spec import MAX_TRIALS
from sweeplet.api.trial import ENDED, Trial, Withdrawal
from sweeplet.formatting import format_count
from sweeplet.plan.attempt.judge import find_execution
from sweeplet.plan.experiment.failure_limits import CORRECT_OBJECTIVE, lacks_its_objective
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedPod
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.status.cannot_start import find_blocked_trial
from sweeplet.plan.status.experiment_warnings import may_repeat_points
from sweeplet.plan.trial.next_step import find_hold
from sweeplet.results.best import (
    NOTHING_COUNTS,
    describe_best,
    describe_better_import,
    describe_failed,
)
from sweeplet.results.confirmation import describe_confirmation
from sweeplet.results.constraints import explain_infeasible
from sweeplet.terminal_text import one_line

_END_MESSAGES = {
    ExperimentReason.TARGET_REACHED: "The target was reached",
    ExperimentReason.SPACE_EXHAUSTED: "Every point was tried",
    ExperimentReason.BUDGET_SPENT: "The budget is spent",
    ExperimentReason.FIDELITY_SPENT: "The fidelity budget is spent",
    ExperimentReason.HOURS_SPENT: "The hours that are left would not pay for more",
    ExperimentReason.PATIENCE_SPENT: "The latest results brought no new best",
    ExperimentReason.LAST_GENERATION_ENDED: "The last generation has ended",
    ExperimentReason.DURATION_ELAPSED: "The time is up",
    ExperimentReason.TRIAL_LIMIT_REACHED: f"An Experiment holds at most {MAX_TRIALS} trials",
}


@dataclass(frozen=True, kw_only=True)
class PhaseSummary:
    phase: ExperimentPhase
    reason: ExperimentReason
    message: str
    stalled: bool = False
    finished: bool = False
    complete: bool = False


def summarize_phase(
    snapshot: Snapshot, state: ExperimentState, active: Sequence[Trial], counts: TrialCounts
) -> PhaseSummary:
    summary = _summarize_valid(snapshot, state, active, counts)
    if state.spec_error is None:
        return summary
    phase = summary.phase
    if phase is ExperimentPhase.RUNNING and not any(t.status.open_attempt for t in active):
        phase = ExperimentPhase.PENDING
    message = one_line(state.spec_error, 1024)
    return replace(
        summary, phase=phase, reason=ExperimentReason.INVALID_SPEC, message=message, stalled=True
    )


def _summarize_valid(
    snapshot: Snapshot, state: ExperimentState, active: Sequence[Trial], counts: TrialCounts
) -> PhaseSummary:
    halt = state.halt
    # A request may yet be refused: until it is answered the phase stays, but nothing is Finished.
    asked = any(trial.is_asked for trial in active)
    work = [t for t in active if t.status.phase not in ENDED or not t.is_asked]
    unsettled = asked or any(worker.is_at_work for worker in snapshot.workers)
    at_the_end = state.search_is_over and not work and not state.warm_start.wait
    if at_the_end and not (halt and halt.outlasts_search):
        summary = _summarize_end(snapshot, state, counts)
        return replace(summary, finished=not unsettled, complete=summary.complete and not unsettled)
    if state.spec.suspend:
        message = "Set spec.suspend to false to go on"
        return PhaseSummary(
            phase=ExperimentPhase.SUSPENDED, reason=ExperimentReason.SUSPENDED, message=message
        )
    if halt:
        busy = any(t.status.open_attempt or not find_hold(t, state) for t in work)
        return PhaseSummary(
            phase=ExperimentPhase.HALTED,
            reason=halt.reason,
            message=halt.message,
            stalled=True,
            finished=not (busy or unsettled),
        )
    if state.warm_start.is_stalled:
        is_running = any(trial.status.open_attempt for trial in active)
        return PhaseSummary(
            phase=ExperimentPhase.RUNNING if is_running else ExperimentPhase.PENDING,
            reason=ExperimentReason.WARM_START_UNREAD,
            message=one_line(state.warm_start.wait or "", 1024),
            stalled=True,
        )
    if blocked := find_blocked_trial(snapshot, work):
        return PhaseSummary(
            phase=ExperimentPhase.RUNNING,
            reason=ExperimentReason.CANNOT_START,
            message=one_line(_explain_first_wait(snapshot, state, [blocked]), 1024),
            stalled=True,
        )
    message = (
        state.warm_start.wait
        or state.install.wait
        or snapshot.new_trial_error
        or ("" if counts.running else _explain_first_wait(snapshot, state, work))
        or (describe_confirmation(state.spec, state.confirmation) if state.confirmation else "")
        or state.versions.wait
    )
    return PhaseSummary(
        phase=ExperimentPhase.RUNNING,
        reason=ExperimentReason.RUNNING,
        message=one_line(message, 1024),
    )


def _explain_end(limit: ExperimentReason, *, may_repeat: bool) -> str:
    if limit == ExperimentReason.SPACE_EXHAUSTED and may_repeat:
        return (
            "There were as many trials as points. "
            "The points of deleted Trials may have been tried twice, in place of others"
        )
    return _END_MESSAGES[limit]


def _summarize_end(snapshot: Snapshot, state: ExperimentState, counts: TrialCounts) -> PhaseSummary:
    """Return the phase of a search that has ended, with why it ended and what it found."""
    before, best, budget = state.experiment.status, state.best, state.budget
    # Deleting Trials changes no verdict.
    was = before.phase is ExperimentPhase.SUCCEEDED
    only_imported = counts.imported and not budget.last_number
    succeeded = bool(counts.succeeded or best or was or only_imported)
    limit = ExperimentReason.FIDELITY_SPENT if budget.trials and state.ledger else budget.limit
    if budget.trials and state.ledger and _is_short_of_hours(state, state.ledger):
        limit = ExperimentReason.HOURS_SPENT
    index = snapshot.index
    if index.scheduler.has_ended(index.scheduler_history) and not state.target_reached:
        limit = ExperimentReason.LAST_GENERATION_ENDED
    sentences = [_explain_end(limit, may_repeat=may_repeat_points(snapshot, state))]
    sentences += _describe_winner(state)
    if state.better_import:
        sentences.append(describe_better_import(state.spec, state.better_import))
    if (
        best
        and (fidelity := state.spec.fidelity)
        and (best.rung or best.fidelity or 0) < fidelity.max
    ):
        which = "feasible trial" if state.spec.constraints else "trial"
        sentences.append(f"No {which} reached {fidelity.name} {fidelity.max}")
    if not best and snapshot.index.infeasible:
        sentences.append(_explain_none_feasible(snapshot))
    if not succeeded:
        sentences.append("No trial succeeded")
    if counts.failed:
        sentences.append(describe_failed(counts))
    if not succeeded and lacks_its_objective(snapshot, snapshot.index.failed):
        sentences.append(CORRECT_OBJECTIVE)
    if (due := len(snapshot.index.continuations)) and not state.target_reached:
        sentences.append(f"Raise budget.fidelity to continue {format_count(due, 'trial')}")
    if budget.queue and not state.target_reached:
        more = "fidelity.max" if limit is ExperimentReason.LAST_GENERATION_ENDED else "the budget"
        sentences.append(f"Raise {more} to run {format_count(len(budget.queue), 'enqueued trial')}")
    sentences += _explain_withdrawals(snapshot, state)  # Last, since it ends with a command.
    return PhaseSummary(
        phase=ExperimentPhase.SUCCEEDED if succeeded else ExperimentPhase.FAILED,
        reason=limit,
        message=". ".join(sentences),
        complete=succeeded and not counts.failed,
    )


def _is_short_of_hours(state: ExperimentState, ledger: FidelityLedger) -> bool:
    """Whether a budget of hours leaves less training than `budget.fidelity` does."""
    allowed, hours = state.spec.budget.fidelity, state.budget.allowance
    if hours.steps is None:
        return allowed is None and state.budget.limit is ExperimentReason.HOURS_SPENT
    return allowed is None or max(0, hours.steps - hours.overhead) < allowed - ledger.spent


def _describe_winner(state: ExperimentState) -> Iterator[str]:
    if state.best:
        yield describe_best(state.spec, state.best)
    if state.confirmation:
        yield describe_confirmation(state.spec, state.confirmation)
    elif state.best and state.spec.search.confirm:
        yield "Nothing is confirmed, since no point has all of its trials"


def _explain_withdrawals(snapshot: Snapshot, state: ExperimentState) -> Iterator[str]:
    """Say if they have left no best. Outdated results have their advice in a warning."""
    metadata, index = snapshot.experiment.metadata, snapshot.index
    if state.best or index.infeasible or not (state.spec.objectives and index.withdrawn):
        return
    yield f"No trial is best, since {NOTHING_COUNTS}"
    if any(each.withdrawn is Withdrawal.INVALIDATED for each in index.provenances):
        flag = format_namespace_flag(metadata.namespace)
        command = f"sweeplet invalidate {metadata.name} invalidated{flag} --undo"
        yield f"Raise the budget for new trials, or count these again: {command}"


def _explain_none_feasible(snapshot: Snapshot) -> str:
    for trial in map(snapshot.trial, snapshot.index.infeasible[0].trials):
        if why := explain_infeasible(snapshot.experiment.spec, trial.status):
            return f"No trial meets the constraints. The closest is {trial.metadata.name} ({why})"
    return "No trial meets the constraints"


def _explain_first_wait(snapshot: Snapshot, state: ExperimentState, work: Sequence[Trial]) -> str:
    """Return why the first waiting trial is held up. It is the message while no trial runs."""
    for trial in work:
        if attempt := trial.status.open_attempt:
            observed = snapshot.attempts.get(trial.spec.number, ObservedPod())
            if wait := attempt.message or find_execution(trial, observed, state).explain_wait():
                return f"{trial.metadata.name}: {wait}"
    if not work and (unreadable := snapshot.list_unreadable_under_way()):
        return f"Waiting for trial {unreadable[0].number}, which this operator cannot read"
    return ""
