"""`sweeplet confirm`."""

from typing import Annotated

import typer

from sweeplet.api.search import MAX_CONTENDERS, MAX_FRESH_SEEDS
from sweeplet.cli.caller import in_cluster
from sweeplet.cli.messages import say
from sweeplet.cli.options import RequiredName
from sweeplet.cli.views.confirmation import render_contenders
from sweeplet.cli.views.live import watch
from sweeplet.cli.views.terminal import show
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment
from sweeplet.operations.confirm import confirm


@in_cluster
def command(
    caller: Caller,
    name: RequiredName,
    top: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_CONTENDERS, metavar="N", help="How many points. At first 3."),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(min=2, max=MAX_FRESH_SEEDS, metavar="N", help="Seeds for each. At first 4."),
    ] = None,
) -> None:
    """It sets search.confirm. Ctrl-C and the exit codes are as for run."""
    experiment = confirm(caller, name, top=top, seeds=seeds)
    say(f"experiment.sweeplet.dev/{name} configured")

    def conclude() -> None:
        show(*render_contenders(caller, find_experiment(caller.session, name)))

    watch(caller, experiment, conclude)
