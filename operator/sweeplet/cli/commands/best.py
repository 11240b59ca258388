"""`sweeplet best`."""

from sweeplet.cli.caller import in_cluster_or_archive
from sweeplet.cli.options import Name, Output
from sweeplet.cli.views.lineage import describe_lineage, render_lineage
from sweeplet.cli.views.results import render_best
from sweeplet.cli.views.terminal import print_json, show
from sweeplet.operations.best import find_best, find_lineage
from sweeplet.operations.caller import Caller


@in_cluster_or_archive
def command(caller: Caller, name: Name = None, output: Output = "text") -> None:
    experiment, found = find_best(caller, name)
    lineage = find_lineage(caller, experiment)
    if output == "json":
        front = [member.to_json() for member in experiment.status.pareto_front]
        extras = {"paretoFront": front, "lineage": describe_lineage(experiment, lineage)}
        print_json(found.to_json() | {key: value for key, value in extras.items() if value})
    else:
        show(*render_best(experiment, found), *render_lineage(experiment, lineage))
