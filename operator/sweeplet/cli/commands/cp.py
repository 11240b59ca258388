"""`sweeplet cp`."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweeplet.cli.options import (
    ArchiveFile,
    ClaimImage,
    ClaimUser,
    Context,
    ExperimentOption,
    Kubeconfig,
    Namespace,
    fail,
    interrupt_on_termination,
    one_line_errors,
    open_session,
    open_source,
    option,
)

if TYPE_CHECKING:
    from sweeplet.api.spec import Checkpoints
    from sweeplet.operations.cp import Copy
    from sweeplet.operations.stores import SavedFiles, Store

_FOLDERS_SHOWN = 20


def cp(
    trial: Annotated[
        str,
        typer.Argument(
            metavar="TRIAL", help="A name, a number, best, or all. Or a folder of --claim or --url."
        ),
    ],
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="With all, each trial gets a folder in it.")
    ],
    claim: Annotated[str | None, option("NAME", "Read this claim, with no Experiment.")] = None,
    url: Annotated[
        str | None, option("URL", "Read this object store, with no cluster.", "--url")
    ] = None,
    image: ClaimImage = None,
    user: ClaimUser = None,
    experiment: ExperimentOption = None,
    archive: ArchiveFile = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Copy a trial's files from its claim, its object store or an archive."""
    from sweeplet.operations.cp import Copy, find_copies, open_stores
    from sweeplet.workload.storage import locate

    named, cluster = _parse_store(claim, url), (kubeconfig, context, namespace)
    with one_line_errors(), interrupt_on_termination(), ExitStack() as stack:
        source, owner = None, None
        if named and not archive:
            copies = [Copy(trial, locate(named, trial.rstrip("/")), folder)]
        else:
            source = stack.enter_context(open_source(archive, *cluster))
            owner, copies = find_copies(source, trial, experiment, folder)
        if named:
            source = stack.enter_context(open_session(*cluster)) if claim else None
        opened = open_stores(source, owner, copies, instead=named, image=image, user=user)
        is_archive = bool(archive and not named)
        copied = sum(_copy(*each, is_archive) for each in stack.enter_context(closing(opened)))
    if copied < len(copies):
        raise typer.Exit(1)


def _parse_store(claim: str | None, url: str | None) -> "Checkpoints | None":
    from pydantic import ValidationError

    from sweeplet.api.model import describe_error
    from sweeplet.api.spec import Checkpoints

    if claim is not None and url is not None:
        fail("give --claim or --url, not both", 2)
    try:
        return None if claim is None and url is None else Checkpoints(claim_name=claim, url=url)
    except ValidationError as error:
        fail(describe_error(error), 2)


def _copy(store: "Store", copy: "Copy", is_archive: bool) -> bool:
    from sweeplet.operations.errors import Missing, SweepletError
    from sweeplet.operations.stores import save_files
    from sweeplet.terminal_text import one_line

    place = copy.place
    try:
        _print_copied(
            copy.name, copy.target, save_files(store.read_folder(place.path), copy.target)
        )
    except Missing as error:
        if is_archive:
            flag = f"--url {place.url}" if place.url else f"--claim {place.claim_name}"
            problem = f"{error}, or add {flag}"
        else:
            problem = f"{error}{'' if copy.trial else _suggest_folders(store, place.path)}"
    except SweepletError as error:
        problem = f"cannot copy {copy.name}: {error}"
    else:
        return True
    typer.echo(f"error: {one_line(problem, 2000)}", err=True)
    return False


def _suggest_folders(store: "Store", path: str) -> str:
    """Those beside it, or else beside the nearest folder above it."""
    while path:
        path = path.rpartition("/")[0]
        if names := [f"{path}/{name}".lstrip("/") for name in store.list_folders(path)]:
            more = len(names) - _FOLDERS_SHOWN
            rest = f" and {more:,} more" if more > 0 else ""
            return f". The folders are: {', '.join(names[:_FOLDERS_SHOWN])}{rest}"
    return ""


def _print_copied(trial: str, target: Path, extracted: "SavedFiles") -> None:
    from rich.filesize import decimal

    from sweeplet.formatting import format_count

    typer.echo(
        f"{trial}: {format_count(extracted.files, 'file')}, {decimal(extracted.size)}, in {target}"
    )
    if extracted.skipped:
        typer.echo(f"warning: {extracted.describe_skipped()}", err=True)
