"""Reading a worker's marks."""

import json
from typing import cast

from sweeplet.protocol.marks import Mark

_LATEST_TIME = 2**33


def parse_mark(text: bytes) -> Mark | None:
    """What follows the prefix, or None if it is malformed."""
    try:
        fields = json.loads(text.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict):
        return None
    mark = {name: value for name, value in fields.items() if value is not None}
    is_valid = (
        mark.get("event") in ("begin", "end", "return")
        and isinstance(mark.get("id"), str)
        and isinstance(mark.get("message", ""), str)
        and all(isinstance(mark.get(name, 0), int) for name in ("count", "code"))
        and all(_is_time(mark.get(name, 0)) for name in ("startedAt", "finishedAt"))
        and mark.get("unready", "load") in ("command", "prepare", "load")
    )
    return cast(Mark, mark) if is_valid else None


def is_first(mark: Mark, event: str) -> bool:
    return mark["event"] == event and not mark.get("again")


def claims_lines(mark: Mark) -> bool:
    """Whether it says whose the lines before it were."""
    return mark["event"] == ("begin" if mark.get("again") else "end")


def _is_time(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < _LATEST_TIME
