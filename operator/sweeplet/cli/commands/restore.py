"""`sweeplet restore`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster, interrupt_on_termination
from sweeplet.cli.messages import note
from sweeplet.cli.options import ClaimImage, ClaimUser
from sweeplet.operations.caller import Caller
from sweeplet.operations.restore import restore


@in_cluster
def command(
    caller: Caller,
    file: Annotated[str, typer.Argument(metavar="FILE", help="What sweeplet export wrote.")],
    image: ClaimImage = None,
    user: ClaimUser = None,
) -> None:
    try:
        with interrupt_on_termination():
            name = restore(caller, file, image=image, user=user)
    except KeyboardInterrupt:
        note("Interrupted. Run the same command again to finish the restore.")
        raise typer.Exit(130) from None
    typer.echo(f"Follow it with: sweeplet status {name} --watch{caller.cluster_flags}")
