"""One trial's next step: a write to its status, a Job to create or delete, or a wait.

Whatever its phase, and whatever became of its Job and pod, there is such a step, and a wait is
always named in the status. A Job is touched only when the status has nothing new to store.
"""

from sweeplet.api import migration
from sweeplet.api.attempt import Attempt, Doubt, NextAttempt, Trigger, WorkerUse
from sweeplet.api.outcomes import TEMPLATE_FAILURES, Outcome
from sweeplet.api.trial import (
    ENDED,
    REPEAT_NUMBERS,
    WITH_RESULT,
    Overrides,
    Phase,
    Trial,
    TrialStatus,
)
from sweeplet.plan.actions import TrialPlan
from sweeplet.plan.attempt.worker_doubts import rests_on_leaked_state
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedAttempt
from sweeplet.plan.observed.worker import Worker
from sweeplet.plan.trial.follow_version import follow_version, inherit_version
from sweeplet.plan.trial.open_attempt import plan_open_attempt, write_status
from sweeplet.plan.trial.rungs import apply_grant, prune_paused_trial
from sweeplet.plan.trial.start_attempt import Slot, discard_checkpoint, start_attempt
from sweeplet.plan.trial.state_machine import Transition, transition
from sweeplet.plan.trial.stop_attempt import (
    TARGET_REACHED,
    cancel_trial,
)
from sweeplet.plan.trial.user_requests import answer_request, find_annotation
from sweeplet.plan.trial.without_runner import find_bare_cause
from sweeplet.results.reported_metrics import set_values
from sweeplet.results.trial_summary import TrialSummary

_HELD_BY_A_HALT = (Trigger.NEW, Trigger.PROMOTION, Trigger.RETRY)


def plan_trial(
    trial: Trial, observed: ObservedAttempt, state: ExperimentState, *, slot: Slot | Worker | None
) -> TrialPlan:
    """Return the trial's next step. `slot` is the place that it may start in, if there is one."""
    status, number = trial.status, trial.spec.number
    if grant := state.grants.get(number):
        granted = trial.but(status=apply_grant(trial, grant, state.spec))
        return write_status(trial, _plan_between_attempts(granted, state, slot=slot))
    if (request := trial.unanswered_request) and (answer := answer_request(trial, request, state)):
        return write_status(trial, answer)
    # Finished=False comes first, so that a script can wait for the annotation to go, then for that.
    if (store := find_annotation(trial)) and not state.experiment.status.holds("Finished"):
        return TrialPlan(store)
    if followed := follow_version(trial, state):
        return write_status(trial, followed)
    if status.open_attempt:
        return plan_open_attempt(trial, observed, state)
    status = _plan_between_attempts(trial, state, slot=slot)
    if status != trial.status:
        return write_status(trial, status)
    backoff = status.next_attempt if is_backing_off(trial, state) else None
    return TrialPlan(requeue_at=backoff.not_before if backoff else None)


def _plan_between_attempts(
    trial: Trial, state: ExperimentState, *, slot: Slot | Worker | None
) -> TrialStatus:
    """Return the next status of a trial that has no open attempt."""
    status, spec = trial.status, state.spec
    if status.failure and should_rerun(status.failure.reason, status.attempts[-1], state):
        rerun = NextAttempt(trigger=Trigger.TEMPLATE_CHANGE)
        return transition(
            status, Transition.RETRY_ON_NEW_TEMPLATE, failure=None, next_attempt=rerun
        )
    if status.phase in WITH_RESULT and rests_on_leaked_state(
        state.snapshot.index.get(trial.spec.number), state
    ):
        return _withdraw_result(status, state)
    if status.phase in ENDED:
        return status
    if status.phase is Phase.PAUSED:
        return (
            prune_paused_trial(status, spec) if should_prune(trial.spec.number, state) else status
        )
    if trial.spec.repeat_of and spec.fidelity and status.fidelity is None:
        return status.but(fidelity=trial.spec.repeat_fidelity or spec.fidelity.max)
    if state.target_reached and not (status.past_target or trial.spec.repeat_of):
        return cancel_trial(status, TARGET_REACHED)
    if has_expired_in_queue(trial, state):
        return cancel_trial(status, "The budget's time ran out before it began")
    if state.ledger and status.fidelity is None:
        granted = any(grant.trial == trial.spec.number for grant in state.ledger.grants)
        return status if granted else cancel_trial(status, "The fidelity budget is spent")
    if slot and not (find_hold(trial, state) or is_backing_off(trial, state)):
        trial = _inherit_resources(inherit_version(trial, state), state)
        started = start_attempt(trial, state.experiment, now=state.now, slot=slot)
        avoids = state.avoided_nodes if isinstance(slot, Slot) else None
        bare = find_bare_cause(trial.but(status=started), state)
        return started.with_last_attempt(started.attempts[-1].but(avoids=avoids or None, bare=bare))
    return status.but(message=_describe_wait(trial, state))


def _inherit_resources(trial: Trial, state: ExperimentState) -> Trial:
    """Give a new repeat the memory, CPU and time that its original turned out to need."""
    status, number = trial.status, trial.spec.repeat_of
    if status.attempts or status.overrides or not (number and state.snapshot.index.get(number)):
        return trial
    given = state.snapshot.trial(number).status.overrides or Overrides()
    needed = Overrides(memory=given.memory, cpu=given.cpu, timeout=given.timeout)
    return trial if needed == Overrides() else trial.but(status=status.but(overrides=needed))


def _withdraw_result(status: TrialStatus, state: ExperimentState) -> TrialStatus:
    """Withdraw a result. The trial trains to the same grant again, from the start and for free."""
    attempts = (
        a.but(doubt=a.doubt or Doubt.WORKER_STATE) if a.reused else a for a in status.attempts
    )
    kept = (rung for rung in status.rungs if state.spec.pauses and rung.fidelity != status.fidelity)
    return transition(
        discard_checkpoint(set_values(status)),
        Transition.WITHDRAW,
        message="Its script kept state from an earlier trial, so it runs again",
        attempts=tuple(attempts),
        next_attempt=NextAttempt(trigger=Trigger.RECOVERY),
        metrics=None,
        rungs=tuple(kept),
        reached_fidelity=None,
        full_fidelity=None,
        past_target=state.target_reached,
    )


def has_expired_in_queue(trial: Trial, state: ExperimentState) -> bool:
    """Whether the trial was only queued on a worker, and the budget's time has since run out."""
    attempts = trial.status.attempts
    return (
        state.budget.is_out_of_time
        and not trial.spec.repeat_of
        and bool(attempts)
        and all(a.worker and a.trigger is Trigger.NEW and not a.started_at for a in attempts)
        and any(a.worker is WorkerUse.REUSED for a in attempts)
    )


def should_prune(number: int, state: ExperimentState) -> bool:
    if number in REPEAT_NUMBERS:  # No scheduler promotes it.
        return True
    return number not in state.grants and (state.search_is_over or number in state.to_prune)


def find_hold(trial: Trial, state: ExperimentState) -> str | None:
    """Return why a waiting trial may not take a slot, even a free one."""
    waiting = trial.status.waiting_attempt or trial.status.open_attempt
    if state.spec.suspend:
        return "The Experiment is suspended"
    if state.spec_error:
        return "Waiting for the Experiment's spec to be corrected"
    if state.halt and waiting and waiting.trigger in _HELD_BY_A_HALT:
        return "The Experiment is halted"
    return state.install.wait


def is_backing_off(trial: Trial, state: ExperimentState) -> bool:
    waiting = trial.status.next_attempt
    return bool(waiting and waiting.not_before and waiting.not_before > state.now)


def should_rerun(reason: str | None, last: Attempt | TrialSummary, state: ExperimentState) -> bool:
    """Whether a failed trial runs again because the template or objective to blame has changed."""
    if state.spec_error or state.target_reached:
        return False
    if reason == Outcome.NO_METRICS:
        return migration.had_other_objectives(last.objectives_hash, state.objectives_hash)
    return reason in TEMPLATE_FAILURES and last.template_hash != state.template_hash


def _describe_wait(trial: Trial, state: ExperimentState) -> str:
    status = trial.status
    if message := find_hold(trial, state):
        return message
    if status.next_attempt and is_backing_off(trial, state):
        last, until = status.attempts[-1], status.next_attempt.not_before
        return f"Runs again at {until:%FT%TZ}, after {last.outcome}: {last.message}"
    return "Waiting for a free slot"
