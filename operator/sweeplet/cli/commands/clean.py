"""`sweeplet clean`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sweeplet.cli.options import (
    Context,
    Kubeconfig,
    Namespace,
    fail,
    interrupt_on_termination,
    name_argument,
    open_session,
    option,
)

if TYPE_CHECKING:
    from sweeplet.api.spec import Checkpoints
    from sweeplet.operations.cluster.session import Session


def clean(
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
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Delete the files that a search no longer needs."""
    if name and keep is not None and user is None and not (claim or url or remove or image):
        with open_session(kubeconfig, context, namespace) as session, interrupt_on_termination():
            _clean_experiment(session, name, keep, dry_run=dry_run)
    elif bool(claim) != bool(url) and name is None and keep is None:
        place = _read_place(claim, url)
        with open_session(kubeconfig, context, namespace) as session, interrupt_on_termination():
            _clean_store(session, place, remove or [], dry_run=dry_run, image=image, user=user)
    else:
        fail(
            "give either NAME and --keep, or for the folders of deleted Experiments, "
            "one of --claim and --url. See: sweeplet clean --help",
            code=2,
        )


def _clean_experiment(session: "Session", name: str, keep: int, *, dry_run: bool) -> None:
    from rich.filesize import decimal

    from sweeplet.client import SweepletError
    from sweeplet.formatting import format_count, format_ranges
    from sweeplet.operations import clean as cleanup
    from sweeplet.operations.cluster.lookup import find_experiment, list_trials
    from sweeplet.terminal_text import one_line

    experiment = find_experiment(session, name)
    trials = list_trials(session, experiment)
    folders = cleanup.find_folders(experiment, trials, keep)
    with_files = {trial.spec.number for trial in trials if trial.status.checkpoint}
    if not folders:
        typer.echo(
            f"Nothing to delete. {name} has the files of {format_count(len(with_files), 'trial')}"
        )
        return
    try:
        sizes = cleanup.measure_folders(session, experiment, trials, folders)
    except SweepletError as error:  # The operator's Job may reach what this machine cannot.
        typer.echo(f"warning: cannot measure the files: {one_line(str(error), 2000)}", err=True)
        sizes = None
    gone = set(folders) if dry_run else cleanup.delete_folders(session, experiment, folders, keep)
    listed = f" ({format_ranges(gone)})" if gone else ""
    freed = "" if sizes is None else f", freeing {decimal(sum(sizes[n] for n in gone))}"
    verb = "Would delete" if dry_run else "Deleted"
    typer.echo(f"{verb} the files of {format_count(len(gone), 'trial')}{listed}{freed}")
    if kept := with_files - gone:
        verb = "Would keep" if dry_run else "Kept"
        typer.echo(f"{verb} those of {format_count(len(kept), 'trial')} ({format_ranges(kept)})")


def _read_place(claim: str | None, url: str | None) -> "Checkpoints":
    from pydantic import ValidationError

    from sweeplet.api.model import describe_error
    from sweeplet.api.spec import Checkpoints

    try:
        return Checkpoints(claim_name=claim or None, url=url or None)
    except ValidationError as error:
        fail(describe_error(error), code=2)


def _clean_store(
    session: "Session",
    place: "Checkpoints",
    remove: list[str],
    *,
    dry_run: bool,
    image: str | None,
    user: int | None,
) -> None:
    from rich.filesize import decimal

    from sweeplet.operations.clean.abandoned_folders import check_removable, find_abandoned_folders
    from sweeplet.operations.stores import open_store

    names = list(dict.fromkeys(name.rstrip("/") for name in remove))
    writable = bool(names) and not dry_run
    with open_store(session, place, writable=writable, image=image, user=user) as store:
        found = find_abandoned_folders(session, store)
        if names:
            check_removable(found, place, names)
        if not found.saw_every_namespace:
            typer.echo(
                "warning: you may not list other namespaces, so their Experiments were not seen",
                err=True,
            )
        sizes = store.measure(names or found.names)
        for name in names:
            if writable:
                store.remove_folder(name)
            verb = "Removed" if writable else "Would remove"
            typer.echo(f"{verb} {name}, freeing {decimal(sizes.get(name, 0))}")
    if names:
        return
    for name in found.names:
        typer.echo(f"{name}  {decimal(sizes.get(name, 0))}")
    advice = "No Experiment in this cluster uses these. Remove one with --remove FOLDER"
    if not found.saw_every_namespace:
        advice = advice.replace("cluster", "namespace")
    typer.echo(advice if found.names else "No folders of deleted Experiments", err=True)
