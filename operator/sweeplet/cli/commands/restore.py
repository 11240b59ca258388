"""`sweeplet restore`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster, interrupt_on_termination
from sweeplet.cli.messages import note
from sweeplet.cli.options import ClaimImage, ClaimUser, option
from sweeplet.cli.views.live import go_on_locally
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment
from sweeplet.operations.restore import restore


@in_cluster
def command(
    caller: Caller,
    file: Annotated[str, typer.Argument(metavar="FILE", help="What sweeplet export wrote.")],
    image: Annotated[
        str | None,
        option("IMAGE", "The trials' new image. A cluster's search needs a store too.", "--image"),
    ] = None,
    claim: Annotated[str | None, option("NAME", "Move the files and logs to this claim.")] = None,
    url: Annotated[str | None, option("URL", "Or to this object store.", "--url")] = None,
    copy_image: ClaimImage = None,
    user: ClaimUser = None,
) -> None:
    """To move a search, as from --local into a cluster, give it an image and a store."""
    try:
        with interrupt_on_termination():
            name = restore(
                caller, file, image=image, claim=claim, url=url, copy_image=copy_image, user=user
            )
    except KeyboardInterrupt:
        note("Interrupted. Run the same command again to finish the restore.")
        raise typer.Exit(130) from None
    if caller.local_folder:
        go_on_locally(caller, find_experiment(caller.session, name))
    typer.echo(f"Follow it with: sweeplet status {name} --watch{caller.cluster_flags}")
