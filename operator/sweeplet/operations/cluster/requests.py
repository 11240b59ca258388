"""What `retry` and `stop` share: choosing trials, and asking the operator about each."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sweeplet.api.experiment import Experiment
from sweeplet.api.requests import ANNOTATIONS
from sweeplet.api.trial import REPEAT_NUMBERS, Answer, RequestAction, Trial
from sweeplet.formatting import format_ranges, parse_ranges
from sweeplet.kube.api import TRIAL
from sweeplet.operations.cluster.lookup import find_experiment, parse_object, select_trials
from sweeplet.operations.cluster.polling import Poll
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import Missing, Outage, SweepletError, TimedOut, UsageError

PATIENCE = 60.0

Answers = dict[int, Answer]
"""The operator's answers, by trial number."""


class TrialChoice(NamedTuple):
    """The numbered trials or else the failed ones, narrowed down by reason and cause."""

    name: str | None
    """The Experiment's. With no numbers, it may be one Trial's."""
    numbers: Iterable[int] | str | None
    """As text, they are written as in `1,2,15-20`."""
    reason: str | None
    cause: str | None


class NoSuchFailure(SweepletError):
    """No trial failed with the given reason or cause."""


def choose_trials(
    session: Session, choice: TrialChoice, *, all_failed_by_default: bool
) -> tuple[Experiment, list[Trial]]:
    name, numbers, reason, cause = choice
    try:
        experiment = find_experiment(session, name)
    except Missing as missing:
        owner, _, number = (name or "").rpartition("-")
        if numbers is not None or not (owner and number.isdecimal()):
            raise
        try:
            experiment, numbers = find_experiment(session, owner), [int(number)]
        except Missing:
            raise missing from None
    if numbers is reason is cause is None and not all_failed_by_default:
        raise UsageError(
            "say which trials: numbers, --reason or --cause. To pause all, use sweeplet suspend"
        )
    if isinstance(numbers, str):
        try:
            numbers = parse_ranges(numbers, highest=REPEAT_NUMBERS[-1])
        except ValueError as error:
            raise SweepletError(str(error)) from None
    trials = select_trials(session, experiment, numbers, reason=reason, cause=cause)
    if not trials and (reason is not None or cause is not None):
        known = ", ".join(f"{each.reason} ({each.cause})" for each in experiment.status.failures)
        raise NoSuchFailure(
            f"no such failure among those trials of {experiment.metadata.name}. "
            f"Its failures are: {known or 'none'}"
        )
    return experiment, trials


def format_trials(numbers: Iterable[int]) -> str:
    """Return `trial 3` or `trials 1-4,7`."""
    listed = list(numbers)
    return f"trial{'s' * (len(listed) > 1)} {format_ranges(listed)}"


def send_requests(
    session: Session,
    trials: Sequence[Trial],
    action: RequestAction,
    text: str = "true",
    *,
    dry_run: bool,
) -> Answers:
    """Annotate each trial, and wait for the operator's answers.

    Every request is made before any is awaited, so none depends on this process staying alive.
    """
    if dry_run:
        answer = Answer(number=0, action=action, accepted=False, message="This was a dry run")
        return {trial.spec.number: answer for trial in trials}
    for trial in trials:
        session.annotate(TRIAL, trial.metadata, ANNOTATIONS[action], text)
    return {trial.spec.number: _await_answer(session, trial.metadata.name) for trial in trials}


def _await_answer(session: Session, name: str) -> Answer:
    for _ in Poll(PATIENCE):
        try:
            trial = parse_object(Trial, session.get(TRIAL, name))
            if trial.status.last_request and not trial.is_asked:
                return trial.status.last_request
            suspect = "Check that the operator is running"
        except Outage as outage:
            suspect = str(outage)
    raise TimedOut(f"no answer about {name} in {PATIENCE:g} s, but the request stands. {suspect}")
