"""`sweeplet suspend`."""

import typer

from sweeplet.cli.options import Context, Kubeconfig, Namespace, RequiredName, open_session


def suspend(
    name: RequiredName,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Stop the running trials and start no more, until resume."""
    from sweeplet.operations.cluster import editing

    with open_session(kubeconfig, context, namespace) as session:
        editing.suspend(session, name)
    typer.echo(f"experiment.sweeplet.dev/{name} suspended")
