"""What commands print besides their results: errors, warnings and progress."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NoReturn

import typer
from rich import progress
from rich.console import Console

from sweeplet.cli.options import Command
from sweeplet.masking import mask_secrets
from sweeplet.operations.archive.layout import Progress, ignore_progress
from sweeplet.operations.errors import SeveralErrors, SweepletError, UsageError
from sweeplet.terminal_text import one_line, screen_lines


def say(line: str) -> None:
    """Print a line on stdout. Its spaces are kept, since it may hold a path or a value."""
    typer.echo(mask_secrets(" ".join(screen_lines(line))))


def note(line: str) -> None:
    typer.echo(one_line(line, 2000), err=True)


def warn(line: str) -> None:
    note(f"warning: {line}")


def fail(message: str, code: int = 1) -> NoReturn:
    """End the command with one line on stderr."""
    typer.echo(f"error: {one_line(message, 2000)}", err=True)
    raise typer.Exit(code)


def with_one_line_errors(command: Command) -> Command:
    """Turn what an operation raises into a line on stderr and an exit code."""

    @wraps(command)
    def call(**arguments: Any) -> None:
        try:
            command(**arguments)
        except SeveralErrors as error:
            for problem in error.problems:
                note(f"error: {problem}")
            raise typer.Exit(1) from None
        except SweepletError as error:
            fail(str(error), 2 if isinstance(error, UsageError) else 1)

    return call


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Show one bar on stderr, if that is a terminal. It is gone afterwards."""
    columns = (progress.TextColumn("{task.description}"), progress.BarColumn())
    times = (progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    with progress.Progress(*columns, *times, console=Console(stderr=True), transient=True) as bar:
        line = bar.add_task("", total=None)
        yield lambda task, done, total: bar.update(
            line, description=task, completed=done, total=total or None
        )
