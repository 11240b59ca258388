"""What the stored verdicts on versions mean for one trial: a mark, a fresh start, or its end."""

from sweeplet.api.attempt import StopCause, Trigger
from sweeplet.api.trial import ENDED, INACTIVE, Phase, RepeatPurpose, Trial, TrialStatus
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.trial.start_attempt import forget_training
from sweeplet.plan.trial.stop_attempt import cancel_trial, stop_attempt
from sweeplet.results.versions import Provenance, Versions, ran_another_image

_MAX_RESTARTS = 3
"""For a trial whose nodes hold an outdated image. After them it runs, and ends as outdated."""


def follow_version(trial: Trial, state: ExperimentState) -> TrialStatus | None:
    """Return the trial's next status, or None if its version asks nothing of it."""
    status, versions = trial.status, Versions(state.experiment.status.versions)
    if not versions.listed or (status.open_attempt and status.open_attempt.stop_cause):
        return None
    if [each.id for each in versions.listed] != [each.id for each in state.versions.versions]:
        return None  # Its image may be one that has yet to be stored.
    is_check = trial.spec.repeat_for is RepeatPurpose.VERSION_CHECK
    if is_check and _is_superseded(status, state):
        return _cancel(status, "This version check is no longer needed")
    if not (provenance := Provenance.of(inherit_version(trial, state))):
        return None
    if status.phase not in INACTIVE and versions.outdates(provenance) and not is_check:
        misses = sum(map(ran_another_image, status.attempts)) if provenance.missed else 0
        if trial.spec.parent and (not misses or versions.is_outdated(provenance.first)):
            status = inherit_version(trial, state).status
            return _cancel(status, "It began from the checkpoint of an outdated version")
        if status.open_attempt and misses > _MAX_RESTARTS:
            return None
        if status.open_attempt:
            message = "Its version is outdated, so it starts afresh"
            return stop_attempt(status, StopCause.TEMPLATE_CHANGED, message)
        if status.rungs:
            return forget_training(status)
    if status.phase in INACTIVE and (mark := versions.choose_mark(provenance)) != status.withdrawn:
        return status.but(withdrawn=mark)
    return None


def inherit_version(trial: Trial, state: ExperimentState) -> Trial:
    """Give a PBT member that has yet to start its parent's version, on which it rests."""
    status, parent = trial.status, trial.spec.parent
    if not parent or status.attempts or status.version or status.phase in ENDED:
        return trial
    summary, listed = state.snapshot.index.get(parent.number), state.experiment.status.versions
    if trial.spec.repeat_for is RepeatPurpose.VERSION_CHECK or not (listed and summary):
        return trial
    behind = Versions(listed).list_behind(summary.provenance)
    return trial.but(status=status.but(version=behind[0].id)) if behind else trial


def _is_superseded(status: TrialStatus, state: ExperimentState) -> bool:
    """Whether a check that has no result is of a former version, or has nothing left to decide."""
    if status.phase in INACTIVE and status.phase is not Phase.FAILED:
        return False
    if status.next_attempt and status.next_attempt.trigger is Trigger.REQUEST:
        return False
    last = status.attempts[-1] if status.attempts else None
    listed = state.experiment.status.versions
    if last and not Versions(listed).is_same(last.version, listed[-1].id):
        return True
    return not (state.versions.is_in_doubt or (last and last.trigger is Trigger.REQUEST))


def _cancel(status: TrialStatus, message: str) -> TrialStatus:
    if status.open_attempt:
        return stop_attempt(status, StopCause.REQUESTED, message)
    return cancel_trial(status, message)
