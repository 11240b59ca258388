"""What a pod holds on its node, and for how long. Every time is one that the pod itself records."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any, Self

from sweeplet.api.usage import Amount, measure_pod

NAME_DIGITS = 6


@dataclass(frozen=True, kw_only=True, slots=True)
class Holding:
    id: str
    rate: Amount
    since: datetime
    """When the pod was given its node, so that pulling and init containers count."""
    until: datetime | None
    """When its last container ended."""
    deleted_at: datetime | None
    """When its deletion was asked for."""
    grace: timedelta

    @classmethod
    def from_api(cls, body: Mapping[str, Any]) -> Self | None:
        """Return it, or None for a pod that has no node or requests neither GPUs nor CPUs."""
        metadata, spec, status = body["metadata"], body["spec"], body.get("status") or {}
        conditions = status.get("conditions") or ()
        placed = (c for c in conditions if (c["type"], c["status"]) == ("PodScheduled", "True"))
        since = next((c.get("lastTransitionTime") for c in placed), None) or status.get("startTime")
        if not (since and (rate := measure_pod(spec))):
            return None
        grace = timedelta(seconds=metadata.get("deletionGracePeriodSeconds") or 0)
        deadline, until = metadata.get("deletionTimestamp"), _find_end(spec, status)
        return cls(
            id=identify_pod(metadata["name"]) + _hash(metadata["uid"])[:4],
            rate=rate,
            since=datetime.fromisoformat(since),
            until=datetime.fromisoformat(max(until, since)) if until is not None else None,
            deleted_at=datetime.fromisoformat(deadline) - grace if deadline else None,
            grace=grace,
        )

    def count_seconds(self, now: datetime, *, gone: bool, counted: int) -> int:
        """Return how long it has been held, given how much of that is counted already.

        A pod on a lost node never ends, so it counts until its deletion is overdue. One that went
        without an end counts for as long as it is known to have been there.
        """
        if self.until:
            return self.measure(self.until)
        if gone:
            return max(counted, self.measure(self.deleted_at or self.since))
        return self.measure(min(now, self.deleted_at + self.grace) if self.deleted_at else now)

    def measure(self, until: datetime) -> int:
        return max(0, int((until - self.since).total_seconds()))


def identify_pod(name: str) -> str:
    """Return how the ids of pods of this name begin. A restore can make a second such pod."""
    return _hash(name)[:NAME_DIGITS]


def _hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def _find_end(spec: Mapping[str, Any], status: Mapping[str, Any]) -> str | None:
    """Return when the pod ended. If no container says so, its last condition does."""
    own = status.get("containerStatuses") or ()
    states = [c.get("state", {}) for c in (*(status.get("initContainerStatuses") or ()), *own)]
    has_exited = len(own) >= len(spec["containers"]) and all("terminated" in s for s in states)
    if not (has_exited or status.get("phase") in ("Succeeded", "Failed")):
        return None
    ends = [state.get("terminated", {}).get("finishedAt") or "" for state in states]
    if not (own and all(end > "1971" for end in ends[-len(own) :])):
        ends += [each.get("lastTransitionTime") or "" for each in status.get("conditions") or ()]
    return max(ends, default="")
