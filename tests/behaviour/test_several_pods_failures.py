"""One rank fails by itself. The Trial tells of that rank, and not of what the others then did."""

from itertools import permutations

import pytest

from sweeplet.kube.api import POD
from tests.behaviour.several_pods import (
    KEY_ERROR,
    all_but,
    apply,
    await_ranks,
    crash,
    in_step,
    list_running,
    operator_down,
)
from tests.sim.kubelet import BAD_COMMAND
from tests.sim.peers import TIMED_OUT, PeerError
from tests.sim.process import OutOfMemory
from tests.sim.world import grid, template, traceback

DOWN = pytest.mark.parametrize("down", [0, 100])


def assert_blames_the_key_error(world, pod):
    world.finish()
    failure, (attempt,) = world.trial().failure, world.trial().attempts
    assert failure.message == f"Rank {pod.index}: {KEY_ERROR} (train.py:3)"
    assert (failure.reason, failure.type, failure.exit_code) == ("Error", "KeyError", 1)
    assert failure.log == traceback(KEY_ERROR)
    assert (attempt.rank, attempt.pod, attempt.node) == (pod.index, pod.name, pod.node.name)
    world.run(30)
    assert pod.name in world.cluster.pods, "its log is still there"
    assert not list_running(world)


@pytest.mark.slow
@DOWN
@pytest.mark.parametrize("peers", ["crash", "time out", "hang"])
@pytest.mark.parametrize("rank", [2, pytest.param(0, marks=pytest.mark.slow)])
def test_the_rank_that_raised_is_blamed(world, rank, peers, down):
    world.cluster.network.resets_connections = peers == "crash"
    world.cluster.network.timeout_seconds = 1800 if peers == "hang" else 5
    apply(world, trainer=all_but(rank, crash))
    pods = await_ranks(world)
    with operator_down(world, down):
        pass
    assert world.until(world.is_finished) < 20
    assert_blames_the_key_error(world, pods[rank])


@pytest.mark.slow
@pytest.mark.parametrize("delays", list(permutations([0, 3, 6])), ids=str)
@pytest.mark.parametrize("late", ["exits", "reports"])
def test_the_ends_may_come_and_be_seen_in_any_order(world, late, delays):
    async def train(process):
        delay = delays[process.rank]
        process.unreported_seconds = delay if late == "reports" else 0
        await process.meet()
        code = await crash(process) if process.rank == 2 else await process.meet()
        await process.work((0 if code else 3) + (delay if late == "exits" else 0))
        if not code:
            raise PeerError(TIMED_OUT)
        return code

    apply(world, trainer=train)
    assert_blames_the_key_error(world, await_ranks(world)[2])


def test_of_two_errors_of_their_own_the_first_is_blamed(world):
    async def fails_later(process):
        await process.meet()
        await process.work(6)
        return 7

    apply(world, trainer=all_but(2, crash, others=fails_later))
    assert_blames_the_key_error(world, await_ranks(world)[2])


@pytest.mark.parametrize(
    ("first", "others", "reason"),
    [
        (None, (traceback("RuntimeError: a peer has left"), 1), "OutOfMemory"),
        (KEY_ERROR, ("", 137), "Error"),
        (KEY_ERROR, ("", 134), "Error"),
    ],
    ids=["out of memory", "killed", "aborted"],
)
def test_within_one_second_the_likeliest_cause_is_blamed(world, first, others, reason):
    async def train(process):
        await process.work(10 - world.loop.time())
        if process.rank == 2 and first is None:
            raise OutOfMemory
        text, code = (traceback(first), 1) if process.rank == 2 else others
        process.print(text)
        return code

    apply(world, trainer=train)
    world.finish()
    assert (world.outcomes(), world.trial().attempts[0].rank) == ([reason], 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "reason"),
    [(KEY_ERROR, "Error"), ("torch.OutOfMemoryError: CUDA out of memory", "OutOfGPUMemory")],
)
def test_a_rank_that_raises_and_cannot_exit_is_blamed_in_the_end(world, error, reason):
    async def hangs_in_teardown(process):
        await process.meet()
        process.termination_message = traceback(error) + "\n"
        process.sigterm_exit_code = 137
        await process.work(10_000)

    limited = template(resources={"limits": {"memory": "1Gi"}})
    apply(world, trainer=all_but(2, hangs_in_teardown), template=limited)
    world.finish()
    failure = world.trial().failure
    assert world.outcomes() == ["Lost", reason]
    assert failure.message == f"Rank 2: {error.removeprefix('torch.')} (train.py:3)"
    assert failure.log == traceback(error)


def test_the_blame_outlasts_a_restart_while_the_peers_are_stopped(world):
    world.cluster.network.resets_connections = False
    apply(world, trainer=all_but(2, crash))
    pods = await_ranks(world)
    world.until(lambda: "deletionTimestamp" in pods[0].body["metadata"])
    with operator_down(world, 30):
        pass
    assert_blames_the_key_error(world, pods[2])


def test_a_failure_whose_pod_went_unread_is_run_again(world):
    apply(world, trainer=all_but(2, crash))
    pods = await_ranks(world)
    with operator_down(world, 1):
        world.run(20)
        pods[2].delete()
    world.finish()
    assert (world.outcomes(), world.trial().attempts[-1].rank) == (["Lost", "Error"], 2)


def test_a_timeout_does_not_hide_a_crash_that_came_before_it(world):
    world.cluster.network.resets_connections = False
    apply(world, trainer=all_but(2, crash), timeouts={"run": "10s"})
    assert_blames_the_key_error(world, await_ranks(world)[2])


@pytest.mark.slow
def test_the_same_error_of_different_ranks_is_one_cause(world):
    def train(process):
        return all_but(process.params["x"] - 1, crash)(process)

    apply(world, trainer=train, **grid(3), parallelism=3)
    (group,) = world.finish().failures
    assert (group.count, KEY_ERROR in group.message) == (3, True)
    assert [trial.status.attempts[0].rank for trial in world.trials()] == [0, 1, 2]


@pytest.mark.slow
def test_peers_that_lose_each_other_twice_in_a_row_have_failed(world):
    async def skips_a_collective(process):
        await process.meet()
        await process.work(1000)

    apply(world, trainer=all_but(1, skips_a_collective))
    world.finish()
    assert world.outcomes() == ["Lost", "Error"]
    assert "Timed out waiting for recv" in world.trial().failure.message


def test_a_result_that_only_another_rank_prints_is_asked_of_pod_0(world):
    async def train(process):
        if process.rank:
            process.print("loss=1")

    apply(world, trainer=train)
    world.finish()
    assert world.trial().failure.message.endswith(
        "Print loss=VALUE. Only one pod's output is read, and metrics.rank says which"
    )


@DOWN
def test_a_memory_rule_raises_the_memory_of_every_rank(world, down):
    async def hungry(process):
        if process.memory == "1Gi":
            await process.meet()
            await process.work(3)
            raise OutOfMemory
        await in_step(process)

    rule = {"reason": "OutOfMemory", "retries": 1, "memoryFactor": 2, "maxMemory": "4Gi"}
    apply(
        world,
        trainer=all_but(1, hungry),
        template=template(resources={"limits": {"memory": "1Gi"}}),
        failurePolicy={"rules": [rule]},
    )
    await_ranks(world)
    with operator_down(world, down):
        pass
    world.finish()
    assert world.outcomes() == ["OutOfMemory", "Completed"]
    assert world.trial().attempts[0].message == "Rank 1: Killed at its memory limit of 1Gi"
    assert [process.memory for process in world.cluster.processes[3:]] == ["2Gi"] * 3


def test_a_rule_reads_the_log_and_avoids_the_node_of_the_rank_that_failed(world):
    def train(process):
        return (crash if process.node == "node3" else in_step)(process)

    rule = {"logPattern": "building the model", "retries": 1, "avoidNode": True}
    apply(world, trainer=train, failurePolicy={"rules": [rule]})
    world.finish()
    assert world.outcomes() == ["Error", "Completed"]
    assert world.trial().overrides.avoid_nodes == ("node3",)


async def hangs_at_the_end(process):
    await in_step(process)
    process.print("uploading the model")
    await process.work(10_000)


@pytest.mark.parametrize(("timeouts", "seconds"), [(None, 120), ({"peers": "20s"}, 20)])
def test_a_peer_that_outlasts_rank_0_is_waited_for_only_so_long(world, timeouts, seconds):
    apply(world, trainer=all_but(1, hangs_at_the_end), timeouts=timeouts)
    pods = await_ranks(world)
    world.until(lambda: not pods[0].is_running)
    assert seconds - 2 < world.until(world.is_finished) < seconds + 10
    failure, (attempt,) = world.trial().failure, world.trial().attempts
    assert (failure.reason, attempt.pod, attempt.exit_code) == ("TimedOut", pods[1].name, 143)
    assert failure.message.startswith("Rank 1 was still running")
    assert failure.log.endswith("uploading the model")
    assert world.trial().metrics["loss"] >= 0, "what rank 1 printed is no report"


def test_a_peer_that_hangs_in_an_init_container_is_waited_for_only_so_long(world):
    async def download(process):
        await process.work(10_000 if process.node == "node2" else 1)

    async def alone(process):
        process.print("loss=1")

    world.initialize_with(download)
    pod = template()
    pod["spec"]["initContainers"] = [{"name": "data", "image": "data:1"}]
    apply(world, trainer=alone, template=pod)
    world.finish(within=200)
    assert (world.outcomes(), world.trial().attempts[0].rank) == (["TimedOut"], 1)
    assert not world.trial().failure.log, "rank 1 has printed nothing"


def test_a_peer_that_fails_after_rank_0_has_ended_well_fails_the_trial(world):
    async def cannot_save(process):
        await in_step(process)
        await process.work(20)
        return 3

    apply(world, trainer=all_but(1, cannot_save))
    world.finish()
    assert (world.outcomes(), world.values(), world.trial().failure.exit_code) == (
        ["Error"],
        [None],
        3,
    )


@pytest.mark.slow
@pytest.mark.parametrize("join_seconds", [600, 20])
def test_an_image_that_one_node_cannot_pull_is_one_cause_for_any_rank(world, join_seconds):
    world.cluster.network.join_seconds = join_seconds
    world.cluster.nodes["node2"].lacks_image = True
    apply(world, 2, **grid(2), timeouts={"start": "1m"})
    world.until(lambda: world.trial() and "Rank 1: ImagePullBackOff" in world.trial().message)
    next(world.cluster.node_turns)
    (group,) = world.finish().failures
    assert (group.reason, group.count) == ("StartFailed", 2)
    assert [trial.status.attempts[-1].rank for trial in world.trials()] == [1, 0]
    assert world.outcomes() == ["StartFailed"]


def test_an_init_container_that_fails_in_one_pod_is_blamed(world):
    async def download(process):
        await process.work(5)
        process.print("OSError: disk full")
        return process.node == "node2"

    world.initialize_with(download)
    pod = template()
    pod["spec"]["initContainers"] = [{"name": "data", "image": "data:1"}]
    apply(world, template=pod)
    assert world.until(world.is_finished) < 30
    failure = world.trial().failure
    assert failure.reason == "StartFailed"
    assert failure.message.startswith("Rank 1: Init container data exited")
    assert "disk full" in failure.log


def test_a_command_that_does_not_exist_fails_once(world):
    apply(world, template=template(command=[BAD_COMMAND]))
    world.finish()
    assert world.outcomes() == ["StartFailed"]


def test_a_failed_job_that_still_lacks_a_pod_never_starts_it(world):
    async def crash_at_once(process):
        process.print(KEY_ERROR)
        await process.work(1)
        world.cluster.quota_is_full = True
        return 1

    world.cluster.pod_quota = 1
    apply(world, 2, trainer=crash_at_once)
    world.finish()
    assert world.outcomes() == ["Error"]
    world.cluster.quota_is_full = False
    world.run(100)
    assert (len(world.cluster.processes), world.store.list(POD)) == (1, [])
