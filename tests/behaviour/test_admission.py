"""Why Kueue has not admitted a trial's Job."""

import pytest

from sweeplet.controller.reconcile.admission_reader import WORKLOADS
from sweeplet.kube.api import JOB, Forbidden, NotServed
from tests.sim.world import NAMESPACE, template

NO_QUEUE = "LocalQueue reserch doesn't exist"
NO_QUOTA = {"conditions": [{"type": "QuotaReserved", "status": "False", "message": NO_QUEUE}]}
CHECKED = {
    "conditions": [{"type": "QuotaReserved", "status": "True", "message": "Quota reserved"}],
    "admissionChecks": [{"name": "gpus", "state": "Pending", "message": "No capacity"}],
}


def queue_a_job(world, status=None, kind=WORKLOADS[0]):
    """Suspend each new Job as Kueue's webhook does, and give the first a Workload."""
    admit = world.store.admit

    def suspend(kind, body):
        admit(kind, body)
        if kind == JOB:
            body["spec"]["suspend"] = True

    world.store.admit = suspend
    labels = {"kueue.x-k8s.io/queue-name": "reserch"}
    world.apply(template=template() | {"metadata": {"labels": labels}})
    world.until(world.jobs)
    (job,) = world.store.list(JOB)
    if status:
        labels = {"kueue.x-k8s.io/job-uid": job["metadata"]["uid"]}
        metadata = {"name": "job-exp", "namespace": NAMESPACE, "labels": labels}
        world.store.create(kind, {"metadata": metadata, "status": status})
    return job


@pytest.mark.parametrize(
    ("status", "why"),
    [(NO_QUOTA, NO_QUEUE), (CHECKED, "admission check gpus is Pending: No capacity")],
)
def test_the_trial_and_the_experiment_quote_the_workload(world, status, why):
    job = queue_a_job(world, status)
    world.run(20)
    assert world.trial().message == f"Queue reserch has not admitted its Job: {why}"
    assert why in world.status().message
    world.cluster.resume(job)
    assert world.finish().holds("Complete")


def test_an_older_kueue_is_read_in_its_own_version(world):
    world.operator.api.fail("read", WORKLOADS[0], NotServed("unknown"), seconds=60)
    queue_a_job(world, NO_QUOTA, WORKLOADS[1])
    world.run(20)
    assert NO_QUEUE in world.trial().message


def test_a_job_that_got_no_workload_is_explained_by_its_events(world):
    world.cluster.complain(queue_a_job(world), "WorkloadPriorityClassNotFound", "no class hihg")
    world.run(20)
    assert "no class hihg" in world.trial().message


def test_a_workload_that_cannot_be_read_holds_nothing_up(world):
    world.operator.api.fail("read", WORKLOADS[0], Forbidden("forbidden"), seconds=60)
    job = queue_a_job(world)
    world.run(20)
    assert "cannot read its Workload: forbidden" in world.trial().message
    world.cluster.resume(job)
    assert world.finish().holds("Complete")
