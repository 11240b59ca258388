"""Deleting the pods that a kubelet will neither start nor end, so that their work runs again.

A pod that may not restart gets no second sandbox once it has had a container. If its node reboots
before the last of them has started, it stays Pending for ever: kubernetes/kubernetes#118321.
"""

from collections.abc import Iterator

from sweeplet.plan.actions import DeletePods, TrialPlan
from sweeplet.plan.attempt.pod_fate import FINAL_PHASE_TIMEOUT
from sweeplet.plan.observed.snapshot import Snapshot


def delete_stranded_pods(snapshot: Snapshot) -> Iterator[TrialPlan]:
    """Delete each after a wait, since a pod that its kubelet is ending looks the same at first."""
    owned = {job.uid for job in snapshot.jobs if job.owner_uid}
    for pod in snapshot.pods:
        if pod.stranded_since and pod.job_uid in owned and not (pod.deleted_at or pod.gone):
            due = pod.stranded_since + FINAL_PHASE_TIMEOUT
            yield TrialPlan(DeletePods((pod,))) if snapshot.now >= due else TrialPlan(None, due)
