"""`sweeplet restore`."""

from contextlib import closing
from typing import Annotated

import typer

from sweeplet.cli.options import (
    ClaimImage,
    ClaimUser,
    Context,
    Kubeconfig,
    Namespace,
    format_cluster_flags,
    interrupt_on_termination,
    one_line_errors,
    show_progress,
)


def restore(
    file: Annotated[str, typer.Argument(metavar="FILE", help="What sweeplet export wrote.")],
    image: ClaimImage = None,
    user: ClaimUser = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Make a search again from its archive, in any cluster, and let it go on."""
    from sweeplet.formatting import format_count
    from sweeplet.operations import restore as restoring
    from sweeplet.operations.archive.reader import Archive
    from sweeplet.operations.cluster.session import Session
    from sweeplet.terminal_text import one_line

    try:
        with (
            one_line_errors(),
            interrupt_on_termination(),
            show_progress() as progress,
            closing(Archive(file, progress)) as archive,
            closing(Session(kubeconfig, context, namespace)) as session,
        ):
            done = restoring.restore(session, archive, progress, image=image, user=user)
    except KeyboardInterrupt:
        typer.echo("Interrupted. Run the same command again to finish the restore.", err=True)
        raise typer.Exit(130) from None
    name = archive.experiment.metadata.name
    if done.was_there:
        typer.echo(f"{name} is already in {session.place}, so nothing was changed.")
    else:
        typer.echo(
            f"Restored {name} in {session.place}, with {format_count(done.trials, 'trial')}."
        )
    for warning in done.warnings:
        typer.echo(f"warning: {one_line(warning, 2000)}", err=True)
    flags = format_cluster_flags(kubeconfig, context, namespace)
    typer.echo(f"Follow it with: sweeplet status {name} --watch{flags}")
