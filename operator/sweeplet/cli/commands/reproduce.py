"""`sweeplet reproduce`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster_or_archive, interrupt_on_termination
from sweeplet.cli.options import ExperimentOption, option
from sweeplet.operations.caller import Caller
from sweeplet.operations.reproduce import reproduce


@in_cluster_or_archive
def command(
    caller: Caller,
    trial: Annotated[str, typer.Argument(metavar="TRIAL", help="A name, a number, or best.")],
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default the last that started.")
    ] = None,
    local: Annotated[
        bool, typer.Option("--local", help="Run it on this machine, where a debugger works.")
    ] = False,
    code: Annotated[
        str | None,
        option("DIR", "With --local, run in this folder and not in the attempt's own code."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the command that --local would run.")
    ] = False,
    experiment: ExperimentOption = None,
) -> None:
    """It gets the template, image, code, parameters, seed, fidelity and overrides that it had. This
    prints its output, and exits with its exit code.
    """
    with interrupt_on_termination():
        raise typer.Exit(
            reproduce(
                caller,
                trial,
                experiment,
                attempt=attempt,
                local=local,
                code=code,
                dry_run=dry_run,
                shares_terminal=True,
            )
        )
