"""A Job, reduced to the facts that decisions rest on."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from sweeplet.api.names import (
    DELETES_ANNOTATION,
    LANES_ANNOTATION,
    RUNNER_ANNOTATION,
    TEMPLATE_HASH_ANNOTATION,
)
from sweeplet.api.ownership import owner_uid

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


@dataclass(frozen=True, kw_only=True, slots=True)
class Job:
    name: str
    uid: str
    owner_uid: str | None
    created_at: datetime
    deleting: bool
    suspended: bool
    queue: str | None = None
    """The Kueue queue that it names."""
    not_admitted: str = ""
    """Why that queue keeps it suspended, once that has been read."""
    resuming: bool
    """Its suspension is lifted, and its status does not say so yet."""
    resumed_at: datetime | None
    """When it last started after a suspension."""
    lost_a_pod: bool
    """It has counted a pod as ended, which may be gone by now."""
    ended_pods: int
    pod_was_disrupted: bool
    """Its failure came from the `FailJob` rule for the DisruptionTarget condition."""
    failure: str
    """The message of its failure, which the Job's `FailJob` rule fills with a disruption."""
    succeeded: bool
    deletes: frozenset[str]
    """For a clean-up Job, the checkpoint paths that it was made to delete."""
    worker_template: str | None
    """For a worker, the hash of the template that it was made from."""
    lanes: int = 1
    """For a worker, how many attempts it can run at once."""
    runner_version: int = 0
    """The protocol of the runner in its pods, or 0."""

    def explain_suspension(self) -> str:
        if self.not_admitted:
            return f"Queue {self.queue} has not admitted its Job: {self.not_admitted}"
        return "Its Job is suspended, as by a queue that has not admitted it yet"

    @classmethod
    def from_api(cls, body: Mapping[str, Any]) -> Self:
        metadata, status = body["metadata"], body.get("status") or {}
        conditions = {c["type"]: c for c in status.get("conditions") or () if c["status"] == "True"}
        failure = conditions.get("Failed") or conditions.get("FailureTarget") or {}
        was_suspended = any(c["type"] == "Suspended" for c in status.get("conditions") or ())
        resumed_at = status.get("startTime") if was_suspended else None
        annotations = metadata.get("annotations", {})
        return cls(
            name=metadata["name"],
            uid=metadata["uid"],
            owner_uid=owner_uid(body),
            created_at=datetime.fromisoformat(metadata["creationTimestamp"]),
            deleting="deletionTimestamp" in metadata,
            suspended=bool(body["spec"].get("suspend")),
            queue=metadata.get("labels", {}).get(QUEUE_LABEL),
            resuming="Suspended" in conditions and not body["spec"].get("suspend"),
            resumed_at=datetime.fromisoformat(resumed_at) if resumed_at else None,
            lost_a_pod=bool(status.get("failed") or status.get("succeeded") or failure),
            ended_pods=status.get("failed", 0) + status.get("succeeded", 0),
            pod_was_disrupted="DisruptionTarget" in failure.get("message", ""),
            failure=failure.get("message", ""),
            succeeded=bool(status.get("succeeded")),
            deletes=frozenset(annotations.get(DELETES_ANNOTATION, "").split()),
            worker_template=annotations.get(TEMPLATE_HASH_ANNOTATION),
            lanes=int(lanes) if (lanes := annotations.get(LANES_ANNOTATION, "")).isdecimal() else 1,
            runner_version=read_runner_version(body["spec"].get("template", {})),
        )


def read_runner_version(pod: Mapping[str, Any]) -> int:
    """Return the protocol that the runner of a pod or a pod template speaks, or 0."""
    text = str(((pod.get("metadata") or {}).get("annotations") or {}).get(RUNNER_ANNOTATION))
    return int(text) if text.isdecimal() else 0
