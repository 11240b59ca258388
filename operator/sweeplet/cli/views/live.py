"""Following an Experiment until it ends. The exit code tells its outcome."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import typer
from rich.console import RenderableType
from rich.live import Live

from sweeplet.api.experiment import Experiment
from sweeplet.cli.caller import interrupt_on_termination
from sweeplet.cli.messages import fail, note
from sweeplet.cli.views.confirmation import render_ties
from sweeplet.cli.views.overview import format_log_lines, render_overview
from sweeplet.cli.views.terminal import make_console, render_command, show
from sweeplet.formatting import format_count
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.locally import explain_standstill, running_trials
from sweeplet.operations.status import describe_failure
from sweeplet.operations.status.watch import WatchState, follow, is_invalid

if TYPE_CHECKING:
    from sweeplet.local.site import Site

_SETTLING_SECONDS = 5
SOME_FAILED, FAILED, INVALID, DETACHED = 3, 4, 5, 130


def watch(
    caller: Caller,
    experiment: Experiment,
    conclude: Callable[[], None] = lambda: None,
    *,
    runs_trials: bool = True,
) -> None:
    """Follow a search to its end. With `runs_trials`, a local one runs in this process."""
    session, flags, name = caller.session, caller.cluster_flags, experiment.metadata.name
    try:
        if session.site and runs_trials:
            experiment = _run_here(caller, session.site, experiment)
        else:
            experiment = _show(_until_standstill(session, experiment))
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


def go_on_locally(caller: Caller, experiment: Experiment) -> None:
    """Run a local search that has been given more to do, unless another process is at work here."""
    if (site := caller.session.site) and not site.find_rival():
        watch(caller, experiment)
        raise typer.Exit


def _run_here(caller: Caller, site: "Site", experiment: Experiment) -> Experiment:
    session, name = caller.session, experiment.metadata.name
    try:
        with interrupt_on_termination():
            with running_trials(caller, experiment):
                experiment = _show(session.stream(follow(session.api, experiment)))
            try:
                session.run(site.settle(), timeout=_SETTLING_SECONDS)
            except TimeoutError:
                note("Still cleaning up, or running another search that was changed meanwhile.")
                session.run(site.settle())
    except KeyboardInterrupt:
        if not site.is_operating:
            raise
        with suppress(KeyboardInterrupt, OSError):  # The terminal may be gone.
            typer.echo("\nStopping the trials. To kill them, press Ctrl-C again.", err=True)
            session.run(site.stop())
        note(f"Nothing is lost. To go on, run it again, or: sweeplet resume {name} --local")
        raise typer.Exit(DETACHED) from None
    return experiment


def _until_standstill(session: Session, experiment: Experiment) -> Iterator[WatchState]:
    for state in session.stream(follow(session.api, experiment)):
        yield state
        if explain_standstill(session, state.experiment):
            # It may have finished since that state was read.
            current = find_experiment(session, experiment.metadata.name)
            if standstill := explain_standstill(session, current):
                raise SweepletError(standstill)


def _show(updates: Iterator[WatchState]) -> Experiment:
    is_live = sys.stdout.isatty() and not make_console().is_dumb_terminal
    return (_redraw if is_live else _print_changes)(updates).experiment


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
