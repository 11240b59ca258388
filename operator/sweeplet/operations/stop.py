"""`stop`: cancel trials, or dismiss failed ones."""

from sweeplet.api.trial import RequestAction
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.requests import (
    Answers,
    TrialChoice,
    choose_trials,
    format_trials,
    send_requests,
)


def stop(caller: Caller, choice: TrialChoice, *, dry_run: bool) -> Answers:
    _, trials = choose_trials(caller.session, choice, all_failed_by_default=False)
    if dry_run:
        caller.say(f"Would stop {format_trials(trial.spec.number for trial in trials)}")
    return send_requests(caller.session, trials, RequestAction.STOP, dry_run=dry_run)
