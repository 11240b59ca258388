"""Trials that print faster than the operator parses. Here a slice of 32 kB takes it a second."""

import itertools
import time

import pytest

from tests.sim.world import grid, template

NOISE = "\n".join(["all is well, " * 6] * 300)
"""About one slice."""


@pytest.fixture(autouse=True)
def slow_parser(world):
    world.loop.log_thread_delay = 1


def printing(*texts):
    async def trainer(process):
        for text in texts:
            process.print(text)
            await process.work(0.001)
        await process.work(1)

    return trainer


@pytest.mark.slow
def test_another_experiment_does_not_wait_for_each_loud_trial(world):
    world.train_with(printing(*[NOISE] * 10, "loss=1"))
    world.apply("loud", **grid(20), parallelism=20, template=template(command=["train"]))
    world.run(10)
    world.train_with(printing("loss=2"))
    world.apply("quiet")
    world.finish("quiet", within=15)
    assert not world.is_finished("loud")
    world.finish("loud")
    assert world.values("loud") == [1] * 20


def test_all_logs_together_get_half_of_a_core(world, monkeypatch):
    world.loop.log_thread_delay = 0
    cpu = itertools.count()
    monkeypatch.setattr(time, "thread_time", cpu.__next__)  # A second for each slice.
    world.train_with(printing(*[NOISE] * 20, "loss=1"))
    for name in "abc":
        world.apply(name, **grid(2), parallelism=2)
    world.run(60)
    assert 25 <= next(cpu) / 2 <= 33


@pytest.mark.slow
def test_far_behind_after_the_exit_it_skips_to_the_last_report(world):
    world.train_with(printing("loss=5", *[NOISE] * 100, "loss=1"))
    world.apply()
    world.finish(within=45)
    assert world.values() == [1]


@pytest.mark.slow
@pytest.mark.parametrize(("take", "last"), [("Last", "saved"), ("Best", "loss=3")])
def test_nothing_is_skipped_that_may_hold_the_result(world, take, last):
    world.train_with(printing("loss=5", *[NOISE] * 40, "loss=1", *[NOISE] * 10, last))
    world.apply(objectives=[{"metric": "loss", "direction": "Minimize", "take": take}])
    world.finish()
    assert world.values() == [1]
    assert world.outcomes() == ["Completed"]


def test_a_report_that_waits_to_be_read_is_not_a_lack_of_progress(world):
    async def reports_in_time(process):
        for text in [*[NOISE] * 40, "loss=2"]:
            process.print(text)
            await process.work(0.001)
        for _ in range(12):
            await process.work(5)
            process.print("loss=1")

    world.train_with(reports_in_time)
    world.apply(timeouts={"progress": "15s"})
    world.finish()
    assert world.outcomes() == ["Completed"]
