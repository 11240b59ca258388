"""Why Kueue has not admitted a trial's Job."""

import pytest

from sweeplet.controller.reconcile.admission_reader import WORKLOADS
from sweeplet.kube.api import CONFIG_MAP, JOB, Forbidden, NotServed
from tests.behaviour.cleanups import folders, keep
from tests.sim.world import NAMESPACE, grid, template

NO_QUEUE = "LocalQueue reserch doesn't exist"
NO_QUOTA = {"conditions": [{"type": "QuotaReserved", "status": "False", "message": NO_QUEUE}]}
CHECKED = {
    "conditions": [{"type": "QuotaReserved", "status": "True", "message": "Quota reserved"}],
    "admissionChecks": [{"name": "gpus", "state": "Pending", "message": "No capacity"}],
}
EVICTED = {
    "conditions": [
        {"type": "QuotaReserved", "status": "True", "message": "Quota reserved"},
        {"type": "Evicted", "status": "True", "message": "Preempted"},
    ]
}


def in_queue(name):
    labels = {"kueue.x-k8s.io/queue-name": name}
    return {"template": template(command=["train"]) | {"metadata": {"labels": labels}}}


def queue_a_job(world, status=None, kind=WORKLOADS[0], **spec):
    world.apply(**in_queue("reserch"), **spec)
    return hold_next_job(world, status, kind)


def hold_next_job(world, status, kind=WORKLOADS[0]):
    """Suspend the Jobs of the misspelt queue as Kueue's webhook does, and give one a Workload."""
    admit = world.store.admit

    def suspend(kind, body):
        admit(kind, body)
        if kind == JOB and "reserch" in body["metadata"]["labels"].values():
            body["spec"]["suspend"] = True

    world.store.admit = suspend
    world.until(lambda: any(job["spec"].get("suspend") for job in world.store.list(JOB)))
    (job,) = (job for job in world.store.list(JOB) if job["spec"].get("suspend"))
    if status:
        labels = {"kueue.x-k8s.io/job-uid": job["metadata"]["uid"]}
        metadata = {"name": "job-exp", "namespace": NAMESPACE, "labels": labels}
        world.store.create(kind, {"metadata": metadata, "status": status})
    return job


@pytest.mark.parametrize(
    ("status", "why"),
    [
        (NO_QUOTA, NO_QUEUE),
        (CHECKED, "admission check gpus is Pending: No capacity"),
        (EVICTED, "Preempted"),
    ],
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


def test_an_install_says_why_it_waits_and_heeds_the_limit_on_that(world):
    world.store.create(CONFIG_MAP, {"metadata": {"name": "one", "namespace": NAMESPACE}})
    code = {"configMap": "one", "requirements": "requirements.txt"}
    queue_a_job(world, NO_QUOTA, code=code, timeouts={"schedule": "2m"})
    world.run(40)
    assert f"Queue reserch has not admitted its Job: {NO_QUEUE}" in world.status().message
    world.run(100)
    assert "could not be installed: Queue reserch" in world.status().message


def test_a_clean_up_keeps_its_place_says_why_and_follows_a_corrected_queue(world):
    world.apply(**grid(2), checkpoints={"claimName": "store"}, **in_queue("reserch"))
    world.finish()
    world.edit(**keep(1))
    job = hold_next_job(world, NO_QUOTA)
    world.run(1200)
    assert any(NO_QUEUE in each.message for each in world.status().warnings)
    assert job["metadata"]["uid"] in [each["metadata"]["uid"] for each in world.store.list(JOB)]
    world.edit(**in_queue("research"))
    world.run(120)
    assert folders(world) == ["1-1"]
