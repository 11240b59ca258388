"""On a worker, a trial fails alone. What would fail every trial halts the search instead."""

import pytest

from tests.behaviour.workers import (
    all_brief_but,
    apply,
    brief,
    count_costs,
    count_runs,
    endless,
    list_queued,
    list_running,
)
from tests.sim.kubelet import BAD_COMMAND, BAD_IMAGE
from tests.sim.process import OutOfMemory
from tests.sim.world import prints, template, traceback

LIMITED = template(command=["train"], resources={"limits": {"memory": "1Gi"}})


async def runs_out_of_memory(process):
    process.print("allocating")
    await process.work(1)
    raise OutOfMemory


async def hangs(process):
    process.print("waiting for the data loader")
    process.sigterm_seconds = 1000
    await process.work(1000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainer", "reason", "message", "log"),
    [
        (prints(traceback("KeyError: 'a'"), exit_code=1), "Error", "KeyError: 'a'", "Traceback"),
        (prints("bye", exit_code=3), "Error", "bye", "bye"),
        (prints("reading", exit_code=139), "Error", "SIGSEGV", "reading"),
        (prints("done"), "NoMetrics", "loss=VALUE", "done"),
        (prints("loss=nan"), "Diverged", "NaN", "nan"),
        (runs_out_of_memory, "OutOfMemory", "1Gi", "allocating"),
        (hangs, "TimedOut", "20s", "data loader"),
    ],
    ids=["exception", "exit", "segfault", "silent", "nan", "oom", "hang"],
)
def test_a_trial_fails_alone_with_its_own_cause_and_log(world, trainer, reason, message, log):
    world.train_with(lambda process: (trainer if process.params["x"] == 5 else brief)(process))
    apply(world, 10, template=LIMITED, timeouts={"run": "20s"})
    world.until(lambda: world.pod(5))
    assert list_queued(world)
    world.finish()
    failure = world.trial(5).failure
    assert (failure.reason, world.values()) == (reason, [1, 2, 3, 4, None, 6, 7, 8, 9, 10])
    assert message in failure.message
    assert log in failure.log
    assert "loss=4" not in failure.log
    assert "event" not in failure.log
    checks = ["Unproven"] * (reason != "TimedOut")
    assert world.outcomes(5) == [*checks, reason]
    assert (count_runs(world), count_costs(world)) == (10 + len(checks), (1, 0))


def test_a_termination_message_is_that_attempts_alone(world):
    async def leaves_a_message(process):
        process.termination_message = "loss=0.5"

    world.train_with(all_brief_but(2, leaves_a_message))
    apply(world, 3)
    world.finish()
    assert world.values() == [1, 0.5, 3]


def test_a_retry_runs_on_a_worker_unless_it_changes_the_pod(world):
    async def needs_memory(process):
        if process.params["x"] == 2 and process.memory == "1Gi":
            return 1
        return await brief(process)

    world.train_with(needs_memory)
    apply(world, 3, template=LIMITED)
    for request in ("true", "memory=2Gi"):
        world.finish()
        world.annotate(2, retry=request)
    world.finish()
    attempts = world.trial(2).attempts
    assert [(a.outcome, a.worker) for a in attempts[-2:]] == [("Error", "New"), ("Completed", None)]
    assert world.values() == [1, 2, 3]


@pytest.mark.slow
def test_a_rule_that_adds_memory_takes_a_slot_from_the_workers(world):
    async def needs_memory(process):
        is_short = (process.params["x"], process.memory) == (3, "1Gi")
        return await (runs_out_of_memory if is_short else brief)(process)

    world.train_with(needs_memory)
    rule = {"reason": "OutOfMemory", "retries": 1, "memoryFactor": 2, "maxMemory": "4Gi"}
    apply(world, 30, template=LIMITED, failurePolicy={"rules": [rule], "backoff": "1s"})
    world.finish()
    assert [p.memory for p in world.cluster.processes if p.trial == "exp-3"] == [
        "1Gi",
        "1Gi",
        "2Gi",
    ]
    assert (world.values(), count_runs(world)) == (list(range(1, 31)), 32)


def test_a_longer_timeout_needs_no_pod_of_its_own(world):
    rule = {"reason": "TimedOut", "retries": 5, "timeoutFactor": 2, "maxTimeout": "1m"}
    apply(world, failurePolicy={"rules": [rule], "backoff": "1s"}, timeouts={"run": "3s"})
    world.finish()
    assert world.outcomes() == ["TimedOut", "TimedOut", "Completed"]
    assert all(attempt.worker for attempt in world.trial().attempts)


def test_the_wait_in_a_queue_counts_against_no_timeout(world):
    async def slow(process):
        for _ in range(9):
            await process.work(1)
            process.print(f"loss={process.params['x']}")

    world.train_with(lambda process: (brief if process.params["x"] < 4 else slow)(process))
    apply(world, 9, timeouts={"run": "12s", "progress": "5s", "schedule": "5s"})
    world.finish()
    assert world.values() == list(range(1, 10))


def test_a_trial_that_reports_nothing_more_has_made_no_progress(world):
    world.train_with(all_brief_but(2, endless))
    apply(world, 3, timeouts={"progress": "3s"})
    world.finish()
    assert (world.trial(2).failure.reason, world.values()) == ("NoProgress", [1, None, 3])


@pytest.mark.parametrize("timeout", ["run", "progress"])
@pytest.mark.parametrize(("code", "reason"), [(3, "Error"), (0, "NoMetrics")])
def test_a_timeout_that_came_too_late_does_not_hide_a_failure(world, timeout, code, reason):
    async def ends_before_the_signal(process):
        while not world.trial().attempts[-1].stop_cause:
            await process.work(0.05)
        return code

    world.train_with(ends_before_the_signal)
    apply(world, timeouts={timeout: "3s"})
    world.finish()
    assert (world.outcomes(), world.trial().failure.exit_code) == ([reason], code)


@pytest.mark.slow
def test_failures_in_a_row_halt_before_a_long_queue_has_failed(world):
    async def breaks(process):
        return await brief(process) if process.params["x"] <= 10 else 1

    world.train_with(breaks)
    apply(world, 100)
    status = world.finish()
    assert (status.phase, status.trials.succeeded, list_running(world)) == ("Halted", 10, [])
    assert status.trials.failed <= 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("container", "loader", "error"),
    [
        ({"image": BAD_IMAGE}, None, BAD_IMAGE),
        ({"command": [BAD_COMMAND]}, None, "no such file"),
        ({}, prints(traceback("ImportError: no torch"), exit_code=1), "ImportError: no torch"),
    ],
    ids=["image", "command", "load"],
)
def test_workers_that_cannot_start_halt_the_search_until_the_template_is_cured(
    world, container, loader, error
):
    healthy = world.cluster.loader
    world.train_with(brief)
    world.load_with(loader or healthy)
    apply(world, 20, parallelism=2, template=template(**{"command": ["train"]} | container))
    status = world.finish()
    assert (status.phase, list_running(world)) == ("Halted", [])
    assert error in status.message
    assert status.trials.failed <= 2
    world.load_with(healthy)
    world.edit(template=template(command=["train"], image="train:2"))
    assert world.finish().holds("Complete")
    assert world.values() == list(range(1, 21))


def test_running_out_of_memory_while_loading_does_not_fail_the_grid(world):
    world.load_with(runs_out_of_memory)
    apply(world, 20, template=LIMITED)
    status = world.finish()
    assert (status.phase, status.trials.failed <= 5) == ("Halted", True)
    assert "memory limit of 1Gi" in status.message
