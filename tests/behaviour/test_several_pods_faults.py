"""The cluster disturbs one pod of several. The attempt is free, whatever the others then do."""

from itertools import permutations

import pytest

from sweeplet.kube.api import JOB, POD
from tests.behaviour.disruptions import FAULTS as OF_ONE_POD
from tests.behaviour.disruptions import reboot
from tests.behaviour.restores import WAYS
from tests.behaviour.several_pods import (
    all_but,
    apply,
    await_ranks,
    for_long,
    in_step,
    list_running,
    operator_down,
)
from tests.sim.world import traceback


def cut_off_for(seconds):
    def strike(world, pod):
        world.cluster.unplug(pod.node.name)
        world.loop.call_later(seconds, world.cluster.plug, pod.node.name)

    return strike


FAULTS = {name: fault for name, fault in OF_ONE_POD.items() if name != "preempted"} | {
    "partition that heals": (cut_off_for(40), "NodeLost"),
    "partition that outlasts nodeLost": (cut_off_for(200), "NodeLost"),
}
OF_THE_JOB = ("Job deleted", "Job suspended")


def assert_rerun_for_free(world, outcomes):
    assert world.finish().holds("Complete")
    first, last = world.outcomes()
    assert (first in outcomes, last, world.values()) == (True, "Completed", [1]), first
    assert world.trial().counters.failures == 0
    assert world.trial().attempts[0].log == ""


@pytest.mark.slow
@pytest.mark.parametrize("rank", [0, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_any_rank_is_named_and_free(world, fault, rank):
    strike, outcome = FAULTS[fault]
    world.cluster.network.timeout_seconds = 25
    apply(world, timeouts={"nodeLost": "1m"})
    strike(world, await_ranks(world)[rank])
    assert_rerun_for_free(world, [outcome])
    message = world.trial().attempts[0].message
    assert message.startswith("The Job" if fault in OF_THE_JOB else f"Rank {rank}: "), message


@pytest.mark.slow
@pytest.mark.parametrize(("rank", "exit_code", "seconds"), [(0, 0, 8), (1, 0, 300), (2, 143, 50)])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_while_the_operator_is_down_is_free(world, fault, rank, exit_code, seconds):
    world.cluster.network.timeout_seconds = 5
    apply(world, timeouts={"nodeLost": "1m"})
    pods = await_ranks(world)
    for pod in pods:
        pod.process.sigterm_exit_code = exit_code
    with operator_down(world, seconds):
        FAULTS[fault][0](world, pods[rank])
    assert_rerun_for_free(world, ["Preempted", "NodeLost", "Lost"])


def test_an_eviction_that_only_the_job_remembers_names_no_other_rank(world):
    apply(world)
    pods = await_ranks(world)
    for pod in pods:
        pod.process.sigterm_seconds = 0
    with operator_down(world, 20):
        world.cluster.evict(pods[2])
        pods[0].delete()
    assert_rerun_for_free(world, ["Preempted"])
    assert world.trial().attempts[0].message.startswith(f"Pod {pods[2].name} ")


@pytest.mark.slow
@pytest.mark.parametrize("delays", list(permutations([0, 3, 14])), ids=str)
@pytest.mark.parametrize("fault", ["node pressure", "pod deleted"])
def test_the_ends_may_be_seen_in_any_order(world, fault, delays):
    apply(world)
    pods = await_ranks(world)
    for pod, delay in zip(pods, delays, strict=True):
        pod.process.unreported_seconds = delay
    FAULTS[fault][0](world, pods[1])
    assert_rerun_for_free(world, ["Preempted"])
    assert world.trial().attempts[0].message.startswith("Rank 1: ")


def test_a_node_that_dies_shows_even_if_the_peers_give_up_before_it_is_missed(world):
    world.cluster.network.timeout_seconds = 2
    apply(world, timeouts={"nodeLost": "1m"})
    world.cluster.power_off(await_ranks(world)[1].node.name)
    assert_rerun_for_free(world, ["NodeLost"])
    assert world.trial().attempts[0].rank is None


def test_a_peer_that_a_reboot_stranded_is_not_blamed_when_the_others_give_up_on_it(world):
    async def gives_up(process):
        await process.work(40)
        process.print(traceback("torch.distributed.DistStoreError: Timed out waiting for clients"))
        return 1

    world.cluster.add_nodes(2)
    world.cluster.nodes["node2"].lacks_image = True
    apply(world, 2, trainer=gives_up)
    world.run(20)
    late = next(pod for pod in world.cluster.pods.values() if not pod.is_running)
    late.node.lacks_image = False
    reboot(world, late)
    world.run(6)
    world.cluster.complain(late.body, "NetworkNotReady", "cni plugin not initialized")
    world.train_with(in_step)
    assert_rerun_for_free(world, ["NodeLost"])


def test_a_partition_that_leaves_no_trace_is_free(world):
    world.cluster.network.timeout_seconds = 2
    apply(world)
    cut_off_for(8)(world, await_ranks(world)[1])
    assert_rerun_for_free(world, ["Lost"])
    assert "Timed out waiting for recv" in world.trial().attempts[0].message


@pytest.mark.slow
def test_a_silent_node_is_named_and_waited_for_and_no_timeout_counts(world):
    world.cluster.network.timeout_seconds = 1800
    apply(world, trainer=for_long, timeouts={"nodeLost": "10m", "run": "7m"})
    node = await_ranks(world)[2].node.name
    world.cluster.unplug(node)
    world.run(500)
    assert world.trial().message.startswith(f"Node {node} is not answering")
    assert_rerun_for_free(world, ["NodeLost"])


def test_a_peer_on_a_silent_node_is_not_blamed_for_outlasting_rank_0(world):
    async def lingers(process):
        await in_step(process)
        await process.work(15)

    apply(world, trainer=all_but(1, lingers), timeouts={"peers": "1m", "nodeLost": "3m"})
    pods = await_ranks(world)
    world.until(lambda: not pods[0].is_running)
    world.cluster.power_off(pods[1].node.name)
    assert_rerun_for_free(world, ["NodeLost"])


def test_the_next_attempt_waits_for_the_slowest_pod_to_stop(world):
    apply(world)
    pods = await_ranks(world)
    pods[0].process.sigterm_seconds = 25
    world.cluster.evict(pods[2])
    world.run(20)
    assert (world.trial().phase, list_running(world)) == ("Stopping", pods[:1])
    assert world.until(lambda: len(list_running(world)) == 3) < 10


def test_a_node_that_refuses_one_pod_costs_nothing(world):
    world.cluster.nodes["node2"].refusals = 1
    apply(world)
    assert_rerun_for_free(world, ["Preempted"])


def test_a_rank_0_that_never_started_has_lost_no_report(world):
    async def train(process):
        await process.meet()
        process.print("step=100 loss=1\nstep=200 loss=2")

    best = [{"metric": "loss", "direction": "Minimize", "take": "Best"}]
    world.cluster.nodes["node1"].lacks_image = True
    apply(world, trainer=train, objectives=best, checkpoints={"claimName": "store"})
    world.until(lambda: len(list_running(world)) == 2)
    for pod in list_running(world):
        pod.process.sigterm_seconds = 5
    world.cluster.evict(next(pod for pod in world.cluster.pods.values() if pod.index == 0))
    world.cluster.nodes["node1"].lacks_image = False
    assert_rerun_for_free(world, ["Preempted"])


def test_a_recovered_trial_resumes_from_its_checkpoint(world):
    apply(world, checkpoints={"claimName": "store"})
    pods = await_ranks(world)
    world.until(lambda: len(pods[0].process.lines) == 2)
    world.cluster.evict(pods[1])
    assert_rerun_for_free(world, ["Preempted"])
    assert [len(process.lines) for process in world.cluster.processes[3:]] == [1, 1, 1]
    assert world.trial().curve.values == (3, 2, 1)


@pytest.mark.parametrize(("lag", "down"), [(0.01, 0), (5, 0), (0.01, 20)])
def test_a_job_that_its_queue_suspends_keeps_its_place(world, lag, down):
    apply(world)
    job = await_ranks(world)[0].job
    world.operator.watches[JOB].lag = lag
    with operator_down(world, down):
        world.cluster.suspend(job, "Preempted to accommodate a workload")
    world.run(60)
    assert "Preempted to accommodate a workload" in world.trial().message
    world.cluster.resume(job)
    assert_rerun_for_free(world, ["Preempted"])
    assert {attempt.job for attempt in world.trial().attempts} == {"exp-1-1"}


@pytest.mark.slow
@pytest.mark.parametrize(("down", "resumed_after"), [(0, 30), (10, 30), (10, 4)])
def test_a_suspended_job_with_a_finished_rank_is_replaced(world, down, resumed_after):
    """It would never make that rank's pod again."""

    async def lingers(process):
        process.sigterm_seconds = 20 if process.attempt == 1 and world.loop.time() > 5 else 0.5
        await in_step(process)
        await process.work(20)

    apply(world, 2, trainer=all_but(1, lingers))
    leader, _ = await_ranks(world, 2)
    world.until(lambda: not leader.holds_room)
    with operator_down(world, down):
        world.cluster.suspend(leader.job, "Preempted")
        world.loop.call_later(resumed_after, world.cluster.resume, leader.job)
    assert_rerun_for_free(world, ["Preempted", "Lost"])
    assert world.trial().attempts[-1].job == "exp-1-2"


def test_a_job_waits_in_its_queue_for_as_long_as_it_takes(world):
    world.cluster.suspends_new_jobs = True
    apply(world)
    world.run(900)
    assert (world.jobs(), world.store.list(POD)) == (["exp-1-1"], [])
    world.cluster.resume(world.store.get(JOB, "ml", "exp-1-1"))
    world.finish()
    assert world.outcomes() == ["Completed"]


@pytest.mark.slow
@WAYS
def test_a_restore_in_mid_run_costs_nothing(world, restore):
    apply(world, trainer=for_long, checkpoints={"claimName": "store"})
    await_ranks(world)
    world.run(120)
    restore(world)
    assert world.finish().holds("Complete")
    assert (world.values(), world.trial().counters.failures) == ([1], 0)
    assert len(world.store.list(POD)) == 3
