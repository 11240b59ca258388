"""The files under a URL, through fsspec."""

from __future__ import annotations

from datetime import datetime
from typing import Any


def read_modified(info: dict[str, Any]) -> float | None:
    """The time in an entry of fsspec's listing, for which each driver has a name of its own."""
    found = next(filter(None, map(info.get, ("mtime", "LastModified", "last_modified"))), None)
    if isinstance(found, datetime):
        return found.timestamp()
    return found if isinstance(found, (int, float)) else None
