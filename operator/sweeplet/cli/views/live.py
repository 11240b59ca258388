"""Following an Experiment until it ends. The exit code tells its outcome."""

import sys
from collections.abc import Callable, Iterator

import typer
from rich.console import RenderableType
from rich.live import Live

from sweeplet.api.experiment import Experiment
from sweeplet.cli.messages import fail
from sweeplet.cli.views.confirmation import render_ties
from sweeplet.cli.views.overview import format_log_lines, render_overview
from sweeplet.cli.views.terminal import make_console, render_command, show
from sweeplet.formatting import format_count
from sweeplet.operations.caller import Caller
from sweeplet.operations.status import describe_failure
from sweeplet.operations.status.watch import WatchState, follow, is_invalid

SOME_FAILED, FAILED, INVALID, DETACHED = 3, 4, 5, 130


def watch(
    caller: Caller, experiment: Experiment, conclude: Callable[[], None] = lambda: None
) -> None:
    session, flags = caller.session, caller.cluster_flags
    name, screen = experiment.metadata.name, make_console()
    updates = session.stream(follow(session.api, experiment))
    try:
        is_live = sys.stdout.isatty() and not screen.is_dumb_terminal
        experiment = (_redraw if is_live else _print_changes)(updates).experiment
    except KeyboardInterrupt:
        again = f"sweeplet status {name} --watch{flags}"
        typer.echo(f"\nDetached, and {name} goes on. To return: {again}", err=True)
        raise typer.Exit(DETACHED) from None
    conclude()
    if problem := describe_failure(experiment):
        sys.stdout.flush()
        invalid = is_invalid(experiment)
        hints = not invalid and experiment.status.failures
        fail(problem + (flags if hints else ""), INVALID if invalid else FAILED)
    show(*render_corrections(caller, experiment), *render_ties(caller, experiment))
    if experiment.status.trials.failed:
        suggest_failures(caller, experiment)
        raise typer.Exit(SOME_FAILED)


def render_corrections(caller: Caller, experiment: Experiment) -> Iterator[RenderableType]:
    """Yield the warnings' commands. In the overview they would be broken into lines."""
    for each in experiment.status.warnings:
        if each.command and not caller.archive:
            yield ""
            yield render_command(each.command + caller.context_flags, label=f"For {each.reason}: ")


def suggest_failures(caller: Caller, experiment: Experiment) -> None:
    flags = caller.archive_flag or caller.cluster_flags
    count = format_count(experiment.status.trials.failed, "trial")
    command = f"sweeplet failures {experiment.metadata.name}{flags}"
    show("", render_command(command, label=f"{count} failed. See why, and what to do: "))


def _redraw(updates: Iterator[WatchState]) -> WatchState:
    with Live(console=make_console(), auto_refresh=False) as live:
        for state in updates:
            live.update(render_overview(state), refresh=True)
            if state.is_over:
                break
    return state


def _print_changes(updates: Iterator[WatchState]) -> WatchState:
    lines: list[str] = []
    for state in updates:
        before, lines = lines, format_log_lines(state)
        for line in (line for line in lines if line not in before):
            print(line, flush=True)
        if state.is_over:
            break
    return state
