"""`sweeplet results`."""

from typing import Annotated, Literal

import typer

from sweeplet.cli.caller import in_cluster_or_archive
from sweeplet.cli.options import Name
from sweeplet.cli.views.results import format_results_table
from sweeplet.cli.views.terminal import print_csv, print_json
from sweeplet.operations.caller import Caller
from sweeplet.operations.results import build_rows, list_columns, read_results


@in_cluster_or_archive
def command(
    caller: Caller,
    name: Name = None,
    output: Annotated[
        Literal["text", "csv", "json"], typer.Option("--output", "-o", help="The output format.")
    ] = "text",
) -> None:
    experiment, trials = read_results(caller, name)
    if output == "csv":
        print_csv(list_columns(experiment, trials), build_rows(experiment, trials))
    elif output == "json":
        print_json(build_rows(experiment, trials))
    elif trials:
        print(*format_results_table(experiment, trials), sep="\n")
    else:
        typer.echo(f"{experiment.metadata.name} has no trials.", err=True)
