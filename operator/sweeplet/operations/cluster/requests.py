"""What `retry`, `stop` and `invalidate` share: choosing trials, and asking the operator."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.requests import ANNOTATIONS
from sweeplet.api.trial import REPEAT_NUMBERS, Answer, RequestAction, Trial
from sweeplet.formatting import format_ranges, parse_ranges
from sweeplet.kube.api import TRIAL
from sweeplet.operations.cluster.lookup import (
    FETCHED_ONE_BY_ONE,
    find_experiment,
    parse_object,
    select_trials,
)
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
    experiment, own = find_owner(session, name, may_be_trial=numbers is None)
    numbers = own or numbers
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


def find_owner(
    session: Session, name: str | None, *, may_be_trial: bool
) -> tuple[Experiment, str | None]:
    """Return the named Experiment. Given a Trial's name, return its Experiment and its ending."""
    try:
        return find_experiment(session, name), None
    except Missing as missing:
        match = re.fullmatch("(.+?)-([0-9]+|imported-[0-9a-f]{16})", name or "")
        if not (may_be_trial and match):
            raise
        try:
            return find_experiment(session, match[1]), match[2]
        except Missing:
            raise missing from None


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
    """Do as `ask_operator`, for trials that have numbers."""
    answers = ask_operator(session, trials, action, text, dry_run=dry_run)
    return {trial.spec.number: answers[trial.metadata.name] for trial in trials}


def ask_operator(
    session: Session, trials: Sequence[Trial], action: RequestAction, text: str, *, dry_run: bool
) -> dict[str, Answer]:
    """Annotate each trial, and return the operator's answers by name.

    Every request is made before any is awaited, so none depends on this process staying alive.
    """
    names = [trial.metadata.name for trial in trials]
    if dry_run:
        answer = Answer(number=0, action=action, accepted=False, message="This was a dry run")
        return dict.fromkeys(names, answer)
    session.annotate_all(TRIAL, [trial.metadata for trial in trials], ANNOTATIONS[action], text)
    answers: dict[str, Answer] = {}
    poll = Poll(PATIENCE, backs_off=True)
    for _ in poll:
        known, suspect = len(answers), "Check that the operator is running"
        try:
            for trial in _read_again(
                session, [t for t in trials if t.metadata.name not in answers]
            ):
                if trial.status.last_request and not trial.is_asked:
                    answers[trial.metadata.name] = trial.status.last_request
        except Outage as outage:
            suspect = str(outage)
        if len(answers) == len(names):
            return {name: answers[name] for name in names}
        if len(answers) > known:
            poll.renew(PATIENCE)
    name = next(name for name in names if name not in answers)
    raise TimedOut(f"no answer about {name} in {PATIENCE:g} s, but the request stands. {suspect}")


def _read_again(session: Session, trials: Sequence[Trial]) -> Iterator[Trial]:
    """Yield these Trials as they are now. Many are read in one list."""
    names = [trial.metadata.name for trial in trials]
    if len(names) <= FETCHED_ONE_BY_ONE:
        bodies: Iterable[Json] = (session.get(TRIAL, name) for name in names)
    else:
        listed = session.list(TRIAL, fields=f"spec.experiment={trials[0].spec.experiment}")
        found = {body["metadata"]["name"]: body for body in listed}
        bodies = (found.get(name) or session.get(TRIAL, name) for name in names)
    return (parse_object(Trial, body) for body in bodies)
