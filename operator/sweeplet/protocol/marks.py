"""The lines with which a runner tells the operator that an attempt has begun or ended."""

from __future__ import annotations

from typing import Literal, TypedDict

REPEAT_SECONDS = 10
"""How often a worker repeats its mark for each id that its queue still lists."""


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
