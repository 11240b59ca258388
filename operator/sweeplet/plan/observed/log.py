"""What has been read of an attempt's output."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from sweeplet.logs import ReportedMetrics


@dataclass(frozen=True, kw_only=True)
class LogError:
    """Why several reads of a log in a row have failed."""

    message: str
    since: datetime
    hits_every_pod: bool
    """The API server itself refuses, or does not answer."""


@dataclass(frozen=True, kw_only=True)
class ObservedLog:
    reports: ReportedMetrics
    tail: str = ""
    runner_notes: Mapping[str, str] = field(default_factory=dict)
    reported_at: datetime | None = None
    live: bool = False
    """The log is being followed, and the reader has caught up."""
    done: bool = False
    """The container has ended, and nothing more will be read."""
    error: LogError | None = None
