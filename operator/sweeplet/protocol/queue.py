"""The queue through which the operator gives a worker its attempts. The answers are marks.

The queue lists the worker's open attempts, and is rewritten whole. A worker answers each id once,
by running it or by returning it, and repeats its answer for as long as the id stays listed. So
either side may miss any message.
"""

from __future__ import annotations

from typing import TypedDict

HOME = "/sweeplet"
"""An empty volume, in which the worker points `checkpoint` at each attempt's directory."""
FILES_DIR = f"{HOME}/files"
"""The Experiment's folder on the claim."""
QUEUE_FILE = f"{HOME}/queue/queue.json"

ABANDONED_SECONDS = 300
"""A worker that has been idle for this long leaves by itself, since the operator may be down."""
FAILURES_BEFORE_RETURN = 3
"""After so many in a row a worker returns what waits, so that a halt comes in time."""


class Launch(TypedDict, total=False):
    """How to run one attempt. `$(NAME)` and `$$` mean what they do to the kubelet."""

    command: list[str]
    env: list[tuple[str, str]]
    """Set in this order, over the container's own."""
    checkpoint: str
    """On a claim, the directory to make and to point at."""
    logs: str
    """Where to keep its output: a directory or a URL."""
    maxLogBytes: int
    prepare: list[str]
    """Runs first, in place of the init container that a pod of its own would have."""
    reload: bool
    """A script that serves must be loaded afresh for this attempt."""


class Entry(TypedDict, total=False):
    id: str
    launch: Launch
    """Without it, an attempt that has begun goes on, and any other is returned."""
    stop: bool


class Queue(TypedDict, total=False):
    attempts: list[Entry]
    """In the order in which they are to run. One that is no longer listed is stopped, since its
    Trial has been deleted, or is forgotten if it has not begun."""
    maxTrials: int
    """Once it has begun this many, the worker returns the rest and leaves."""
    lanes: int
    """How many of the worker's lanes may begin attempts. The first that is free takes the next."""
    leave: str
    """When it was told to leave, which it does as soon as nothing runs."""
    writtenAt: str
    """A kubelet can miss a change, and sees the next. So the same queue is written again."""
