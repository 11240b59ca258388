"""The subcommands that work on a store at a URL, with the image's fsspec and credentials.

The last line that one prints as it fails is what the user is told.
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

from sweeplet.protocol.restore_check import CHANGED, COPIED, MISSING, SAME, Question
from sweeplet.protocol.store_layout import (
    ATTEMPT_MARKER,
    CHECKPOINT_FOLDER,
    CHECKPOINTS,
    INHERITED_MARKER,
    NO_MODEL,
)
from sweeplet.protocol.url_store import UrlStore, explain_in_pod, read_modified


def clean(arguments: list[str]) -> int:
    """`clean URL NAME...`: delete these folders."""
    url, *names = arguments
    code = 0
    for name in names:
        try:
            store = UrlStore(url)
            store.remove_folder(f"{store.root}/{name}")
        except Exception as error:
            code = _fail(explain_in_pod(error, url, f"delete {url}/{name}"))
            if not isinstance(error, PermissionError):  # The rest would wait for the same timeout.
                break
    return code


def check(arguments: list[str]) -> int:
    """`check URL ANSWERS QUESTION...`: say whether directories have changed since a backup.

    Those that have not are copied, so that a restored search shares none with the original.
    """
    url, answers, *texts = arguments
    try:
        store = UrlStore(url)
        lines = [
            f"{each.name.partition('-')[0]}={_answer(store, each)}\n"
            for each in map(Question.parse, texts)
        ]
    except Exception as error:
        return _fail(explain_in_pod(error, url, f"use {url}"))
    Path(answers).write_text("".join(lines))
    return 0


def inherit(arguments: list[str]) -> int:
    """`inherit PARENT CHILD`: copy a checkpoint directory, for PBT.

    Nothing can be renamed, so a marker is written last, and a copy without one is made again.
    """
    try:
        store, target = UrlStore(arguments[0]), UrlStore(arguments[1]).root
        marker = f"{target}/{INHERITED_MARKER}"
        if store.exists(marker):
            return 0
        names = sorted(_list_files(store, store.root))
        if all(map(NO_MODEL.fullmatch, names)):  # A child must not train from nothing.
            return _fail(
                "The parent left no files in its checkpoint directory, or that is missing. Have "
                "the script save its model in SWEEPLET_CHECKPOINT_DIR, and start a new Experiment"
            )
        if os.environ.get("SWEEPLET_RANK", "0") != "0":
            while not store.exists(
                marker
            ):  # A second copy could overwrite what rank 0 has trained.
                time.sleep(1)
            return 0
        for name, new_name in _renumber(names).items():
            if store.exists(marker):  # A later attempt has finished the copy, and is training.
                return 0
            store.copy(f"{store.root}/{name}", f"{target}/{new_name}")
        store.write(marker, b"")
    except Exception as error:
        # Without the parent's own path, the failures of all members fall in one group.
        url = arguments[0].rpartition("/")[0]
        return _fail(explain_in_pod(error, url, "copy the parent's checkpoint"))
    return 0


def _answer(store: UrlStore, question: Question) -> str:
    source = f"{store.root}/{question.name}"
    if not (before := _list_files(store, source)):
        return MISSING
    markers = filter(None, map(ATTEMPT_MARKER.fullmatch, before))
    attempts = max((int(each["attempt"]) for each in markers if not each["rank"]), default=0)
    is_newer = any(at is None or int(at) > question.newest for at, _ in before.values())
    if attempts > question.attempts or (question.newest and is_newer):
        return CHANGED
    if not question.copy:
        return SAME
    try:
        # Oldest first, since a script may resume from its newest file.
        for name in sorted(before, key=lambda name: before[name][0] or 0):
            store.copy(f"{source}/{name}", f"{store.root}/{question.copy}/{name}")
    except FileNotFoundError:
        return CHANGED
    return COPIED if _list_files(store, source) == before else CHANGED


def _list_files(store: UrlStore, folder: str) -> dict[str, tuple[float | None, int]]:
    """Return the time and the size of each file, by its path in the folder."""
    return {
        each["name"][len(folder) + 1 :]: (read_modified(each), each["size"])
        for each in store.walk(folder)
    }


def _renumber(names: list[str]) -> dict[str, str]:
    """Return the child's name for each file to copy. Its attempts start from 1 again."""
    folders = filter(None, map(CHECKPOINT_FOLDER.match, names))
    saves = {each[0]: (int(each["attempt"]), int(each["serial"])) for each in folders}
    order = sorted(saves, key=saves.__getitem__)
    renamed = {}
    for name in names:
        if match := CHECKPOINT_FOLDER.match(name):
            renamed[name] = (
                f"{CHECKPOINTS}/checkpoint-0-{order.index(match[0])}{name[match.end() :]}"
            )
        elif name != INHERITED_MARKER and not ATTEMPT_MARKER.fullmatch(name):
            renamed[name] = name
    return renamed


def _fail(why: str) -> int:
    print(why, file=sys.stderr)
    return 1
