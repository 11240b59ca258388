"""The lines with which a runner tells the operator that an attempt has begun or ended."""

from __future__ import annotations

import json
from typing import Literal, TypedDict, cast

REPEAT_SECONDS = 10
"""How often a worker repeats its mark for each id that its queue still lists."""
_LATEST_TIME = 2**33


class Mark(TypedDict, total=False):
    """One line of the runner's output. Between a begin and an end, all lines are that attempt's.

    A worker prints no end after a process was killed for want of memory. It then exits as its
    command did, and the pod's fate decides.
    """

    event: Literal["begin", "end", "return"]
    id: str
    again: bool
    """A repeat. That of a begin says whose the lines before it were. The others say nothing."""
    count: int
    """How many attempts the worker has begun, or its lane if it has several."""
    lane: int
    """From 1, in a worker that runs several attempts at once."""
    closing: bool
    """One lane has left, so the others begin no more attempts."""
    crossed: str
    """A path that the lanes have in common, and that was written before this attempt ended."""
    startedAt: float
    finishedAt: float
    code: int
    message: str
    """What the attempt wrote as its termination message."""
    stopped: bool
    """The queue had it stopped, so its exit code proves nothing."""
    terminated: bool
    """The container was told to stop, so its exit code proves nothing. The runner exits next."""
    signalled: bool
    """The worker has had another signal, which may be how its image is told to stop."""
    reused: bool
    """It ran in a process that had served another attempt."""
    stale: bool
    """That process did not read its parameters or its fidelity anew, though they had changed."""
    served: bool
    """It ran in `trial.serve`, and so needs no placeholder to get its parameters."""
    unready: Literal["command", "prepare", "load"]
    """It failed before the trial's own work: the command could not be run, as `message` says, or
    `prepare` failed, or a script that calls `trial.serve` ended before it got there."""


def parse_mark(text: bytes) -> Mark | None:
    """Read what follows the prefix. Return None if it is malformed."""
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
        and all(isinstance(mark.get(name, ""), str) for name in ("message", "crossed"))
        and all(isinstance(mark.get(name, 0), int) for name in ("count", "code", "lane"))
        and all(_is_time(mark.get(name, 0)) for name in ("startedAt", "finishedAt"))
        and mark.get("unready", "load") in ("command", "prepare", "load")
    )
    return cast(Mark, mark) if is_valid else None


def is_first(mark: Mark, event: str) -> bool:
    return mark["event"] == event and not mark.get("again")


def claims_lines(mark: Mark) -> bool:
    """Whether the mark says that the lines before it were its attempt's."""
    return mark["event"] == ("begin" if mark.get("again") else "end")


def _is_time(value: object) -> bool:
    return isinstance(value, (int, float)) and 0 <= value < _LATEST_TIME
