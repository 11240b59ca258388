"""What a worker and the operator agree on: the queue that goes in, and the marks that come out.

The queue lists the worker's open attempts, and is rewritten whole. A worker answers each id once,
by running it or by returning it, and repeats its answer for as long as the id stays listed. So
either side may miss any message.
"""

from __future__ import annotations

from typing import Literal, TypedDict

HOME = "/sweeplet"
"""An empty volume, in which the worker points `checkpoint` at each attempt's directory."""
FILES_DIR = f"{HOME}/files"
"""The Experiment's folder on the claim."""
QUEUE_FILE = f"{HOME}/queue/queue.json"
PROBE_PREFIX = "SWEEPLET_PROBE_"
"""With NAME after it, a variable set to `$(NAME)`. The kubelet leaves that as it is if only the
image sets NAME, which a worker has no other way to tell."""

REPEAT_SECONDS = 10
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
    leave: str
    """When it was told to leave, which it does as soon as nothing runs."""
    writtenAt: str
    """A kubelet can miss a change, and sees the next. So the same queue is written again."""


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
    """How many attempts the worker has begun."""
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
