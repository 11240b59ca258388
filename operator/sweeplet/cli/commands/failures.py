"""`sweeplet failures`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster_or_archive
from sweeplet.cli.messages import say
from sweeplet.cli.options import Name, Output
from sweeplet.cli.views.failures import render_failures
from sweeplet.cli.views.terminal import print_json, show
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment
from sweeplet.operations.failures import list_failures


@in_cluster_or_archive
def command(
    caller: Caller,
    name: Name = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every cause and trial, and whole excerpts.")
    ] = False,
    output: Output = "text",
) -> None:
    experiment = find_experiment(caller.source, name)
    causes = list_failures(caller, experiment)
    if output == "json":
        print_json(causes)
    elif causes:
        show(*render_failures(causes, everything=everything))
    else:
        say(f"{experiment.metadata.name} has no failed trials.")
