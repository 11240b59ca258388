"""Every phase against every state of Job and pod: each pair has a next step or a stated wait."""

import itertools
from dataclasses import replace
from datetime import timedelta

import pytest

from sweeplet.api.attempt import NextAttempt, StopCause, Trigger
from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import INACTIVE, Phase, Trial
from sweeplet.logs import ReportedMetrics
from sweeplet.plan.actions import CreateJob, DeleteJob, WriteStatus
from sweeplet.plan.observed.attempt import ObservedPod
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.planner import plan_experiment
from sweeplet.plan.trial.start_attempt import start_attempt
from sweeplet.plan.trial.stop_attempt import stop_attempt
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary, pack
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import Pod
from tests.sim.clock import EPOCH
from tests.sim.world import grid, manifest

THEN = f"{EPOCH:%FT%TZ}"
EXPERIMENT = Experiment.from_api(
    manifest(**grid(2), fidelity={"name": "epoch", "max": 9}) | {"status": {"lastTrialNumber": 1}}
)
NEW = Trial.from_api(
    {
        "metadata": {"name": "exp-1", "uid": "trial"},
        "spec": {"experiment": "exp", "number": 1, "parameters": {"x": 1}, "seed": 1},
        "status": {"fidelity": 9},
    }
)


def with_attempt(status, **facts):
    return status.but(attempts=(status.attempts[0].but(**facts),))


OPENED = start_attempt(NEW, EXPERIMENT, now=EPOCH)
SEEN = with_attempt(OPENED, job_uid="job")
RUNNING = with_attempt(SEEN, pod="pod", node="node", started_at=EPOCH).but(phase=Phase.RUNNING)
CLOSED = with_attempt(RUNNING, outcome="Preempted")
STATUSES = {
    "new": NEW.status,
    "opened": OPENED,
    "Job seen": SEEN,
    "running": RUNNING,
    "to recover": CLOSED.but(
        phase=Phase.PENDING, next_attempt=NextAttempt(trigger=Trigger.RECOVERY)
    ),
    **{
        f"stopping {name} for {cause}": stop_attempt(status, cause, "Stopping")
        for name, status in [("unstarted", OPENED), ("running", RUNNING)]
        for cause in StopCause
    },
    **{
        phase.value: CLOSED.but(phase=phase)
        for phase in Phase
        if phase not in (Phase.PENDING, Phase.RUNNING, Phase.STOPPING)
    },
}


def job(*, metadata=None, suspend=False, **status):
    owners = [{"uid": "trial", "controller": True}]
    known = {"name": "exp-1-1", "uid": "job", "creationTimestamp": THEN, "ownerReferences": owners}
    metadata = known | (metadata or {})
    return Job.from_api({"metadata": metadata, "spec": {"suspend": suspend}, "status": status})


def condition(kind, status="True", **more):
    return {"type": kind, "status": status, "lastTransitionTime": THEN, **more}


def pod(phase, state=None, *, deleting=False, **status):
    metadata = {"name": "pod", "uid": "pod", "creationTimestamp": THEN}
    metadata["annotations"] = {"sweeplet.dev/container": "train"}
    metadata["ownerReferences"] = [{"uid": "job", "controller": True}]
    status |= {"phase": phase, "containerStatuses": [{"name": "train", "state": state or {}}]}
    return Pod.from_api(
        {
            "metadata": metadata | ({"deletionTimestamp": THEN} if deleting else {}),
            "spec": {"containers": [{"name": "train"}], "nodeName": "node" if state else None},
            "status": status,
        }
    )


def ended(code, reason=""):
    return {
        "terminated": {"exitCode": code, "reason": reason, "startedAt": THEN, "finishedAt": THEN}
    }


RUNS = {"running": {"startedAt": THEN}}
EVICTED = [condition("DisruptionTarget", reason="EvictionByEvictionAPI")]
JOBS = {
    "absent": None,
    "active": job(),
    "suspended": job(suspend=True),
    "deleting": job(metadata={"deletionTimestamp": THEN}),
    "complete": job(succeeded=1),
    "failed": job(failed=1, conditions=[condition("Failed", message="exit code 1")]),
}
PODS = {
    "absent": None,
    "new": pod("Pending"),
    "unschedulable": pod(
        "Pending", conditions=[condition("PodScheduled", "False", reason="Unschedulable")]
    ),
    "creating": pod("Pending", {"waiting": {"reason": "ContainerCreating"}}),
    "bad image": pod("Pending", {"waiting": {"reason": "ImagePullBackOff"}}),
    "deleting unstarted": pod("Pending", {"waiting": {}}, deleting=True),
    "refused": pod("Failed", reason="OutOfcpu"),
    "failed with no word": pod("Failed"),
    "running": pod("Running", RUNS),
    "terminating": pod("Running", RUNS, deleting=True),
    "silent": pod(
        "Running", RUNS, conditions=[condition("Ready", "False"), condition("ContainersReady")]
    ),
    "gone while running": replace(pod("Running", RUNS), gone=True),
    "exited": pod("Running", ended(0)),
    "succeeded": pod("Succeeded", ended(0)),
    "crashed": pod("Failed", ended(1)),
    "out of memory": pod("Failed", ended(137, "OOMKilled")),
    "rebooted": pod("Failed", ended(255, "Unknown")),
    "evicted with 0": pod("Succeeded", ended(0), conditions=EVICTED),
    "deleted with 0": pod("Succeeded", ended(0), deleting=True),
    "past its deadline": pod("Failed", ended(0), reason="DeadlineExceeded"),
}
UNDISTURBED_RESULTS = {"exited", "succeeded"}


def follow(status, job, pod):
    """Plan and store for a day in which the cluster does nothing. Returns where that leads."""
    now, acted = EPOCH, False
    while now < EPOCH + timedelta(days=1):
        log = pod and ObservedLog(reports=ReportedMetrics(latest={"loss": 1}), done=pod.is_over)
        trial = NEW.but(status=status)
        record = TrialSummary.of(trial, EXPERIMENT.spec, pack(trial.to_json()))
        decided = plan_experiment(
            Snapshot(
                now=now,
                experiment=EXPERIMENT,
                index=TrialIndex(EXPERIMENT.spec, [record]),
                live={} if record.packed else {1: trial},
                attempts={1: ObservedPod(job=job, pod=pod, log=log)},
                jobs=[job] if job else [],
                pods=[pod] if pod else [],
            )
        )
        assert not decided.errors
        acted = any(isinstance(action, CreateJob | DeleteJob) for action in decided.actions)
        stored = [action.status for action in decided.actions if isinstance(action, WriteStatus)]
        if stored and bool(stored[0].open_attempt) != bool(status.open_attempt):
            return stored[0], "moved on"
        if stored:
            assert stored[0] != status
            status = stored[0]
        elif acted or decided.requeue_at is None:
            break
        else:
            assert decided.requeue_at > now
            now = max(decided.requeue_at, now + (now - EPOCH) * 8)
    return status, "acts" if acted else "waits"


@pytest.mark.slow
@pytest.mark.parametrize("name", STATUSES)
def test_each_pair_has_a_next_step_or_a_stated_wait(name):
    for (job_is, job), (pod_is, pod) in itertools.product(JOBS.items(), PODS.items()):
        before, case = STATUSES[name], f"Job {job_is}, pod {pod_is}"
        after, what = follow(before, job, pod)
        if before.phase in INACTIVE:
            assert after == before, case
        elif what == "waits":
            # Only something that the cluster has yet to do is worth waiting for.
            assert not (pod and (pod.is_over or pod.deleted_at or pod.unreachable_since)), case
            assert pod or (job and not job.lost_a_pod), case
            assert (
                after.message
                or (after.phase, pod_is) == (Phase.RUNNING, "running")
                or (after.phase is Phase.RUNNING and not pod.started_at)
            ), case
            assert after.phase is not Phase.STOPPING or job is None or job.deleting, case
        elif before.open_attempt:
            assert (after.phase is Phase.SUCCEEDED) == (pod_is in UNDISTURBED_RESULTS), case
