"""What `retry` and `stop` share: choosing the trials, and printing the operator's answers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import typer

from sweeplet.cli.options import (
    fail,
    one_line_errors,
)

if TYPE_CHECKING:
    from sweeplet.api.trial import Answer
    from sweeplet.client import Experiment, Trial
    from sweeplet.operations.cluster.session import Session


def choose_trials(
    session: "Session",
    name: str,
    numbers: str | None,
    reason: str | None,
    cause: str | None,
    *,
    by_default: bool = True,
) -> tuple["Experiment", list["Trial"]]:
    from sweeplet.api.spec import MAX_TRIALS
    from sweeplet.formatting import parse_ranges
    from sweeplet.operations.cluster.lookup import find_experiment, select_trials
    from sweeplet.operations.errors import Missing

    try:
        experiment = find_experiment(session, name)
    except Missing as missing:
        owner, _, number = name.rpartition("-")
        if numbers is not None or not (owner and number.isdecimal()):
            raise
        try:
            experiment, numbers = find_experiment(session, owner), number
        except Missing:
            raise missing from None
    name = experiment.metadata.name
    if numbers is reason is cause is None and not by_default:
        fail(
            "say which trials: numbers, --reason or --cause. To pause all, use sweeplet suspend", 2
        )
    with one_line_errors(ValueError):
        wanted = None if numbers is None else parse_ranges(numbers, highest=MAX_TRIALS)
    trials = select_trials(session, experiment, wanted, reason=reason, cause=cause)
    if not trials and (reason or cause):
        groups = experiment.status.failures
        known = ", ".join(f"{group.reason} ({group.cause})" for group in groups) or "none"
        fail(f"no such failure among those trials of {name}. Its failures are: {known}")
    if not trials:
        typer.echo(f"{name} has no failed trials.")
        raise typer.Exit
    return experiment, trials


def format_trials(trials: Sequence["Trial"]) -> str:
    return _format_numbers([trial.spec.number for trial in trials])


def _format_numbers(numbers: Sequence[int]) -> str:
    from sweeplet.formatting import format_ranges

    return f"trial{'s' * (len(numbers) > 1)} {format_ranges(numbers)}"


def print_answers(answers: Mapping[int, "Answer"]) -> None:
    from sweeplet.terminal_text import one_line

    groups = defaultdict(list)
    for number, answer in answers.items():
        groups[answer.accepted, one_line(answer.message, 600)].append(number)
    for (accepted, message), numbers in groups.items():
        who = _format_numbers(numbers)
        head = who.capitalize() if accepted else f"error: {who}"
        typer.echo(f"{head}: {message}", err=not accepted)
    if not all(answer.accepted for answer in answers.values()):
        raise typer.Exit(1)
