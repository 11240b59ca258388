"""`sweeplet logs`."""

from contextlib import closing
from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster_or_archive, interrupt_on_termination
from sweeplet.cli.options import ClaimImage, ClaimUser, ExperimentOption
from sweeplet.operations.caller import Caller
from sweeplet.operations.logs import IncompleteLog, read_logs


@in_cluster_or_archive
def command(
    caller: Caller,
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
) -> None:
    blocks = read_logs(
        caller,
        trial,
        experiment,
        attempt=attempt,
        all_attempts=all_attempts,
        rank=rank,
        follow=follow,
        image=image,
        user=user,
    )
    try:
        with interrupt_on_termination(), closing(blocks):
            for block in blocks:
                print(block, flush=True)
    except IncompleteLog:
        raise typer.Exit(1) from None
