"""What the commands share: kubectl's options, and the one way to end with an error.

A command that names its parameters `namespace`, `context` and `kubeconfig` also gets the values
that were given before its own name.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

import typer

from sweeplet.formatting import format_cluster_flags as format_cluster_flags

if TYPE_CHECKING:
    from sweeplet.operations.archive.layout import Progress
    from sweeplet.operations.archive.reader import Archive
    from sweeplet.operations.cluster.session import Session


def complete_experiment_name(invocation: typer.Context, incomplete: str) -> list[str]:
    """For shell completion, which must be quick and never complain."""
    from sweeplet.client import SweepletError
    from sweeplet.kube.api import EXPERIMENT
    from sweeplet.operations.cluster.session import Session

    own, outer = invocation.params, invocation.find_root().params
    given = (own.get(key) or outer.get(key) for key in ("kubeconfig", "context", "namespace"))
    try:
        bodies = list(Session(*given).list(EXPERIMENT, timeout=3))
    except (SweepletError, TimeoutError):
        return []
    return [name for body in bodies if (name := body["metadata"]["name"]).startswith(incomplete)]


def name_argument(text: str) -> Any:
    return typer.Argument(metavar="NAME", help=text, autocompletion=complete_experiment_name)


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", metavar="NAME", help="By default the context's."),
]
CodeDir = Annotated[
    str | None, option("DIR", "Send this folder to be the trials' working directory.", "--code")
]
Context = Annotated[
    str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig context to use.")
]
Kubeconfig = Annotated[
    str | None,
    typer.Option("--kubeconfig", metavar="FILE", help="By default $KUBECONFIG or ~/.kube/config."),
]
ArchiveFile = Annotated[
    str | None, option("FILE", "Read what export wrote, with no cluster.", "--archive")
]
Name = Annotated[str | None, name_argument("The Experiment. By default the newest search.")]
RequiredName = Annotated[str, name_argument("The Experiment.")]
Output = Annotated[
    Literal["text", "json"], typer.Option("--output", "-o", help="The output format.")
]
ExperimentOption = Annotated[
    str | None,
    typer.Option(
        "--experiment", "-e", metavar="NAME", help="Whose trial. By default the newest search's."
    ),
]
Target = Annotated[str, name_argument("The Experiment, or one Trial.")]
Numbers = Annotated[str | None, typer.Argument(metavar="TRIALS", help="As in 1,2,15-20.")]
Reason = Annotated[str | None, option("NAME", "Only failures such as OutOfMemory.")]
Cause = Annotated[str | None, option("ID", "Only one group of sweeplet failures.")]
ClaimImage = Annotated[
    str | None, option("NAME", "For a claim: one with sh, sleep and tar. By default the trial's.")
]
ClaimUser = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="UID", help="For a claim: act as this user. By default the trial's."
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be asked, and stop.")]


def fail(message: object, code: int = 1) -> NoReturn:
    """End the command with one line on stderr."""
    from sweeplet.terminal_text import one_line

    typer.echo(f"error: {one_line(str(message), 2000)}", err=True)
    raise typer.Exit(code)


def warn(message: str) -> None:
    from sweeplet.terminal_text import one_line

    typer.echo(f"warning: {one_line(message, 2000)}", err=True)


@contextmanager
def one_line_errors(*others: type[Exception]) -> Iterator[None]:
    """Turn the client's errors, and any of these others, into `fail`."""
    from sweeplet.client import SweepletError

    expected: tuple[type[Exception], ...] = (SweepletError, *others)
    try:
        yield
    except expected as error:
        fail(error)


@contextmanager
def open_session(
    kubeconfig: str | None, context: str | None, namespace: str | None
) -> Iterator["Session"]:
    """A session, under `one_line_errors`."""
    from sweeplet.operations.cluster.session import Session

    with one_line_errors():
        session = Session(kubeconfig, context, namespace)
        try:
            yield session
        finally:
            session.close()


@contextmanager
def open_source(
    archive: str | None, kubeconfig: str | None, context: str | None, namespace: str | None
) -> Iterator["Session | Archive"]:
    """The archive if one is named, or else a session, under `one_line_errors`."""
    from sweeplet.operations.archive.reader import Archive

    if archive is None:
        with open_session(kubeconfig, context, namespace) as session:
            yield session
        return
    with one_line_errors():
        with show_progress() as progress:
            opened = Archive(archive, progress)
        with closing(opened):
            yield opened


@contextmanager
def interrupt_on_termination() -> Iterator[None]:
    """Being terminated or hung up on must remove the pod, as Ctrl-C does."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

    def interrupt(*_: object) -> NoReturn:
        # `timeout` and a closing terminal signal twice, and the second would stop the removal.
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def show_progress() -> Iterator["Progress"]:
    """One bar on stderr, if that is a terminal. It is gone afterwards."""
    from rich import progress
    from rich.console import Console

    columns = (progress.TextColumn("{task.description}"), progress.BarColumn())
    times = (progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    with progress.Progress(*columns, *times, console=Console(stderr=True), transient=True) as bar:
        line = bar.add_task("", total=None)
        yield lambda task, done, total: bar.update(
            line, description=task, completed=done, total=total or None
        )
