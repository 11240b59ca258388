"""`sweeplet status`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster_or_archive
from sweeplet.cli.messages import fail
from sweeplet.cli.options import Name, Output
from sweeplet.cli.views import live
from sweeplet.cli.views.confirmation import render_ties
from sweeplet.cli.views.overview import render_overview
from sweeplet.cli.views.terminal import print_json, render_command, show
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment
from sweeplet.operations.locally import explain_standstill
from sweeplet.operations.status import read_status


@in_cluster_or_archive
def command(
    caller: Caller,
    name: Name = None,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Follow it to its end, and exit as run does.")
    ] = False,
    output: Output = "text",
) -> None:
    if watch and output == "json":
        fail("--watch prints text. Drop it, or use kubectl get swexp --watch -o json", 2)
    if watch and caller.archive is not None:
        fail("an archive never changes. Use either --watch or --archive", 2)
    if output == "json":
        print_json(find_experiment(caller.source, name).to_json())
    elif watch:
        live.watch(caller, find_experiment(caller.source, name), runs_trials=False)
    else:
        state = read_status(caller, name)
        show(render_overview(state), *live.render_corrections(caller, state.experiment))
        show(*render_ties(caller, state.experiment))
        if state.experiment.status.failures:
            live.suggest_failures(caller, state.experiment)
        if standstill := explain_standstill(caller.source, state.experiment):
            show("", render_command(standstill, label=""))
