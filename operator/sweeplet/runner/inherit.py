"""`inherit PARENT CHILD`: copy a checkpoint directory within an object store, for PBT.

Nothing can be renamed there, so a marker is written last, and a copy without one is made again.
"""

from __future__ import annotations

import os
import re
import sys
import time
from typing import Any

_MARKER = ".sweeplet-inherited"
_ATTEMPT = re.compile(r"sweeplet-v1/attempt-\d+(-rank-\d+)?")
# Sweeplet's own notes, and the markers that some drivers leave for folders, hold no model.
_NO_MODEL = re.compile(r"|.*/|\.sweeplet-.*|sweeplet-v1/(?!checkpoint-[-\d]+/checkpoint\.json$).*")
_CHECKPOINT = re.compile(r"sweeplet-v1/checkpoint-(\d+)-(\d+)(?=/)")


class _NothingSaved(Exception):
    pass


def inherit(arguments: list[str]) -> int:
    parent, child = arguments
    try:
        import fsspec

        store, source = fsspec.core.url_to_fs(parent)
        target = fsspec.core.url_to_fs(child)[1]
        if os.environ.get("SWEEPLET_RANK", "0") == "0":
            _copy(store, source, target)
        else:  # A second copy could overwrite what rank 0 has already trained.
            if not _exists(store, f"{target}/{_MARKER}"):
                _list_parent(store, source)
            while not _exists(store, f"{target}/{_MARKER}"):
                time.sleep(1)
    except _NothingSaved:
        print(
            "The parent left no files in its checkpoint directory, or that is missing. Have the "
            "script save its model in SWEEPLET_CHECKPOINT_DIR, and start a new Experiment",
            file=sys.stderr,
        )
        return 1
    except ImportError as error:
        print(f"the image needs fsspec and the store's driver ({error})", file=sys.stderr)
        return 1
    except Exception as error:  # Each driver has errors of its own.
        why = " ".join(f"{type(error).__name__}: {error}".split())
        print(f"cannot copy the parent's checkpoint: {why}", file=sys.stderr)
        return 1
    return 0


def _copy(store: Any, source: str, target: str) -> None:
    marker = f"{target}/{_MARKER}"
    if _exists(store, marker):
        return
    for name, new_name in _renumber(_list_parent(store, source)).items():
        if _exists(store, marker):  # A later attempt has finished the copy, and is training.
            return
        path = f"{target}/{new_name}"
        if not store.async_impl:  # Object stores have no folders, and would make a bucket.
            store.makedirs(path.rpartition("/")[0], exist_ok=True)
        store.cp_file(f"{source}/{name}", path)
    store.pipe_file(marker, b"")


def _list_parent(store: Any, source: str) -> list[str]:
    """Return the names of its files. A child must not train from nothing, so it needs some."""
    names = [path[len(source) + 1 :] for path in store.find(source)]
    if all(map(_NO_MODEL.fullmatch, names)):
        raise _NothingSaved
    return names


def _renumber(names: list[str]) -> dict[str, str]:
    """sweeplet.trial numbers its files by attempt, and the child's attempts start from 1 again."""
    saves = {m[0]: (int(m[1]), int(m[2])) for m in map(_CHECKPOINT.match, names) if m}
    order = sorted(saves, key=saves.__getitem__)
    renamed = {}
    for name in names:
        if match := _CHECKPOINT.match(name):
            renamed[name] = f"sweeplet-v1/checkpoint-0-{order.index(match[0])}{name[match.end() :]}"
        elif name != _MARKER and not _ATTEMPT.fullmatch(name):
            renamed[name] = name
    return renamed


def _exists(store: Any, path: str) -> bool:
    """fsspec's `exists` may take a failed read for an absent file."""
    store.invalidate_cache()
    try:
        store.info(path)
    except FileNotFoundError:
        return False
    return True
