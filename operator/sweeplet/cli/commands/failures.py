"""`sweeplet failures`."""

from typing import Annotated

import typer

from sweeplet.cli.options import (
    ArchiveFile,
    Context,
    Kubeconfig,
    Name,
    Namespace,
    Output,
    format_cluster_flags,
    open_source,
)


def failures(
    name: Name = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every cause and trial, and whole excerpts.")
    ] = False,
    output: Output = "text",
    archive: ArchiveFile = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show the failed trials by cause, and how to retry each group."""
    from sweeplet.cli.views.failures import render_failures
    from sweeplet.cli.views.terminal import print_json, show
    from sweeplet.operations.cluster.lookup import find_experiment, select_trials
    from sweeplet.operations.failures import build_failures_json

    with open_source(archive, kubeconfig, context, namespace) as source:
        experiment = find_experiment(source, name)
        trials = select_trials(source, experiment, None)
    causes = build_failures_json(
        experiment, trials, format_cluster_flags(kubeconfig, context, namespace), archive
    )
    if output == "json":
        print_json(causes)
    elif causes:
        show(*render_failures(causes, everything=everything))
    else:
        typer.echo(f"{experiment.metadata.name} has no failed trials.")
