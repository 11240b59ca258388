"""What an archive holds. Format 1 is a promise: docs/reference/storage.md describes it."""

import zlib
from collections.abc import Callable
from typing import Annotated

from pydantic import AwareDatetime, Field

from sweeplet.api.model import Model

FORMAT = 1

HEADER = "archive.json"
EXPERIMENT_JSON = "experiment.json"
TRIALS_JSONL = "trials.jsonl"
CONFIG_MAPS_JSONL = "configmaps.jsonl"
FILES = "files"
LINKS_JSONL = "links.jsonl"
POD_LOGS = "pods"

MAX_OBJECT_BYTES = 4 * 2**20
MAX_OBJECTS = 100_000
"""Of each kind."""
MAX_JSON_BYTES = 2**30
"""Of each kind. They are held in memory, and files never are."""
MAX_MEMBERS = 1_000_000
MAX_PATH_BYTES = 1024
LAST_TIME = 2**33
"""In seconds since the epoch. Not every file system can hold a later one."""

Progress = Callable[[str, int, int], None]
"""Hears what is being done, how much of it is done, and how much there is."""


def ignore_progress(task: str, done: int, total: int) -> None:
    pass


class Header(Model):
    format: int
    exported_at: AwareDatetime
    sweeplet: str = ""
    """The version that wrote it."""


class Link(Model):
    """A symbolic link. It is a line of JSON and no member, so that unpacking by hand is safe."""

    path: str
    """From the store's root."""
    target: str
    modified: Annotated[float, Field(ge=0, lt=LAST_TIME)] | None = None


def begins_archive(start: bytes) -> bool:
    """Tell whether these bytes begin an archive, whose first member is always the header."""
    name = f"{HEADER}\0".encode()
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(start, len(name)) == name
    except zlib.error:
        return False


def is_safe_path(path: str) -> bool:
    """Tell whether a path stays inside any folder that it is joined to."""
    return (
        len(path.encode(errors="replace")) <= MAX_PATH_BYTES
        and "\0" not in path
        and not {"", ".", ".."} & set(path.replace("\\", "/").split("/"))
    )
