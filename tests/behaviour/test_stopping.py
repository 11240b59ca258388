"""Attempts that the operator itself ends: timeouts, suspension and the clock."""

import pytest

from tests.sim.kubelet import BAD_IMAGE
from tests.sim.world import five_epochs, grid, template


async def endless(process):
    for epoch in range(1, 10_000):
        process.print(f"epoch={epoch} loss=1")
        await process.work(5)


def test_an_attempt_that_runs_too_long_times_out_with_its_log(world):
    world.train_with(endless)
    world.apply(timeouts={"run": "1m"})
    world.await_running().process.sigterm_exit_code = 0
    assert 60 < world.until(world.is_finished) + 2 < 70
    failure = world.trial().failure
    assert (failure.reason, world.values()) == ("TimedOut", [None])
    assert "epoch=12" in failure.log


def test_the_pods_own_deadline_is_a_timeout_even_with_exit_0(world):
    own = template()
    own["spec"]["activeDeadlineSeconds"] = 6
    world.apply(template=own)
    world.await_running().process.sigterm_exit_code = 0
    world.finish()
    assert world.outcomes() == ["TimedOut"]


@pytest.mark.slow
def test_a_trial_that_hangs_while_printing_has_made_no_progress(world):
    async def hangs(process):
        process.print("loss=3")
        while True:
            await process.work(1)
            process.print("waiting for the data loader")

    world.train_with(hangs)
    world.apply(timeouts={"progress": "1m"})
    world.finish(within=80)
    assert world.trial().failure.reason == "NoProgress"


@pytest.mark.slow
def test_reports_made_while_the_operator_was_down_count_as_progress(world):
    world.train_with(endless)
    world.apply(timeouts={"progress": "30s"})
    world.await_running(step=3)
    world.operator.stop()
    world.run(600)
    world.operator.start()
    world.run(600)
    assert world.outcomes() == [None]


@pytest.mark.slow
def test_an_image_that_cannot_be_pulled_is_named_and_then_fails(world):
    world.apply(template=template(image=BAD_IMAGE))
    world.run(590)
    assert world.trial().phase == "Pending"
    assert world.trial().message.startswith("ImagePullBackOff")
    world.finish(within=30)
    assert world.trial().failure.reason == "StartFailed"
    assert BAD_IMAGE in world.trial().failure.message
    assert world.trial().failure.cause == "2cb40863"  # It follows from Kubernetes' reason alone.


@pytest.mark.slow
def test_a_pull_that_is_under_way_is_no_error(world):
    world.cluster.start_seconds = 1800
    world.apply()
    world.run(1700)
    assert "Pulling" in world.trial().message
    assert world.finish().phase == "Succeeded"


def test_a_corrected_template_replaces_an_attempt_that_is_stuck(world):
    world.apply(template=template(image=BAD_IMAGE))
    world.run(30)
    world.edit(template=template())
    world.finish(within=30)
    assert (world.outcomes(), world.trial().counters.failures) == (["Stopped", "Completed"], 0)


@pytest.mark.slow
def test_a_pod_with_no_node_waits_until_the_schedule_timeout(world):
    picky = template()
    picky["spec"]["nodeSelector"] = {"gpu": "h100"}
    world.apply(template=picky)
    world.run(7200)
    assert world.trial().message == "Unschedulable: 0/2 nodes are available"
    world.edit(timeouts={"schedule": "1h"})
    world.finish(within=10)
    assert world.trial().failure.reason == "Unschedulable"


@pytest.mark.slow
def test_suspending_stops_trials_and_resuming_is_free(world):
    world.apply(**grid(3), parallelism=2, checkpoints={"claimName": "store"})
    world.await_running(2, step=2).process.sigterm_exit_code = 0
    world.edit(suspend=True)
    world.run(600)
    assert (world.status().phase, world.cluster.pods) == ("Suspended", {})
    assert [(t.status.phase, t.status.message) for t in world.trials()] == [
        ("Pending", "The Experiment is suspended")
    ] * 2
    world.edit(suspend=False)
    world.finish()
    assert world.values() == [1, 2, 3]
    assert world.outcomes(2) == ["Stopped", "Completed"]
    assert sum(len(process.lines) for process in world.cluster.processes) == 15
    assert world.trial(2).counters.disruptions == world.trial(2).counters.failures == 0


def test_when_the_time_is_up_no_trial_starts_and_open_ones_finish(world):
    world.apply(**grid(100), budget={"duration": "30s"})
    status = world.finish()
    assert (status.trials.succeeded, status.last_trial_number) == (3, 3)
    assert "The time is up" in status.message


@pytest.mark.slow
def test_suspended_and_finished_time_is_not_counted(world):
    world.apply(**grid(100), budget={"duration": "30s"})
    world.until(lambda: world.status().trials.succeeded == 1)
    world.edit(suspend=True)
    world.run(300)
    world.edit(suspend=False)
    assert world.finish().trials.succeeded == 3
    world.run(300)
    world.edit(budget={"duration": "1m"})
    assert world.finish().trials.succeeded == 5


def test_a_result_that_beats_the_stop_is_kept(world):
    world.train_with(five_epochs)
    world.apply()
    world.await_running()
    world.operator.stop()
    world.annotate(1, stop="true")
    world.run(30)
    world.operator.start()
    world.finish()
    assert world.values() == [1]
