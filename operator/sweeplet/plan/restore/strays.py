"""The Jobs and pods that a restore makes again, with no owner.

They repeat attempts that are over or lost, so they are deleted, and nothing is read from them.
A user's own may have the same labels, as a copy made for debugging does, so only the name tells.
"""

import re

from sweeplet.plan.actions import DeleteJob, DeletePods
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.workload.observed.pod import Pod

# What follows the Experiment's name. Kubernetes ends a pod's with five characters but no vowel.
# It first cuts the Job's name to 58 characters, which may take five from the key, or the
# attempt's number from before a rank.
_JOB = "-([0-9]+-[0-9]+|(clean|check|tell)-[0-9a-f]{8}|worker-[0-9a-f]{7})"
_POD = (
    "-([0-9]+--?[0-9]+|(clean|check|tell)-[0-9a-f]{3,8}|worker-[0-9a-f]{2,7})"
    "(-[0-9]+)?-?[b-df-hj-np-tv-z0-9]{5}"
)


def delete_strays(snapshot: Snapshot) -> list[DeleteJob | DeletePods]:
    ownerless = (job for job in snapshot.jobs if job.owner_uid is None and not job.deleting)
    jobs = [job for job in ownerless if _is_named(job.name, _JOB, snapshot)]
    pods = [pod for pod in snapshot.pods if pod.job_uid is None and _is_ours(pod, snapshot)]
    return [
        *map(DeleteJob, jobs),
        *(DeletePods((p,)) for p in pods if not (p.deleted_at or p.gone)),
    ]


def is_a_stray_running(snapshot: Snapshot) -> bool:
    """Whether a stray pod still runs, and so may write to a folder that a trial will read."""
    owned = {job.uid for job in snapshot.jobs if job.owner_uid}
    return any(
        _is_ours(pod, snapshot)
        and pod.job_uid not in owned
        and not pod.is_over
        and not (pod.deleted_at and pod.deleted_at <= snapshot.now)
        for pod in snapshot.pods
    )


def _is_ours(pod: Pod, snapshot: Snapshot) -> bool:
    return bool(pod.container) and _is_named(pod.name, _POD, snapshot)


def _is_named(name: str, ending: str, snapshot: Snapshot) -> bool:
    return re.fullmatch(re.escape(snapshot.experiment.metadata.name) + ending, name) is not None
