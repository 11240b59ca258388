"""A worker: its Job, its pod, the queue that it was given and what its log says."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from pydantic import AwareDatetime, BaseModel, ValidationError

from sweeplet.api.model import Json
from sweeplet.plan.observed.log import FramedLog
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import Pod


class StoredQueue(NamedTuple):
    entries: Mapping[str, Json]
    """By id."""
    max_trials: int | None = None
    told_to_leave_at: datetime | None = None
    written_at: datetime | None = None
    lanes: int = 1


@dataclass(frozen=True, kw_only=True)
class Worker:
    job: Job
    pod: Pod | None
    """The newest, since a Job that was suspended has had others."""
    log: FramedLog

    @property
    def is_at_work(self) -> bool:
        """Whether it has a pod that has not ended, or is yet to get one."""
        has_ended = self.pod.is_over if self.pod else self.job.lost_a_pod
        return not (has_ended or self.job.deleting)

    @property
    def is_listening(self) -> bool:
        """Whether it runs undisturbed, and so will answer what is put in its queue."""
        pod = self.pod
        if pod is None or not (self.is_at_work and pod.started_at) or self.job.suspended:
            return False
        return not (pod.disturbance or pod.unreachable_since or self.log.error)

    @property
    def busy_since(self) -> datetime | None:
        """Since when it has had no lane free."""
        return self.log.busy_since if self.log.busy_lanes >= self.queue.lanes else None

    @cached_property
    def queue(self) -> StoredQueue:
        return _read_queue(self.pod.queue if self.pod else "")


class _Annotation(BaseModel):
    attempts: list[Json] = []
    maxTrials: int | None = None
    lanes: int = 1
    leave: AwareDatetime | None = None
    writtenAt: AwareDatetime | None = None


def _read_queue(text: str) -> StoredQueue:
    """Parse the queue annotation. An invalid one counts as empty, and so is written again."""
    try:
        queue = _Annotation.model_validate_json(text)
    except ValidationError:
        return StoredQueue({})
    entries = {str(entry.get("id")): entry for entry in queue.attempts}
    return StoredQueue(entries, queue.maxTrials, queue.leave, queue.writtenAt, queue.lanes)
