"""`sweeplet best`."""

from sweeplet.cli.options import (
    ArchiveFile,
    Context,
    Kubeconfig,
    Name,
    Namespace,
    Output,
    open_source,
    warn,
)


def best(
    name: Name = None,
    output: Output = "text",
    archive: ArchiveFile = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show the best trial, its exact parameters and where its files are."""
    from sweeplet.cli.views.lineage import describe_lineage, render_lineage
    from sweeplet.cli.views.results import render_best
    from sweeplet.cli.views.terminal import print_json, show
    from sweeplet.operations.cluster.lookup import find_experiment, list_trials
    from sweeplet.operations.results import find_best
    from sweeplet.results.best import describe_better_import
    from sweeplet.results.lineage import trace_lineage

    with open_source(archive, kubeconfig, context, namespace) as source:
        experiment = find_experiment(source, name)
        if better := experiment.status.better_import:
            warn(describe_better_import(experiment.spec, better))
        found = find_best(experiment)
        trials = list_trials(source, experiment) if experiment.spec.breeds else []
    lineage = trace_lineage(experiment, trials)
    if output == "json":
        front = [member.to_json() for member in experiment.status.pareto_front]
        extras = {"paretoFront": front, "lineage": describe_lineage(experiment, lineage)}
        print_json(found.to_json() | {key: value for key, value in extras.items() if value})
    else:
        show(*render_best(experiment, found), *render_lineage(experiment, lineage))
