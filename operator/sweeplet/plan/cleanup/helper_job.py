"""How far a helper Job has got. `workload/helper_jobs.py` builds them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from sweeplet.api.spec import ExperimentSpec
from sweeplet.plan.attempt.pod_fate import classify_pod
from sweeplet.plan.attempt.verdict import Disruption
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.workload.helper_jobs import HelperTask
from sweeplet.workload.observed.job import QUEUE_LABEL, Job
from sweeplet.workload.observed.pod import Pod

SLOW_START = timedelta(minutes=2)


@dataclass(frozen=True)
class HelperJob:
    job: Job
    pod: Pod | None

    @classmethod
    def find(cls, snapshot: Snapshot, task: HelperTask) -> Self | None:
        return cls.find_named(snapshot, task.name_job(snapshot.experiment))

    @classmethod
    def find_named(cls, snapshot: Snapshot, name: str) -> Self | None:
        if (job := next((job for job in snapshot.jobs if job.name == name), None)) is None:
            return None
        pods = (pod for pod in snapshot.pods if pod.job_uid == job.uid)
        return cls(job, max(pods, key=lambda pod: pod.created_at, default=None))

    @property
    def has_succeeded(self) -> bool:
        """Whether the Job or its container has, since an injected sidecar can keep a Job open."""
        return self.job.succeeded or bool(self.pod and self.pod.exit and self.pod.exit.code == 0)

    @property
    def failure(self) -> str | None:
        """Why it failed by itself. None also if the cluster took its pod away."""
        pod = self.pod
        if self.has_succeeded or pod is None:
            return None
        if isinstance(classify_pod(pod, pod.kubelet_reason), Disruption):
            return None
        if pod.exit:
            return pod.exit.message.strip().rpartition("\n")[2] or f"exit code {pod.exit.code}"
        return self.job.failure or None

    def is_in_old_queue(self, spec: ExperimentSpec) -> bool:
        """Whether it waits in a queue other than the one that the template names by now."""
        named = ((spec.template.get("metadata") or {}).get("labels") or {}).get(QUEUE_LABEL)
        is_plain = isinstance(named, str) and "$" not in named
        return self.job.suspended and is_plain and named != self.job.queue

    def explain_slow_start(self, now: datetime) -> str | None:
        """Return why its pod has yet to start, if it has had time to."""
        job, pod = self.job, self.pod
        if self.has_succeeded or job.failure or (pod and pod.started_at):
            return None
        if now < job.created_at + SLOW_START:
            return None
        if job.suspended:
            return job.explain_suspension()
        return str((pod and pod.waiting_reason) or "its pod has not started")
