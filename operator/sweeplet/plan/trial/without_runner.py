"""When an attempt runs bare, which is without the runner that its template would allow."""

from collections.abc import Sequence

from sweeplet.api.attempt import BareCause, Rank
from sweeplet.api.trial import Trial, TrialStatus, WarningReason
from sweeplet.plan.attempt.doubts import is_runner_suspect
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.trial.state_machine import Transition, transition
from sweeplet.workload.manifest import find_image

_MAX_IMAGES = 16


def find_bare_cause(trial: Trial, state: ExperimentState) -> BareCause | None:
    """Return why the trial's new attempt must run without the runner, if it must.

    Its image has no Python, or its template has worked only bare, or the runner is a suspect.
    """
    spec, images = state.spec, state.experiment.status.images_without_python
    if spec.needs_runner or not spec.allows_runner:
        return None
    if images and find_image(spec, trial, trial.status.attempts[-1]) in images:
        return BareCause.NO_PYTHON
    is_known = (state.template_hash, WarningReason.RUNNER_NOT_USED) in state.snapshot.index.warnings
    return BareCause.RUNNER_FAILED if is_known or is_runner_suspect(trial.status) else None


def restart_bare(status: TrialStatus) -> TrialStatus:
    """Take the open attempt back to before its Job. Its command never ran, so it is not counted."""
    attempt = status.attempts[-1]
    ranks = attempt.ranks and (Rank(),) * len(attempt.ranks)
    attempt = attempt.but(
        bare=BareCause.NO_PYTHON,
        job_uid=None,
        pod=None,
        node=None,
        ranks=ranks,
        started_at=None,
        start_error_since=None,
    )
    message = "Starting without the runner, which cannot run in its image"
    return transition(status.with_last_attempt(attempt), Transition.RESTART_BARE, message=message)


def list_images_without_python(state: ExperimentState, active: Sequence[Trial]) -> tuple[str, ...]:
    """Return the images found to lack Python, which the status remembers for later trials."""
    found = [
        find_image(state.spec, trial, attempt)
        for trial in active
        if (attempt := trial.status.open_attempt) and attempt.bare is BareCause.NO_PYTHON
        if attempt.template_hash == state.template_hash
    ]
    known = dict.fromkeys([*state.experiment.status.images_without_python, *found])
    return tuple(known)[:_MAX_IMAGES]
