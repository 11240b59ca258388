"""`sweeplet clean`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster, interrupt_on_termination
from sweeplet.cli.messages import fail
from sweeplet.cli.options import name_argument, option
from sweeplet.operations.caller import Caller
from sweeplet.operations.clean import clean
from sweeplet.operations.clean.abandoned_folders import clean_store


@in_cluster
def command(
    caller: Caller,
    name: Annotated[str | None, name_argument("The Experiment.")] = None,
    keep: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Keep the files of the best N trials.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be deleted, and stop.")
    ] = False,
    claim: Annotated[
        str | None, option("NAME", "List the folders of deleted Experiments on this claim.")
    ] = None,
    url: Annotated[str | None, option("URL", "Or list those under this URL.", "--url")] = None,
    remove: Annotated[
        list[str] | None, option("FOLDER", "Remove a listed folder, logs too. May be repeated.")
    ] = None,
    image: Annotated[str | None, option("NAME", "With --claim, an image that has sh.")] = None,
    user: Annotated[
        int | None, typer.Option(min=0, metavar="UID", help="With --claim, act as this user.")
    ] = None,
) -> None:
    with interrupt_on_termination():
        if name and keep is not None and user is None and not (claim or url or remove or image):
            clean(caller, name, keep=keep, dry_run=dry_run, measure=True)
        elif bool(claim) != bool(url) and name is None and keep is None:
            clean_store(
                caller,
                claim=claim or None,
                url=url or None,
                remove=remove or (),
                dry_run=dry_run,
                image=image,
                user=user,
            )
        else:
            fail(
                "give either NAME and --keep, or for the folders of deleted Experiments, "
                "one of --claim and --url. See: sweeplet clean --help",
                code=2,
            )
