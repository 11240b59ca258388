"""The operator's answers to `retry`, `stop` and `invalidate`."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TypeVar

import typer

from sweeplet.api.trial import Answer
from sweeplet.terminal_text import one_line

K = TypeVar("K")


def print_answers(answers: Mapping[K, Answer], describe: Callable[[list[K]], str]) -> None:
    """Print each distinct line once, with its trials. Exit with 1 if any request was refused."""
    lines = defaultdict(list)
    for key, answer in answers.items():
        lines[answer.accepted, one_line(answer.message, 600)].append(key)
    for (accepted, message), keys in lines.items():
        who = describe(keys)
        head = who.capitalize() if accepted else f"error: {who}"
        typer.echo(f"{head}: {message}", err=not accepted)
    if not all(answer.accepted for answer in answers.values()):
        raise typer.Exit(1)
