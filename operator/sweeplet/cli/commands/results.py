"""`sweeplet results`."""

from typing import Annotated, Literal

import typer

from sweeplet.cli.options import ArchiveFile, Context, Kubeconfig, Name, Namespace, open_source


def results(
    name: Name = None,
    output: Annotated[
        Literal["text", "csv", "json"], typer.Option("--output", "-o", help="The output format.")
    ] = "text",
    archive: ArchiveFile = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """List every trial: best first as text, by number as CSV or JSON."""
    from sweeplet.cli.views.results import format_results_table
    from sweeplet.cli.views.terminal import print_csv, print_json
    from sweeplet.operations.cluster.lookup import find_experiment, list_all_trials
    from sweeplet.operations.results import build_rows, list_columns

    with open_source(archive, kubeconfig, context, namespace) as source:
        experiment = find_experiment(source, name)
        trials = list_all_trials(source, experiment)
    if output == "csv":
        print_csv(list_columns(experiment, trials), build_rows(experiment, trials))
    elif output == "json":
        print_json(build_rows(experiment, trials))
    elif trials:
        print(*format_results_table(experiment, trials), sep="\n")
    else:
        typer.echo(f"{experiment.metadata.name} has no trials.", err=True)
