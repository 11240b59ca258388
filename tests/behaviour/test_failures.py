"""The trial's own failures: what is recorded, and how the Experiment sums them up."""

import json

import pytest

from sweeplet.kube.api import EXPERIMENT, TRIAL
from tests.sim.kubelet import BAD_COMMAND
from tests.sim.process import OutOfMemory
from tests.sim.world import five_epochs, grid, prints, template, traceback

NEVER_HALT = {"maxConsecutiveFailed": 1000}
CUDA = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "code", "reason", "message"),
    [
        ("", 1, "Error", "code 1"),
        ("", 139, "Error", "SIGSEGV"),
        (traceback("KeyError: 'swish'"), 1, "Error", "KeyError: 'swish' (train.py:3)"),
        ("Error in f(x) : no such column\nExecution halted", 1, "Error", "Error in f(x)"),
        (traceback(CUDA), 1, "OutOfGPUMemory", "CUDA out of memory"),
        ("los=0.3 accuracy=0.9", 0, "NoMetrics", "It reported: los, accuracy"),
        ("", 0, "NoMetrics", "Print loss=VALUE"),
        ("loss=0.3\nloss=nan", 0, "Diverged", "NaN or infinite"),
        ("loss=-inf", 0, "Diverged", "NaN or infinite"),
        ("loss=0.1", 3, "Error", "3"),
    ],
)
def test_a_failure_has_a_reason_and_one_line(world, output, code, reason, message):
    world.train_with(prints(output, exit_code=code))
    world.apply()
    status = world.finish()
    failure = world.trial().failure
    assert (failure.reason, failure.exit_code) == (reason, code)
    assert message in failure.message
    assert (status.phase, status.best, world.values()) == ("Failed", None, [None])
    (group,) = status.failures
    assert (group.reason, group.message, group.trials) == (reason, failure.message, "1")
    assert world.events("exp-1") == [(reason, failure.message)]


@pytest.mark.parametrize("code", [137, 0])
def test_an_oom_kill_is_a_failure_even_if_only_a_child_died(world, code):
    async def hungry(process):
        process.print("loss=0.1")
        raise OutOfMemory(code)

    world.train_with(hungry)
    world.apply(template=template(resources={"limits": {"memory": "1Gi"}}))
    world.finish()
    failure = world.trial().failure
    assert (failure.reason, failure.message) == ("OutOfMemory", "Killed at its memory limit of 1Gi")


@pytest.mark.parametrize("exit_code", [143, 0])
def test_passing_its_own_disk_limit_is_the_trials_failure(world, exit_code):
    world.apply(template=template(resources={"limits": {"ephemeral-storage": "1Mi"}}))
    pod = world.await_running()
    pod.process.sigterm_exit_code = exit_code
    message = "Pod ephemeral local storage usage exceeds the total limit of containers 1Mi."
    pod.kill_by_kubelet("Evicted", message, disruption=False)
    world.finish()
    assert world.outcomes() == ["OutOfDisk"]


def test_a_command_that_does_not_exist_is_the_templates_failure(world):
    world.apply(template=template(command=[BAD_COMMAND]), failurePolicy={"retries": 3})
    world.finish()
    assert world.outcomes() == ["StartFailed"]
    assert "no such file" in world.trial().failure.message


@pytest.mark.slow
def test_failures_are_grouped_by_cause_whatever_numbers_they_hold(world):
    async def fails_in_two_ways(process):
        x = process.params["x"]
        if x in (3, 30):
            raise OutOfMemory
        if x in (1, 2) or 15 <= x <= 20:
            return await prints(traceback(f"ValueError: {x} is not 0.{x}"), exit_code=1)(process)
        process.print(f"loss={x}")

    world.train_with(fails_in_two_ways)
    world.apply(**grid(30), parallelism=10, failurePolicy=NEVER_HALT)
    status = world.finish()
    assert [(g.reason, g.count, g.trials) for g in status.failures] == [
        ("Error", 8, "1,2,15-20"),
        ("OutOfMemory", 2, "3,30"),
    ]
    assert status.failures[0].message == "ValueError: 1 is not 0.1 (train.py:3)"
    assert (status.phase, status.holds("Complete"), status.best.value) == ("Succeeded", False, 4)
    selected = world.store.list(TRIAL, fields=f"status.failure.cause={status.failures[0].cause}")
    assert len(selected) == 8


@pytest.mark.slow
def test_the_status_is_bounded_however_many_causes_there_are(world):
    async def fails_in_its_own_way(process):
        name = "".join("abcdefghij"[int(digit)] for digit in str(process.params["x"]))
        return await prints(traceback(f"E{name}Error: {'é' * 5000}"), exit_code=1)(process)

    world.train_with(fails_in_its_own_way)
    world.apply(**grid(25), parallelism=25, failurePolicy=NEVER_HALT)
    status = world.finish()
    assert (len(status.failures), status.trials.failed) == (20, 25)
    assert len(json.dumps(world.store.get(EXPERIMENT, "ml", "exp"), ensure_ascii=False)) < 32_000


@pytest.mark.slow
def test_the_first_failure_outlives_its_pod_and_a_long_history(world):
    async def fails_once(process):
        if process.attempt == 1:
            return await prints("NCCL error: unhandled system error", exit_code=9)(process)
        await five_epochs(process)

    world.train_with(fails_once)
    resources = {"limits": {"memory": "1Gi"}}
    world.apply(failurePolicy={"retries": 1}, keepJobs=0, template=template(resources=resources))
    world.until(lambda: len(world.cluster.processes) == 2)
    for _ in range(15):
        pod = world.await_running()
        world.cluster.evict(pod)
        world.until(lambda old=pod: not old.is_running)
    world.finish()
    world.run(5)
    trial = world.trial()
    first = trial.attempts[0]
    assert (first.number, first.node, first.exit_code) == (1, "node1", 9)
    assert (first.image_id, first.resources) == ("train:1@sha256:0", resources)
    assert first.opened_at <= first.finished_at > first.started_at
    assert "NCCL error" in first.log
    assert (len(trial.attempts), trial.attempts[-1].number, world.jobs()) == (10, 17, [])
    counters = trial.counters
    assert (counters.attempts, counters.disruptions, counters.failures) == (17, 15, 1)


@pytest.mark.slow
def test_the_sampler_moves_away_from_what_runs_out_of_memory(world):
    async def large_batches_die(process):
        if process.params["x"] > 0.5:
            raise OutOfMemory
        process.print(f"loss={abs(process.params['x'] - 0.2)}")

    world.train_with(large_batches_die)
    world.apply(
        parameters=[{"name": "x", "type": "Float", "min": 0, "max": 1}],
        search={"seed": 1},
        budget={"trials": 40},
        failurePolicy=NEVER_HALT,
    )
    world.finish()
    assert world.values()[20:].count(None) <= 3


def test_kept_jobs_are_the_failed_then_the_best_then_the_newest(world):
    async def second_fails(process):
        process.print(f"loss={process.params['x']}")
        return process.params["x"] == 2

    world.train_with(second_fails)
    world.apply(**grid(6), keepJobs=3)
    world.finish()
    for keep, jobs in [(3, [1, 2, 6]), (2, [1, 2]), (1, [2]), (0, [])]:
        world.edit(keepJobs=keep)
        world.run(5)
        assert world.jobs() == [f"exp-{number}-1" for number in jobs]
