"""The folders that deleted Experiments have left in a store."""

import re
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass

from sweeplet.api.model import Json
from sweeplet.api.spec import Checkpoints
from sweeplet.kube.api import EXPERIMENT, TRIAL, Forbidden, Kind
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.stores import Store
from sweeplet.results.unneeded_files import is_checkpoint_folder, is_experiment_folder
from sweeplet.workload.storage import LOGS_FOLDER

_FOLDER = re.compile(r"[-a-z0-9]+")


@dataclass(frozen=True)
class AbandonedFolders:
    names: list[str]
    saw_every_namespace: bool


def find_abandoned_folders(session: Session, store: Store) -> AbandonedFolders:
    # The store comes first, so that an Experiment that starts meanwhile is seen to be alive.
    names = [name for name in store.list_folders("") if is_experiment_folder(name)]
    try:
        used, saw_all = _list_used_names(session, None), True
    except _NotAllowed:
        used, saw_all = _list_used_names(session, session.namespace), False
    unused = (name for name in names if name not in used)
    return AbandonedFolders([name for name in unused if _has_our_layout(store, name)], saw_all)


def check_removable(found: AbandonedFolders, place: Checkpoints, names: list[str]) -> None:
    for name in names:
        if name not in found.names:
            raise SweepletError(
                f"{name!r:.80} is not the folder of a deleted Experiment, so nothing was removed. "
                "Drop --remove to list those that are"
            )
    if place.url and not found.saw_every_namespace:
        raise SweepletError(
            "another namespace may use these folders, so nothing was removed. "
            "That takes the right to list Experiments and Trials in all namespaces"
        )


class _NotAllowed(Exception):
    pass


def _list_used_names(session: Session, namespace: str | None) -> set[str]:
    """From raw objects, since one that this release cannot read is alive all the same.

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
    """Every name in the object: even a template may read from an older search's folder."""
    if isinstance(node, str):
        yield from _FOLDER.findall(node)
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
    """A name such as `data-20240101` proves nothing by itself."""
    children = store.list_folders(name)
    return bool(children) and all(c == LOGS_FOLDER or is_checkpoint_folder(c) for c in children)
