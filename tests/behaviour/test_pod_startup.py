"""Init containers and readiness gates."""

import pytest

from tests.behaviour.disruptions import refuse_starts
from tests.sim.kubelet import BAD_COMMAND, RECOVERING_COMMAND
from tests.sim.process import OutOfMemory
from tests.sim.world import grid, prints, template, traceback


def pod_with(**fields):
    return {"spec": template()["spec"] | fields}


def with_init(*names):
    return pod_with(initContainers=[{"name": name, "image": "fetch:1"} for name in names])


async def runs_out_of_memory(process):
    await process.work(1)
    raise OutOfMemory


def test_what_an_init_container_prints_is_no_report(world):
    world.initialize_with(prints("loss=0"))
    world.train_with(prints("done"))
    world.apply(template=with_init("fetch"))
    world.finish()
    assert (world.outcomes(), world.values()) == (["NoMetrics"], [None])


def test_a_failed_init_container_fails_the_trial_and_is_named(world):
    async def cannot_unpack(process):
        await process.work(1)
        if process.container["name"] == "unpack":
            process.termination_message = "unpacking\nno such archive"
            return 3

    world.initialize_with(cannot_unpack)
    world.apply(template=with_init("fetch", "unpack"))
    world.finish()
    assert (world.outcomes(), world.cluster.processes) == (["StartFailed"], [])
    for fact in ("unpack", "code 3", "no such archive"):
        assert fact in world.trial().failure.message


def test_an_init_container_that_runs_out_of_memory_is_no_disruption(world):
    world.initialize_with(runs_out_of_memory)
    world.apply(template=with_init("fetch"))
    world.finish()
    assert (world.trial().phase, len(world.outcomes())) == ("Failed", 1)
    assert "fetch ran out of memory" in world.trial().failure.message


@pytest.mark.parametrize("way", [{}, {"workers": {}}, {"podsPerTrial": 2}], ids=str)
def test_a_sidecar_that_never_comes_up_fails_the_start_and_is_named(world, way):
    proxy = {"name": "proxy", "image": "p:1", "command": [BAD_COMMAND], "restartPolicy": "Always"}
    pod = template(command=["train"])["spec"] | {"initContainers": [proxy]}
    world.apply(template={"spec": pod}, timeouts={"start": "1m"}, **way)
    world.finish(within=200)
    assert world.outcomes() == ["StartFailed"]
    for fact in ("Sidecar proxy", BAD_COMMAND):
        assert fact in world.trial().failure.message


def test_a_sidecar_that_has_stopped_crashing_may_take_its_time(world):
    proxy = {"name": "proxy", "image": "p:1", "command": [RECOVERING_COMMAND]}
    pod = pod_with(initContainers=[proxy | {"restartPolicy": "Always"}])
    world.apply(template=pod, timeouts={"start": "1m"})
    world.finish()
    assert world.outcomes() == ["Completed"]


def test_starts_that_fail_for_different_reasons_have_different_causes(world):
    mount = 'error mounting "/var/lib/kubelet/pods/3f2a/volumes/kube-api-access-{}": read-only'
    denied = 'exec: "run": permission denied'
    refuse_starts(world, [*[mount.format("xkzbq")] * 3, denied, *[mount.format("hmwdv")] * 3])
    world.apply(**grid(3), parallelism=1)
    world.finish()
    first, second, third = (trial.status.failure.cause for trial in world.trials())
    assert first == third != second


def test_a_closed_readiness_gate_is_not_taken_for_a_silent_node(world):
    async def outlasts_the_timeout(process):
        await process.work(120)
        process.print("loss=1")

    world.train_with(outlasts_the_timeout)
    gates = [{"conditionType": "example.com/registered"}]
    world.apply(template=pod_with(readinessGates=gates), timeouts={"nodeLost": "30s"})
    world.run(20)
    assert (world.trial().phase, world.trial().message) == ("Running", "")
    world.finish()
    assert (world.outcomes(), world.values()) == (["Completed"], [1])


@pytest.mark.slow
@pytest.mark.parametrize(
    "policy",
    [
        {"retries": 1},
        {"rules": [{"exitCodes": [3], "retries": 1}]},
        {"rules": [{"logPattern": "HTTP 503", "retries": 1}]},
        {"rules": [{"reason": "StartFailed", "retries": 1}]},
    ],
)
def test_a_failed_init_container_is_quoted_and_retried_by_the_policy(world, policy):
    world.initialize_with(prints(f"HTTP 503\n{traceback('OSError: no data')}", exit_code=3))
    pod = with_init("proxy", "fetch")
    pod["spec"]["initContainers"][0]["restartPolicy"] = "Always"
    world.apply(template=pod, failurePolicy=policy)
    world.finish()
    failure = world.trial().failure
    assert world.outcomes() == ["StartFailed"] * 2
    assert failure.message.startswith("Init container fetch exited with code 3: OSError: no data")
    assert (failure.exit_code, "Traceback" in failure.log) == (3, True)


@pytest.mark.slow
@pytest.mark.parametrize("timeouts", [{"init": "5m"}, {"init": "5m", "run": "1m"}])
def test_a_timeout_bounds_an_init_container(world, timeouts):
    world.initialize_with(lambda process: process.work(10**6))
    world.apply(template=with_init("fetch"), timeouts=timeouts, failurePolicy={"retries": 1})
    world.run(290)
    assert "init container fetch" in world.trial().message
    world.finish(within=400)
    assert world.outcomes() == ["TimedOut"] * 2
    assert "fetch" in world.trial().failure.message


@pytest.mark.slow
@pytest.mark.parametrize("timeouts", [None, {"run": "1m"}, {"init": "1h", "run": "1m"}])
def test_a_long_download_works_whatever_is_said_of_its_pod(world, timeouts):
    world.initialize_with(lambda process: process.work(1800))
    world.apply(template=with_init("fetch"), timeouts=timeouts)
    world.run(30)
    (pod,) = world.cluster.pods.values()
    world.cluster.complain(pod.body, "FailedMount", "failed to sync configmap cache")
    world.finish()
    assert world.outcomes() == ["Completed"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("warnings", "outcome"),
    [
        (["DNSConfigForming"], "Completed"),
        (["FailedToRetrieveImagePullSecret", "PolicyViolation"], "Completed"),
        (["FailedMount"], "StartFailed"),
        (["FailedMount", "DNSConfigForming"], "StartFailed"),
    ],
)
def test_only_a_warning_that_blocks_the_start_ends_a_long_wait(world, warnings, outcome):
    world.cluster.start_seconds = 900
    world.apply()
    world.run(30)
    (pod,) = world.cluster.pods.values()
    for reason in warnings:
        world.cluster.complain(pod.body, reason, "something")
    world.finish()
    assert world.outcomes() == [outcome]
