"""`sweeplet extend`."""

from typing import Annotated

import typer

from sweeplet.cli.options import (
    Context,
    Kubeconfig,
    Namespace,
    RequiredName,
    fail,
    open_session,
    warn,
)


def extend(
    name: RequiredName,
    trials: Annotated[int | None, typer.Option(min=1, metavar="N", help="More trials.")] = None,
    fidelity: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="More training, such as epochs.")
    ] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="More time, such as 2h.")
    ] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Add to the budget, which reopens a finished Experiment."""
    from sweeplet.operations.cluster import editing

    if trials is None and fidelity is None and duration is None:
        fail("say how much more, with --trials, --fidelity or --duration", 2)
    with open_session(kubeconfig, context, namespace) as session:
        experiment = editing.extend(
            session, name, warn, trials=trials, fidelity=fidelity, duration=duration
        )
    budget = ", ".join(f"{key}={value}" for key, value in experiment.spec.budget.to_json().items())
    typer.echo(f"experiment.sweeplet.dev/{name} extended to {budget}")
