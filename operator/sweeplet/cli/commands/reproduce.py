"""`sweeplet reproduce`."""

from functools import partial
from typing import Annotated

import typer

from sweeplet.api.names import LOCAL_FOLDER
from sweeplet.cli.caller import in_cluster_or_archive, interrupt_on_termination
from sweeplet.cli.options import ExperimentOption, option
from sweeplet.operations.caller import Caller
from sweeplet.operations.reproduce import reproduce

_LOCAL = typer.Option("--local", help="Run it on this machine, where a debugger works.")


@partial(in_cluster_or_archive, local=_LOCAL)
def command(
    caller: Caller,
    trial: Annotated[str, typer.Argument(metavar="TRIAL", help="A name, a number, or best.")],
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="By default the last that started.")
    ] = None,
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
    prints its output, and exits with its exit code. With --local, the trial is one of this folder's
    own searches if it has any, unless -n, --context or --kubeconfig names a cluster.
    """
    if (local := caller.local_folder) and caller.cluster:
        remote = caller.cluster._replace(local=None)
        caller.cluster = (
            caller.cluster if (local / LOCAL_FOLDER).is_dir() and not any(remote) else remote
        )
    with interrupt_on_termination():
        raise typer.Exit(
            reproduce(
                caller,
                trial,
                experiment,
                attempt=attempt,
                local=bool(local),
                code=code,
                dry_run=dry_run,
                shares_terminal=True,
            )
        )
