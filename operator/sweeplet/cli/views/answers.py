"""The operator's answers to `retry` and `stop`."""

from collections import defaultdict

import typer

from sweeplet.operations.cluster.requests import Answers, format_trials
from sweeplet.terminal_text import one_line


def print_answers(answers: Answers) -> None:
    """Print each distinct line once, with its trials. Exit with 1 if any request was refused."""
    lines = defaultdict(list)
    for number, answer in answers.items():
        lines[answer.accepted, one_line(answer.message, 600)].append(number)
    for (accepted, message), numbers in lines.items():
        who = format_trials(numbers)
        head = who.capitalize() if accepted else f"error: {who}"
        typer.echo(f"{head}: {message}", err=not accepted)
    if not all(answer.accepted for answer in answers.values()):
        raise typer.Exit(1)
