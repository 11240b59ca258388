"""`sweeplet logs`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from sweeplet.cli.options import (
    ArchiveFile,
    ClaimImage,
    ClaimUser,
    Context,
    ExperimentOption,
    Kubeconfig,
    Namespace,
    fail,
    interrupt_on_termination,
    open_source,
)

if TYPE_CHECKING:
    from sweeplet.api.attempt import Attempt


def logs(
    trial: Annotated[str, typer.Argument(metavar="TRIAL", help="A name, a number, or best.")],
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default the latest.")
    ] = None,
    all_attempts: Annotated[
        bool, typer.Option("--all-attempts", help="Every attempt in turn, each under a heading.")
    ] = False,
    rank: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="Which pod. By default the one that failed, or metrics.rank."
        ),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing until the attempt ends.")
    ] = False,
    image: ClaimImage = None,
    user: ClaimUser = None,
    experiment: ExperimentOption = None,
    archive: ArchiveFile = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Print a trial's output: from its kept log, from its pod, or else its stored excerpt."""
    from sweeplet.operations.cluster.lookup import find_trial
    from sweeplet.operations.errors import SweepletError
    from sweeplet.operations.logs.choice import TrialLogs

    if follow and archive is not None:
        fail("an archive never changes. Use either --follow or --archive", 2)
    if all_attempts and (attempt or follow):
        fail(f"use either --all-attempts or {'--attempt' if attempt else '--follow'}", 2)
    with open_source(archive, kubeconfig, context, namespace) as source, interrupt_on_termination():
        found = find_trial(source, trial, experiment)
        on_record = {each.number: each for each in found.status.attempts}
        with TrialLogs(source, found, note=_note, rank=rank, image=image, user=user) as reader:

            def show(number: int, each: "Attempt | None") -> None:
                shown, pods = reader.choose_rank(number, each)
                if rank is None and pods > 1:
                    _note(f"This is rank {shown}. For another, add --rank with 0 to {pods - 1}.")
                _print(reader.read(number, each, follow=follow))

            if all_attempts and on_record:
                is_whole = True
                for number in reader.list_numbers():
                    each = on_record.get(number)
                    outcome = f": {each.outcome or 'open'}" if each else ""
                    _print([f"==> attempt {number} of {found.metadata.name}{outcome} <=="])
                    try:
                        show(number, each)
                    except SweepletError as error:
                        _note(f"warning: {error}")
                        is_whole &= each is not None and not each.started_at
                if not is_whole:
                    raise typer.Exit(1)
            else:
                show(*reader.choose_attempt(attempt, wait=follow))


def _print(blocks: Iterable[str]) -> None:
    for block in blocks:
        print(block, flush=True)


def _note(text: str) -> None:
    from sweeplet.terminal_text import one_line

    typer.echo(one_line(text, 2000), err=True)
