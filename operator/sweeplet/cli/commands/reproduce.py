"""`sweeplet reproduce`."""

import signal
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from sweeplet.cli.options import (
    Context,
    ExperimentOption,
    Kubeconfig,
    Namespace,
    fail,
    interrupt_on_termination,
    open_session,
    open_source,
    option,
)


def reproduce(
    trial: Annotated[str, typer.Argument(metavar="TRIAL", help="A name, a number, or best.")],
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default the last that started.")
    ] = None,
    local: Annotated[
        bool, typer.Option("--local", help="Run it on this machine, where a debugger works.")
    ] = False,
    code: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            resolve_path=True,
            metavar="DIR",
            help="With --local, run in this folder and not in the attempt's own code.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the command that --local would run.")
    ] = False,
    experiment: ExperimentOption = None,
    archive: Annotated[str | None, option("FILE", "Take the trial from what export wrote.")] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Run an attempt again as it was, without touching the search.

    It gets the template, image, code, parameters, seed, fidelity and overrides that it had. This
    prints its output, and exits with its exit code.
    """
    from sweeplet.operations.cluster.lookup import find_trial
    from sweeplet.operations.cluster.session import Session
    from sweeplet.operations.reproduce.in_cluster import run_in_cluster
    from sweeplet.operations.reproduce.local import open_command, prepare_command
    from sweeplet.operations.reproduce.objects import build_objects
    from sweeplet.operations.reproduce.original import find_original

    if code and not (local or dry_run):
        fail("--code needs --local. To try a fix in the cluster, use sweeplet retry --code", 2)
    with interrupt_on_termination(), ExitStack() as stack:
        source = stack.enter_context(open_source(archive, kubeconfig, context, namespace))
        original = find_original(source, find_trial(source, trial, experiment), attempt)
        ran = original.attempt
        ending = f"ended as {ran.outcome}" if ran.outcome else "is still open"
        _note(f"Attempt {ran.number} of {original.trial.metadata.name} {ending}.")
        _warn(original.differences)
        if dry_run:
            # The printed command needs its files, and must show none of the user's secrets.
            scratch = Path(tempfile.mkdtemp(prefix="sweeplet-"))
            stack.callback(_remove_if_empty, scratch)
            command = prepare_command(source, original, scratch, code=code, exported={})
            _warn(command.differences)
            typer.echo(command.format_for_shell())
        elif local:
            command = stack.enter_context(open_command(source, original, code))
            _warn(command.differences)
            # It shares the terminal, so Ctrl-C is for it to answer, as a debugger does.
            stack.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
            signal.signal(signal.SIGINT, lambda *_: None)
            raise typer.Exit(command.run())
        else:
            if isinstance(source, Session):
                session = source
            else:
                session = stack.enter_context(open_session(kubeconfig, context, namespace))
            objects = build_objects(source, original, session.namespace)
            _warn(objects.differences)
            raise typer.Exit(run_in_cluster(session, original, objects, show=_print, note=_note))


def _remove_if_empty(folder: Path) -> None:
    if not any(folder.iterdir()):
        folder.rmdir()


def _print(block: str) -> None:
    print(block, flush=True)


def _warn(differences: Iterable[str]) -> None:
    for difference in differences:
        _note(f"warning: {difference}")


def _note(text: str) -> None:
    from sweeplet.terminal_text import one_line

    typer.echo(one_line(text, 2000), err=True)
