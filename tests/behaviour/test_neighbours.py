"""Sidecars, quotas, queues and autoscalers."""

import pytest

from sweeplet.kube.api import EVENT, JOB, POD
from tests.sim.world import grid, prints, template

DEACTIVATED = "The workload is deactivated due to exceeding the maximum execution time"


def the_job(world):
    (job,) = world.store.list(JOB)
    return job


def suspend_running_job(world, why="Preempted to accommodate a workload"):
    world.await_running()
    job = the_job(world)
    world.cluster.suspend(job, why)
    return job


@pytest.mark.slow
@pytest.mark.parametrize("exit_code", [0, 1])
def test_jobs_with_a_native_sidecar_are_kept(world, exit_code):
    world.train_with(prints("loss=1", exit_code=exit_code))
    pod = template()
    pod["spec"]["initContainers"] = [{"name": "proxy", "image": "p:1", "restartPolicy": "Always"}]
    world.apply(**grid(3), template=pod, keepJobs=2)
    world.finish()
    world.run(60)
    assert len(world.jobs()) == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", [JOB, POD], ids=["jobs", "pods"])
def test_kept_jobs_make_way_under_a_quota_one_at_a_time(world, kind):
    world.cluster.count_quotas[kind] = 3
    world.apply(**grid(5))
    assert world.finish().holds("Complete")
    assert world.jobs() == ["exp-1-1", "exp-4-1", "exp-5-1"]


def test_a_quota_that_no_finished_job_counts_against_costs_no_log(world):
    world.apply(**grid(2))
    world.await_running(1)
    world.cluster.quota_is_full = True
    world.run(600)
    assert world.jobs() == ["exp-1-1", "exp-2-1"]


def test_a_quota_filled_by_another_experiment_points_to_its_kept_jobs(world):
    world.cluster.count_quotas[JOB] = 1
    world.apply("old")
    world.finish("old")
    world.apply(template=template(args=["${params}"]))
    world.run(60)
    assert ["keepJobs" in warning.message for warning in world.status().warnings] == [True]
    world.edit("old", keepJobs=0)
    assert world.finish().warnings == ()


@pytest.mark.parametrize("sigterm_exit_code", [0, 143])
def test_a_job_that_its_queue_stopped_stays_stopped_and_says_why(world, sigterm_exit_code):
    world.apply(**grid(2))
    world.await_running().process.sigterm_exit_code = sigterm_exit_code
    job = suspend_running_job(world, DEACTIVATED)
    world.run(60)
    for event in world.store.list(EVENT):
        world.delete(EVENT, event["metadata"]["name"])
    world.operator.stop()
    world.operator.start()
    world.run(600)
    assert the_job(world)["metadata"]["uid"] == job["metadata"]["uid"]
    assert (world.outcomes(), len(world.cluster.processes)) == (["Preempted", None], 1)
    assert DEACTIVATED in world.trial().message
    assert DEACTIVATED in world.status().message


@pytest.mark.slow
def test_a_preempted_job_keeps_its_place_however_often(world):
    world.train_with(lambda process: process.print("up") or process.work(3600))
    world.apply(failurePolicy={"maxDisruptions": 100})
    for _ in range(40):
        job = suspend_running_job(world)
        world.run(10)
        world.cluster.resume(job)
    world.train_with(prints("loss=1"))
    world.finish()
    assert (world.jobs(), world.values()) == (["exp-1-1"], [1])
    assert world.trial().counters.disruptions == 40
    assert [reason for reason, _ in world.events("exp-1")] == ["Preempted"] * 40


@pytest.mark.parametrize("seconds", [3, 60], ids=["running", "finished"])
def test_a_job_that_was_resumed_while_the_operator_was_down_goes_on(world, seconds):
    world.apply(checkpoints={"claimName": "store"})
    world.await_running()
    world.operator.stop()
    job = suspend_running_job(world)
    world.run(5)
    world.cluster.resume(job)
    world.run(seconds)
    world.operator.start()
    world.finish()
    assert (world.outcomes(), world.jobs()) == (["Preempted", "Completed"], ["exp-1-1"])


@pytest.mark.parametrize("how", ["delete", "template"])
def test_a_stopped_job_can_be_replaced(world, how):
    world.apply()
    suspend_running_job(world, DEACTIVATED)
    world.run(30)
    if how == "delete":
        world.delete(JOB, "exp-1-1")
    else:
        world.edit(template=template(args=["longer"]))
    world.finish()
    assert (world.jobs(), world.values()) == (["exp-1-3"], [1])


def test_only_the_annotations_for_kueue_reach_the_job(world):
    kueue = {"provreq.kueue.x-k8s.io/maxRunDurationSeconds": "600", "kueue.x-k8s.io/a": "b"}
    others = {"sidecar.istio.io/inject": "true", "notkueue.x-k8s.io/a": "b"}
    world.apply(template=template() | {"metadata": {"annotations": kueue | others}})
    world.finish()
    assert the_job(world)["metadata"]["annotations"] == kueue


def test_an_avoided_node_is_no_requirement_that_karpenter_would_refuse(world):
    world.train_with(prints("", exit_code=1))
    rule = {"reason": "Error", "retries": 2, "avoidNode": True}
    world.apply(failurePolicy={"rules": [rule]})
    world.finish()
    first, second, _ = (attempt.node for attempt in world.trial().attempts)
    assert first != second
    affinity = world.store.get(JOB, "ml", "exp-1-3")["spec"]["template"]["spec"]["affinity"]
    assert list(affinity["nodeAffinity"]) == ["preferredDuringSchedulingIgnoredDuringExecution"]
