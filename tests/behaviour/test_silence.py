"""A trial that hangs is warned of, a slow one is not, and neither is stopped."""

import re

import pytest

from sweeplet.kube.api import Forbidden
from tests.sim.connection import LOG
from tests.sim.world import five_epochs, grid, template

pytestmark = pytest.mark.slow
WAYS = {"pod": {}, "worker": {"workers": {}}, "ranks": {"podsPerTrial": 2}}


def hangs(*numbers, seconds=1e6):
    async def trainer(process):
        if process.params["x"] in numbers and process.attempt == 1:
            process.print("epoch=0 loss=9")
            await process.work(seconds)
            process.print("awake")
            await process.work(100)
        await five_epochs(process)

    return trainer


def silent(status):
    return next((each.message for each in status.warnings if each.reason == "Silent"), None)


def was_warned(world):
    return "Silent" in dict(world.events("exp"))


@pytest.mark.parametrize("way", WAYS)
def test_a_hang_is_told_once_with_its_command_and_goes_when_the_trial_speaks(world, way):
    world.train_with(hangs(2, seconds=700))
    world.apply(**grid(2), **WAYS[way], template=template(command=["python"]))
    assert 300 < world.until(lambda: silent(world.status())) < 360
    assert re.fullmatch(
        r"No output( from rank 0)? for 5m\w*, as of 2030\S+; others print at least every [23]s\. "
        "To stop it: sweeplet stop exp 2 -n ml",
        silent(world.trial(2)),
    )
    assert silent(world.status()) == f"exp-2: {silent(world.trial(2))}"
    world.run(1)
    writes = len(world.operator.api.writes)
    world.run(150)
    world.operator.stop()
    world.operator.start()
    world.run(150)
    assert {kind for _, kind, _ in world.operator.api.writes[writes:]} <= {"Pod"}  # Its queue.
    world.until(lambda: not silent(world.status()), within=150)
    assert (world.trial(2).phase, silent(world.trial(2))) == ("Running", None)
    world.finish()
    assert world.outcomes(2) == ["Completed"]
    assert [reason for reason, _ in world.events("exp-2")] == ["Silent"]


def test_the_experiment_names_all_that_hang_and_forgets_each_as_its_attempt_ends(world):
    world.train_with(hangs(2, 3))
    world.apply(**grid(3), parallelism=3)
    world.run(340)
    world.edit(template=template(args=["--new"]))
    world.run(5)
    assert "2 trials are silent. To stop them: sweeplet stop exp 2,3 -n" in silent(world.status())
    world.annotate(2, stop="true")
    world.run(20)
    assert silent(world.status()).startswith("exp-3: ")
    world.cluster.evict(world.pod(3))
    assert not any(map(silent, [world.finish(), world.trial(2), world.trial(3)]))


@pytest.mark.parametrize(
    ("trainer", "seconds", "words"),
    [
        (hangs(1), 1800, "it printed at least every"),
        (lambda process: process.work(1e6), 6 * 3600, "no trial has finished yet"),
    ],
)
def test_a_first_trial_is_given_longer(world, trainer, seconds, words):
    world.train_with(trainer)
    world.apply()
    world.run(seconds - 10)
    assert not was_warned(world)
    world.run(40)
    assert words in silent(world.status())


@pytest.mark.parametrize("way", ["pod", "worker"])
@pytest.mark.parametrize("prints_on_the_way", [True, False])
def test_a_long_silence_that_peers_have_too_is_no_hang(world, way, prints_on_the_way):
    async def trainer(process):
        if prints_on_the_way:
            await five_epochs(process)
        await process.work(200 * process.params["x"] ** 2)
        if not prints_on_the_way:
            process.print("loss=1")

    world.train_with(trainer)
    world.apply(**grid(2), **WAYS[way], template=template(command=["python"]))
    assert world.finish().trials.succeeded == 2
    assert not was_warned(world)


def test_a_steady_trial_is_not_judged_by_the_slowest_peer(world):
    async def trainer(process):
        await process.work(250 if process.params["x"] == 1 else 0)
        await five_epochs(process)
        await process.work(1e6 if process.params["x"] == 6 else 0)

    world.train_with(trainer)
    world.apply(**grid(6))
    world.await_running(6, step=5)
    world.run(320)
    assert "s before, and most others do every " in silent(world.status())


@pytest.mark.parametrize("blindness", ["forbidden", "restart"])
def test_a_log_that_nobody_read_is_not_silent(world, blindness):
    async def trainer(process):
        for _ in range(1 if process.params["x"] == 1 else 50):
            await process.work(20)
            process.print("loss=1")
            process.rotate_log()
        process.print("loss=1")

    world.train_with(trainer)
    world.apply(**grid(2))
    world.await_running(2)
    world.operator.stop()
    if blindness == "restart":
        world.run(600)
    else:
        world.operator.api.fail("read", LOG, Forbidden("no"), seconds=600)
    world.operator.start()
    assert world.finish().trials.succeeded == 2
    assert not was_warned(world)
