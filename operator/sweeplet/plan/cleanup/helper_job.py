"""The Job that runs a helper pod in an Experiment's folder, and how far it has got."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.ownership import owner_reference
from sweeplet.api.trial import Checkpoint, Trial
from sweeplet.plan.actions import CreateJob
from sweeplet.plan.attempt.pod_fate import classify_pod
from sweeplet.plan.attempt.verdict import Disruption
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.workload.helper_pod import build_helper_pod
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import Pod
from sweeplet.workload.placeholders import escape_dollars
from sweeplet.workload.runner import build_runner_config_map, with_runner
from sweeplet.workload.storage import mount

FOLDER_DIR = "/sweeplet/files"
"""Where a helper Job sees the Experiment's folder, if that is on a claim."""
_DEADLINE_SECONDS = 3600
SLOW_START = timedelta(minutes=2)


def create_helper_job(
    experiment: Experiment,
    trial: Trial,
    folder: Checkpoint,
    *,
    task: str,
    on_claim: Sequence[str],
    at_url: Sequence[str],
    annotations: Json | None = None,
) -> CreateJob:
    """Return the Job that does a task in the Experiment's folder.

    On a claim it runs the command `on_claim`, which needs no Python and sees no other folder. For a
    URL it runs the runner's subcommand named `task`, with that URL and then `at_url`.
    """
    template = build_helper_pod(experiment, trial, task, credentials=bool(folder.url))
    if folder.url:
        template = with_runner(template, experiment, [task, folder.address, *at_url])
    else:
        pod, (container,) = template["spec"], template["spec"]["containers"]
        mount(pod, container, folder, FOLDER_DIR)
        container["command"] = [*map(escape_dollars, on_claim)]
    manifest = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": helper_job_name(experiment, task),
            "namespace": experiment.metadata.namespace,
            # Queueing systems read these from the Job.
            "labels": template["metadata"]["labels"],
            "annotations": template["metadata"]["annotations"] | (annotations or {}),
            "ownerReferences": [owner_reference(experiment)],
        },
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": _DEADLINE_SECONDS,
            "template": template,
        },
    }
    return CreateJob(None, manifest, (build_runner_config_map(experiment),) if folder.url else ())


def helper_job_name(experiment: Experiment, task: str) -> str:
    """A task's name has at most five letters, which is all that a Job's name has room for."""
    return f"{experiment.metadata.name}-{task}-{experiment.metadata.uid[:8]}"


@dataclass(frozen=True)
class HelperJob:
    job: Job
    pod: Pod | None

    @classmethod
    def find(cls, snapshot: Snapshot, name: str) -> Self | None:
        if (job := next((job for job in snapshot.jobs if job.name == name), None)) is None:
            return None
        pods = (pod for pod in snapshot.pods if pod.job_uid == job.uid)
        return cls(job, max(pods, key=lambda pod: pod.created_at, default=None))

    @property
    def has_succeeded(self) -> bool:
        """The pod counts too: a sidecar that a webhook adds would keep the Job from completing."""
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

    def explain_slow_start(self, now: datetime) -> str | None:
        """Why its pod has yet to start, if it has had time to."""
        job, pod = self.job, self.pod
        if self.has_succeeded or job.failure or job.suspended or (pod and pod.started_at):
            return None
        if now < job.created_at + SLOW_START:
            return None
        return str((pod and pod.waiting_reason) or "its pod has not started")
