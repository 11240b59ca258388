"""`sweeplet status`."""

import shlex
from typing import Annotated

import typer

from sweeplet.cli.options import (
    ArchiveFile,
    Context,
    Kubeconfig,
    Name,
    Namespace,
    Output,
    fail,
    format_cluster_flags,
    open_source,
)


def status(
    name: Name = None,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Follow it to its end, and exit as run does.")
    ] = False,
    output: Output = "text",
    archive: ArchiveFile = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show progress, the best result, and what runs or has failed."""
    from sweeplet.cli.views import live
    from sweeplet.cli.views.overview import render_overview
    from sweeplet.cli.views.terminal import print_json, show
    from sweeplet.operations.cluster.lookup import find_experiment
    from sweeplet.operations.cluster.session import Session
    from sweeplet.operations.status.watch import read_state

    if watch and output == "json":
        fail("--watch prints text. Drop it, or use kubectl get swexp --watch -o json", 2)
    if watch and archive is not None:
        fail("an archive never changes. Use either --watch or --archive", 2)
    flags = format_cluster_flags(kubeconfig, context, namespace)
    if archive is not None:
        flags = f" --archive {shlex.quote(archive)}"
    with open_source(archive, kubeconfig, context, namespace) as source:
        experiment = find_experiment(source, name)
        if output == "json":
            print_json(experiment.to_json())
        elif watch and isinstance(source, Session):
            live.watch(source, experiment, flags)
        else:
            state = read_state(source, experiment)
            if state.outage:
                fail(state.outage)
            show(render_overview(state))
            if state.experiment.status.failures:
                live.suggest_failures(state.experiment, flags)
