"""`sweeplet resume`."""

import typer

from sweeplet.cli.options import Context, Kubeconfig, Namespace, RequiredName, open_session, warn


def resume(
    name: RequiredName,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Go on with a suspended Experiment."""
    from sweeplet.operations.cluster import editing

    with open_session(kubeconfig, context, namespace) as session:
        editing.resume(session, name, warn)
    typer.echo(f"experiment.sweeplet.dev/{name} resumed")
