"""What has been read of a worker's log: a frame for each attempt, and how the worker is doing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sweeplet.plan.observed.log import LogError, ObservedLog
from sweeplet.runner.worker_protocol import Mark


@dataclass(frozen=True, kw_only=True)
class Frame:
    """One attempt's part of the log."""

    mark: Mark
    """The latest: a begin while it runs, and then an end or a return."""
    log: ObservedLog
    """It is done once the end has been read, or the worker's log is."""


@dataclass(frozen=True, kw_only=True)
class WorkerLog:
    frames: Mapping[str, Frame] = field(default_factory=dict)
    """Those of the open attempts of which a mark has been read, by id."""
    count: int = 0
    """How many attempts the worker has begun."""
    pace: timedelta | None = None
    """How long its last few attempts took, on average. None unless the last one exited with 0."""
    busy_since: datetime | None = None
    """When the attempt that it is running began."""
    idle_since: datetime | None = None
    """When its last attempt ended, unless another has begun."""
    done: bool = False
    """The container has ended, and nothing more will be read."""
    whole: bool = False
    """It is done, and no part was missed. So an attempt with no frame never began."""
    error: LogError | None = None
