"""`sweeplet cp`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster_or_archive, interrupt_on_termination
from sweeplet.cli.options import ClaimImage, ClaimUser, ExperimentOption, option
from sweeplet.operations.caller import Caller
from sweeplet.operations.cp import copy_files


@in_cluster_or_archive
def command(
    caller: Caller,
    trial: Annotated[
        str,
        typer.Argument(
            metavar="TRIAL", help="A name, a number, best, or all. Or a folder of --claim or --url."
        ),
    ],
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="With all, each trial gets a folder in it.")
    ],
    claim: Annotated[str | None, option("NAME", "Read this claim, with no Experiment.")] = None,
    url: Annotated[
        str | None, option("URL", "Read this object store, with no cluster.", "--url")
    ] = None,
    image: ClaimImage = None,
    user: ClaimUser = None,
    experiment: ExperimentOption = None,
) -> None:
    with interrupt_on_termination():
        copy_files(caller, trial, experiment, folder, claim=claim, url=url, image=image, user=user)
