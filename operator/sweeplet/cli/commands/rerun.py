"""`sweeplet rerun`."""

from typing import Annotated

import typer

from sweeplet.cli.options import (
    Context,
    Kubeconfig,
    Namespace,
    RequiredName,
    format_cluster_flags,
    open_session,
    warn,
)


def rerun(
    name: RequiredName,
    trial: Annotated[str, typer.Argument(metavar="TRIAL", help="Its number or name, or best.")],
    seeds: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How many runs.")] = 5,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Train one point again with new seeds, and show the mean and standard deviation.

    The runs are an Experiment of their own. Ctrl-C and the exit codes are as for run.
    """
    from sweeplet.cli.views.live import watch
    from sweeplet.cli.views.results import format_rerun
    from sweeplet.operations.cluster.lookup import find_experiment, find_trial, list_trials
    from sweeplet.operations.rerun import start_rerun

    with open_session(kubeconfig, context, namespace) as session:
        search, original = find_experiment(session, name), find_trial(session, trial, name)
        experiment, verb = start_rerun(session, search, original, seeds, warn)
        typer.echo(f"experiment.sweeplet.dev/{experiment.metadata.name} {verb}")

        def conclude() -> None:
            for line in format_rerun(experiment.spec, original, list_trials(session, experiment)):
                typer.echo(line)

        watch(session, experiment, format_cluster_flags(kubeconfig, context, namespace), conclude)
