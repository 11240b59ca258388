"""Retries, stops and invalidations that users ask for with an annotation.

The annotation becomes a numbered request in the Trial's spec, in one write, and the status answers
that number in another. So a request acts exactly once, whenever the operator dies.
"""

from datetime import timedelta

from sweeplet.api.attempt import NextAttempt, StopCause, Trigger
from sweeplet.api.names import INVALIDATE_ANNOTATION, STOP_ANNOTATION
from sweeplet.api.requests import ANNOTATIONS, FORMS, NO, YES, BadRequest, parse_overrides
from sweeplet.api.trial import (
    MAX_REQUEST_LENGTH,
    WITH_RESULT,
    Answer,
    Overrides,
    Phase,
    RepeatPurpose,
    Request,
    RequestAction,
    Trial,
    TrialStatus,
    Withdrawal,
)
from sweeplet.plan.actions import StoreRequest
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.trial.start_attempt import discard_checkpoint, forget_training
from sweeplet.plan.trial.state_machine import Transition, transition
from sweeplet.plan.trial.stop_attempt import STOPPED_ON_REQUEST, cancel_trial, stop_attempt
from sweeplet.results.versions import Provenance, Versions
from sweeplet.search import derive_seed
from sweeplet.terminal_text import one_line

_MAX_VARIABLES = 32
_JUST_NOW = timedelta(minutes=2)


def find_annotation(trial: Trial) -> StoreRequest | None:
    """Return the action that turns an annotation into a request, if there is one."""
    if trial.unanswered_request:
        return None
    annotations = trial.metadata.annotations or {}
    for action, annotation in ANNOTATIONS.items():
        if annotation in annotations:
            number = max(
                (r.number for r in (trial.spec.request, trial.status.last_request) if r), default=0
            )
            value = annotations[annotation][: MAX_REQUEST_LENGTH + 1]
            return StoreRequest(
                trial, annotation, Request(number=number + 1, action=action, value=value)
            )
    return None


def answer_request(trial: Trial, request: Request, state: ExperimentState) -> TrialStatus | None:
    """Return the trial's next status, or None while the request waits for an attempt to stop.

    A corrected spec reruns failed trials by itself, and a retry that was sent with the correction
    may come second. If it changes anything, that rerun is stopped, and the retry takes its place.
    """
    try:
        if request.action is RequestAction.STOP:
            status, message = _stop(trial.status, request)
            if trial.spec.repeat_for is RepeatPurpose.VERSION_CHECK and not status.attempts:
                # That accepts this version, and no later one.
                status = status.but(version=state.versions.current_id)
        elif request.action is RequestAction.INVALIDATE:
            status, message = _invalidate(trial, request, state)
        elif not (changes := _parse_changes(request)) and _was_just_rerun(trial.status, state):
            status, message = trial.status, "Retrying"
        elif (attempt := trial.status.open_attempt) and (
            attempt.stop_cause is StopCause.TEMPLATE_CHANGED
        ):
            return None
        elif attempt and _was_just_rerun(trial.status, state):
            return stop_attempt(trial.status, StopCause.TEMPLATE_CHANGED, "A retry has changed it")
        else:
            status, message = _retry(trial, request, changes, state)
        accepted = True
    except BadRequest as error:
        status, message, accepted = trial.status, f"{request.action} refused: {error}", False
    answer = Answer(
        number=request.number,
        action=request.action,
        accepted=accepted,
        message=one_line(message, 512),
    )
    return status.but(last_request=answer)


def _parse_changes(request: Request) -> dict[str, str]:
    try:
        return parse_overrides(request.value)
    except BadRequest as error:
        raise BadRequest(f"{error}. Write {FORMS}") from None


def _was_just_rerun(status: TrialStatus, state: ExperimentState) -> bool:
    """Whether a corrected spec has opened an attempt that is still young, or has not started."""
    if not status.attempts or (last := status.attempts[-1]).trigger is not Trigger.TEMPLATE_CHANGE:
        return False
    is_young = last.started_at is None or state.now - last.started_at < _JUST_NOW
    return is_young and not last.stop_cause and (not last.outcome or status.phase in WITH_RESULT)


def _retry(
    trial: Trial, request: Request, changes: dict[str, str], state: ExperimentState
) -> tuple[TrialStatus, str]:
    status = trial.status
    if status.phase in WITH_RESULT:
        raise BadRequest("the trial has a result. To run it again, add it to search.enqueue")
    if status.open_attempt:
        raise BadRequest(f"the trial has not ended. Stop it first with {STOP_ANNOTATION}=true")

    before = status.overrides or Overrides()
    overrides = _merge_overrides(
        before, changes, new_seed=derive_seed(trial.spec.seed, request.number)
    )
    last_seed = status.attempts[-1].seed if status.attempts else trial.spec.seed
    if status.withdrawn:  # What it gives now is a new result.
        status = forget_training(status).but(withdrawn=None)
    elif "checkpoint" in changes or overrides.seed not in (None, last_seed):
        status = discard_checkpoint(status)
    status = transition(
        status,
        Transition.RETRY_ON_REQUEST,
        message="Waiting for a free slot",
        failure=None,
        overrides=None if overrides == Overrides() else overrides,
        next_attempt=NextAttempt(trigger=Trigger.REQUEST, request=request.number),
        counters=status.counters.but(retries=0, disruptions_in_a_row=0, unread_results=0),
        past_target=state.target_reached,
    )
    listed = ", ".join(f"{key}={value}" for key, value in changes.items())
    return status, f"Retrying with {listed}" if changes else "Retrying"


def _merge_overrides(overrides: Overrides, changes: dict[str, str], *, new_seed: int) -> Overrides:
    env = dict(overrides.env or {})
    env |= {key[4:]: value for key, value in changes.items() if key.startswith("env.")}
    if len(env) > _MAX_VARIABLES:
        raise BadRequest(f"a trial takes at most {_MAX_VARIABLES} variables. Use the template")
    if seed := changes.get("seed"):
        overrides = overrides.but(seed=int(seed) if seed.isdigit() else new_seed)
    plain = {key: changes[key] for key in ("memory", "cpu", "timeout", "image") if key in changes}
    # Forgetting the avoided nodes is the way out for a trial that has come to avoid them all.
    return overrides.but(env=env or None, avoid_nodes=(), **plain)


def _stop(status: TrialStatus, request: Request) -> tuple[TrialStatus, str]:
    if request.value.strip().lower() not in YES:
        raise BadRequest(f"its value is {request.value[:40]!r}. Write {STOP_ANNOTATION}=true")
    if status.phase in (Phase.SUCCEEDED, Phase.PRUNED, Phase.CANCELLED):
        raise BadRequest(f"the trial has already ended as {status.phase}")
    if status.open_attempt:
        return stop_attempt(status, StopCause.REQUESTED, STOPPED_ON_REQUEST), "Stopping"
    if status.failure:
        message = f"Dismissed after {status.failure.reason}: {status.failure.message}"
        return cancel_trial(status, message), "Dismissed"
    return cancel_trial(status, STOPPED_ON_REQUEST), "Cancelled"


def _invalidate(trial: Trial, request: Request, state: ExperimentState) -> tuple[TrialStatus, str]:
    """Withdraw the trial's result, or take a withdrawal back. No recorded value changes."""
    status, value = trial.status, request.value.strip().lower()
    if value in NO:
        versions = Versions(state.experiment.status.versions)
        if versions.outdates(Provenance.of(trial)) and (
            status.withdrawn or status.phase in WITH_RESULT
        ):
            status = status.but(reinstated_under=versions.listed[-1].id)
        elif not status.withdrawn:
            return status, "It was not withdrawn"
        return status.but(withdrawn=None), "It counts again"
    if value not in YES:
        raise BadRequest(
            f"its value is {request.value[:40]!r}. Write {INVALIDATE_ANNOTATION}=true, or =false"
        )
    if not (status.attempts or trial.is_imported):
        raise BadRequest(f"the trial has not run. To cancel it, use {STOP_ANNOTATION}=true")
    return status.but(withdrawn=Withdrawal.INVALIDATED), "Invalidated"
