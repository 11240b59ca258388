"""Mistakes that show only once trials run: what the status says, and how they are corrected."""

import pytest

from tests.sim.kubelet import BAD_IMAGE
from tests.sim.world import grid, prints, template

LOSS = [{"metric": "loss", "direction": "Minimize"}]
TYPO = [{"metric": "los", "direction": "Minimize"}]
GRID = {"sampler": {"name": "Grid"}}
PASSED = template(args=["${params}", "${trial.seed}"])


def reasons(status):
    return [warning.reason for warning in status.warnings]


@pytest.mark.slow
@pytest.mark.parametrize(("size", "phase"), [(2, "Failed"), (7, "Halted")])
def test_correcting_a_misspelt_objective_runs_its_trials_again(world, size, phase):
    world.apply(**grid(size), objectives=TYPO, checkpoints={"claimName": "store"})
    status = world.finish()
    assert (status.phase, "correct spec.objectives" in status.message) == (phase, True)
    assert "maxConsecutiveFailed" not in status.message
    world.edit(objectives=LOSS)
    status = world.finish()
    assert (status.holds("Complete"), status.best.value) == (True, 1)
    assert world.values() == list(range(1, size + 1))


def test_a_suspended_trial_keeps_nothing_of_its_old_objective(world):
    async def train(process):
        for epoch in range(process.files.get("epoch", 0) + 1, 6):
            await process.work(5)
            process.print(f"epoch={epoch} los=100 loss={6 - epoch}")
            process.files["epoch"] = epoch

    world.train_with(train)
    world.apply(objectives=TYPO, checkpoints={"claimName": "store"})
    world.await_running(step=3)
    world.edit(suspend=True)
    world.run(20)
    world.edit(suspend=False, objectives=LOSS)
    world.finish()
    assert world.trial().curve.values == (5, 4, 3, 2, 1)


def break_and_correct(world, seconds):
    """The trial cannot start until its image is corrected, so many seconds before this returns."""
    world.apply(template=template(image=BAD_IMAGE), timeouts={"start": "1s"})
    assert world.finish().failures[0].reason == "StartFailed"
    world.edit(template=template())
    world.run(seconds)


@pytest.mark.parametrize("seconds", [0, 0.3, 5])
def test_a_retry_that_comes_with_a_correction_keeps_its_overrides(world, seconds):
    break_and_correct(world, seconds)
    world.annotate(1, retry="memory=2Gi")
    world.finish()
    trial = world.trial()
    assert (trial.last_request.accepted, trial.value, trial.counters.disruptions) == (True, 1, 0)
    assert trial.attempts[-1].resources["limits"]["memory"] == "2Gi"


@pytest.mark.parametrize("seconds", [0, 5, 30])
def test_a_plain_retry_that_comes_with_a_correction_runs_once(world, seconds):
    break_and_correct(world, seconds)
    world.annotate(1, retry="true")
    world.finish()
    assert world.trial().last_request.accepted
    assert world.outcomes() == ["StartFailed", "Completed"]


def test_a_late_retry_does_not_stop_a_trial_that_has_trained_for_long(world):
    world.train_with(lambda process: process.work(1000))
    break_and_correct(world, 300)
    world.annotate(1, retry="memory=2Gi")
    world.run(5)
    assert (world.trial().last_request.accepted, world.trial().phase) == (False, "Running")


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [1, 2])
def test_an_enqueued_point_runs_after_patience_has_ended_the_search(world, repeats):
    world.apply(**grid(9) | {"search": GRID | {"repeats": repeats}}, budget={"patience": 1})
    assert world.finish().last_trial_number == 2 * repeats
    world.edit(search={"enqueue": [{"x": 7}]})
    assert world.finish().reason == "PatienceSpent"
    assert world.values()[2 * repeats :] == [7] * repeats


@pytest.mark.parametrize(("pods", "named"), [(None, False), (2, True)])
def test_one_value_for_all_points_is_a_warning(world, pods, named):
    world.train_with(prints("loss=-1"))
    world.apply(**grid(2), template=PASSED, podsPerTrial=pods)
    (warning,) = world.finish().warnings
    assert (warning.reason, "metrics.rank" in warning.message) == ("SameValue", named)


def test_the_warning_comes_early_and_goes_when_a_value_differs(world):
    world.train_with(lambda process: prints(f"loss={process.params['x'] // 5}")(process))
    world.apply(**grid(5), template=PASSED)
    world.until(lambda: reasons(world.status()) == ["SameValue"], within=100)
    assert world.finish().warnings == ()


@pytest.mark.parametrize(("size", "expected"), [(1, []), (2, ["SameValue"])])
def test_seeds_are_not_points(world, size, expected):
    world.train_with(prints("loss=1"))
    world.apply(**grid(size) | {"search": GRID | {"repeats": 3}}, template=PASSED)
    assert reasons(world.finish()) == expected


def test_a_trial_that_crashed_counts_only_the_steps_that_it_trained(world):
    async def train(process):
        await process.work(1)
        for epoch in range(1, {1: 0, 2: 3, 3: 9}[process.params["x"]] + 1):
            process.print(f"epoch={epoch} loss=1")
        return int(process.params["x"] < 3)

    world.train_with(train)
    world.apply(**grid(3), fidelity={"name": "epoch", "max": 9}, budget={"fidelity": 100})
    assert world.finish().progress.trained == 0 + 3 + 9
