"""`clean --claim` and `clean --url`: the folders and the code that deleted Experiments left."""

import re
from collections.abc import AsyncGenerator, Iterable, Iterator

from rich.filesize import decimal

from sweeplet.api.model import Json
from sweeplet.kube.api import EXPERIMENT, TRIAL, Forbidden, Kind
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError, UsageError
from sweeplet.operations.stores import Store, name_store, open_store
from sweeplet.protocol.code_bundle import is_code_folder, name_code_folder, read_stored_digest
from sweeplet.results.unneeded_files import is_checkpoint_folder, is_experiment_folder
from sweeplet.workload.storage import LOGS_FOLDER, PACKAGES_FOLDER

_FOLDER = re.compile(r"[-a-z0-9]+")


def clean_store(
    caller: Caller,
    *,
    claim: str | None,
    url: str | None,
    remove: Iterable[str],
    dry_run: bool,
    image: str | None,
    user: int | None,
) -> dict[str, int]:
    """Remove these abandoned folders, or else list them all. Return the bytes in each."""
    if (place := name_store(claim, url)) is None:
        raise UsageError("name the store, with --claim or --url")
    session, names = caller.session, list(dict.fromkeys(name.rstrip("/") for name in remove))
    writable = bool(names) and not dry_run
    with open_store(session, place, writable=writable, image=image, user=user) as store:
        abandoned, saw_all = _find_abandoned(session, store)
        if wrong := [name for name in names if name not in abandoned]:
            raise SweepletError(
                f"{wrong[0]!r:.80} is not the folder of a deleted Experiment, or of unused code, "
                "so nothing was removed. Drop --remove to list those that are"
            )
        if names and place.url and not saw_all:
            raise SweepletError(
                "another namespace may use these folders, so nothing was removed. "
                "That takes the right to list Experiments and Trials in all namespaces"
            )
        if not saw_all:
            caller.warn("you may not list other namespaces, so their Experiments were not seen")
        measured = store.measure(names or abandoned)
        sizes = {name: measured.get(name, 0) for name in names or abandoned}
        for name, size in sizes.items():
            if writable:
                store.remove_folder(name)
            verb = "Removed" if writable else "Would remove"
            caller.say(
                f"{verb} {name}, freeing {decimal(size)}" if names else f"{name}  {decimal(size)}"
            )
    if not names:
        where = "cluster" if saw_all else "namespace"
        advice = f"No Experiment in this {where} uses these. Remove one with --remove FOLDER"
        caller.note(advice if sizes else "No folders of deleted Experiments")
    return sizes


def _find_abandoned(session: Session, store: Store) -> tuple[list[str], bool]:
    """Return the folders that no object names, and whether every namespace could be seen."""
    # The store comes first, so that an Experiment that starts meanwhile is seen to be alive.
    names = [n for n in store.list_folders("") if is_experiment_folder(n) or is_code_folder(n)]
    try:
        used, saw_all = _list_used_names(session, None), True
    except _NotAllowed:
        used, saw_all = _list_used_names(session, session.namespace), False
    return [name for name in names if name not in used and _has_our_layout(store, name)], saw_all


class _NotAllowed(Exception):
    """The user may not list the objects of every namespace."""


def _list_used_names(session: Session, namespace: str | None) -> set[str]:
    """Return every name that an Experiment or a Trial holds.

    The objects are not parsed, since one that this release cannot read is alive all the same.
    The store is not compared: two URLs, or two claims, may lead to the same files.
    """
    used: set[str] = set()
    for body in _list(session, EXPERIMENT, namespace):
        metadata = body["metadata"]
        used.add(f"{metadata['name']}-{metadata['uid'][:8]}")
        used.update(_list_segments(body))
    # Trials outlive their Experiment in a restore, and keep the folder that they began in.
    for body in _list(session, TRIAL, namespace):
        used.update(_list_segments(body))
    return used


def _list_segments(node: object) -> Iterator[str]:
    """Yield every name in an object, since even a template may read an older search's folder."""
    if isinstance(node, str):
        for name in _FOLDER.findall(node):
            digest = read_stored_digest(name)
            yield name_code_folder(digest) if digest else name
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _list_segments(child)


def _list(session: Session, kind: Kind, namespace: str | None) -> Iterator[Json]:
    async def pages() -> AsyncGenerator[list[Json]]:
        try:
            async for page in session.api.list(kind, namespace):
                yield page.items
        except Forbidden:
            if namespace:
                raise
            raise _NotAllowed from None

    for items in session.stream(pages()):
        yield from items


def _has_our_layout(store: Store, name: str) -> bool:
    """Tell whether a folder holds only what trials write. `data-20240101` has a fitting name."""
    if is_code_folder(name):
        return True
    children = store.list_folders(name)
    return bool(children) and all(
        c in (LOGS_FOLDER, PACKAGES_FOLDER) or is_checkpoint_folder(c) for c in children
    )
