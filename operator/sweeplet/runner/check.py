"""`check URL ANSWERS QUESTION...`: say whether directories have changed since a backup.

Those that have not are copied, so that a restored search shares none with the original.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweeplet.protocol.restore_check import CHANGED, COPIED, MISSING, SAME, Question
from sweeplet.protocol.url_store import read_modified

_ATTEMPT = re.compile(r"sweeplet-v1/attempt-(\d+)")


def check(arguments: list[str]) -> int:
    url, answers, *texts = arguments
    try:
        import fsspec

        store, root = fsspec.core.url_to_fs(url)
        lines = [
            f"{each.name.partition('-')[0]}={_answer(store, root, each)}\n"
            for each in map(Question.parse, texts)
        ]
    except ImportError as error:
        print(f"the image needs fsspec and the driver for {url} ({error})", file=sys.stderr)
        return 1
    except Exception as error:  # Each driver has errors of its own.
        print(" ".join(f"{type(error).__name__}: {error}".split()), file=sys.stderr)
        return 1
    Path(answers).write_text("".join(lines))
    return 0


def _answer(store: Any, root: str, question: Question) -> str:
    source = f"{root}/{question.name}"
    if not (before := _list_files(store, source)):
        return MISSING
    attempts = (int(match[1]) for match in map(_ATTEMPT.fullmatch, before) if match)
    is_newer = any(time is None or int(time) > question.newest for time, _ in before.values())
    if max(attempts, default=0) > question.attempts or (question.newest and is_newer):
        return CHANGED
    if not question.copy:
        return SAME
    try:
        # Oldest first, since a script may resume from its newest file.
        for name in sorted(before, key=lambda name: before[name][0] or 0):
            target = f"{root}/{question.copy}/{name}"
            if not store.async_impl:  # Object stores have no folders, and would make a bucket.
                store.makedirs(target.rpartition("/")[0], exist_ok=True)
            store.cp_file(f"{source}/{name}", target)
    except FileNotFoundError:
        return CHANGED
    return COPIED if _list_files(store, source) == before else CHANGED


def _list_files(store: Any, folder: str) -> dict[str, tuple[float | None, int]]:
    store.invalidate_cache()
    return {
        each["name"][len(folder) + 1 :]: (read_modified(each), each["size"])
        for each in _walk(store, folder)
    }


def _walk(store: Any, folder: str) -> Iterator[dict[str, Any]]:
    """fsspec's own `find` takes a folder that it cannot read for an empty one."""
    try:
        entries = [e for e in store.ls(folder, detail=True) if e["name"].rstrip("/") != folder]
    except FileNotFoundError:
        return
    for each in entries:
        if each["type"] == "directory":
            yield from _walk(store, each["name"].rstrip("/"))
        else:
            yield each
