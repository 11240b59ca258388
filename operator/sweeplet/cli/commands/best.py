"""`sweeplet best`."""

import shlex
from typing import Annotated, Literal

import typer

from sweeplet.cli.caller import in_cluster_or_archive
from sweeplet.cli.options import Name
from sweeplet.cli.views.confirmation import render_contenders, render_ties
from sweeplet.cli.views.lineage import describe_lineage, render_lineage
from sweeplet.cli.views.results import render_best
from sweeplet.cli.views.terminal import print_json, show
from sweeplet.manifests import to_yaml
from sweeplet.operations.best import find_best, find_lineage, warn_of_partial_answer
from sweeplet.operations.caller import Caller
from sweeplet.operations.confirm import list_tied, read_ties
from sweeplet.workload.arguments import list_arguments


@in_cluster_or_archive
def command(
    caller: Caller,
    name: Name = None,
    output: Annotated[
        Literal["text", "json", "args", "yaml"],
        typer.Option("--output", "-o", help="The format. args and yaml hold only the parameters."),
    ] = "text",
) -> None:
    experiment, found = find_best(caller, name)
    if output in ("args", "yaml"):
        warn_of_partial_answer(caller, experiment)
        if output == "yaml":
            print(to_yaml([found.parameters]), end="")
        else:
            print(shlex.join(list_arguments(experiment.spec, found.parameters)))
        return
    lineage = find_lineage(caller, experiment)
    if output == "json":
        front = [member.to_json() for member in experiment.status.pareto_front]
        confirmation = experiment.status.confirmation
        extras = {
            "paretoFront": front,
            "lineage": describe_lineage(experiment, lineage),
            "tiedWith": list_tied(experiment, read_ties(caller, experiment)),
            "contenders": confirmation and [each.to_json() for each in confirmation.contenders],
        }
        print_json(found.to_json() | {key: value for key, value in extras.items() if value})
    else:
        show(*render_best(experiment, found), *render_lineage(experiment, lineage))
        show(*render_contenders(caller, experiment), *render_ties(caller, experiment))
