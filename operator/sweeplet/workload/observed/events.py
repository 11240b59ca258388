"""The facts that only Events hold, or only the wording of Kubernetes' messages."""

from collections.abc import Iterable
from typing import NamedTuple

from sweeplet.api.model import Json

TRYING_AGAIN = "Restarted"
"""Sweeplet's own reason for a sidecar that has crashed before, but may come up this time."""
_OWN_DISK_LIMITS = ("ephemeral local storage", "local ephemeral storage", "emptydir volume")
_COUNTED_WHEN_FINISHED = ("count/jobs.batch", "count/pods")
# Anything may post a Warning, and most, such as DNSConfigForming, hold nothing up.
_BLOCK_A_START = frozenset(
    {
        "Failed",
        "FailedAttachVolume",
        "FailedCreate",
        "FailedCreatePodContainer",
        "FailedCreatePodSandBox",
        "FailedMapVolume",
        "FailedMount",
        "FailedPrepareDynamicResources",
        "FailedSync",
        "FailedValidation",
        "NetworkNotReady",
    }
)


class ReasonMessage(NamedTuple):
    """A reason and a message, as conditions, Events and container states have them."""

    reason: str
    message: str = ""

    @property
    def is_disk_limit(self) -> bool:
        """Whether an eviction is for the pod's own disk limit. A full node has the same reason."""
        return any(words in self.message.lower() for words in _OWN_DISK_LIMITS)

    @property
    def is_root_refused(self) -> bool:
        """Whether the kubelet refuses a container because its image's user is, or may be, root."""
        return "runAsNonRoot" in self.message

    @property
    def is_not_found(self) -> bool:
        """Whether something that the pod names, such as its claim, does not exist."""
        return "not found" in self.message

    @property
    def blocks_start(self) -> bool:
        return self.reason in _BLOCK_A_START

    def __str__(self) -> str:
        return ": ".join(part for part in self if part)


def is_count_quota(refusal: str) -> bool:
    """Whether a refusal is for a quota that finished Jobs count against."""
    return "exceeded quota" in refusal and any(name in refusal for name in _COUNTED_WHEN_FINISHED)


def find_warning(events: Iterable[Json]) -> ReasonMessage | None:
    """Return the latest warning that no progress has followed, preferring one that blocks."""
    found = None
    for event in _in_order(events):
        if event.get("type") != "Warning":
            found = None
        elif _words(event).blocks_start or not (found and found.blocks_start):
            found = _words(event)
    return found


def find_suspension(events: Iterable[Json]) -> ReasonMessage | None:
    """Return why Kueue last stopped a Job, unless it has started the Job since."""
    turns = [_words(e) for e in _in_order(events) if e.get("reason") in ("Started", "Stopped")]
    return turns[-1] if turns and turns[-1].reason == "Stopped" else None


def _in_order(events: Iterable[Json]) -> list[Json]:
    return sorted(events, key=lambda event: int(event["metadata"]["resourceVersion"]))


def _words(event: Json) -> ReasonMessage:
    return ReasonMessage(event.get("reason", ""), event.get("message", ""))
