"""Scripts whose steps are not the ones that they were granted."""

import asyncio
import contextlib

import pytest

from sweeplet.kube.api import TRIAL
from tests.sim.world import World, grid, prints, template

CLAIM = {"checkpoints": {"claimName": "store"}}
PASSES_ALL = template(args=["${params}", "${trial.fidelity}"])


@pytest.fixture
def world():
    with World() as world:
        yield world


def apply(world, scheduler, *, size, low=1, high=9, name="epoch", **spec):
    chosen = {"scheduler": {"name": scheduler}} if scheduler else {}
    world.apply(
        parameters=grid(size)["parameters"],
        search={"sampler": {"name": "Grid"}, **chosen},
        fidelity={"name": name, "min": low, "max": high},
        **{"template": PASSES_ALL} | spec,
    )


def trains(epochs, *, line="epoch={epoch} loss={loss}", seconds=3):
    async def trainer(process):
        for epoch in epochs(process):
            await process.work(seconds)
            process.print(line.format(epoch=epoch, loss=process.params["x"] + 9 / (epoch + 1)))

    return trainer


def lines_printed(world):
    return sum(len(process.lines) for process in world.cluster.processes)


def warnings(status):
    return {warning.reason: warning.message for warning in status.warnings}


@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband"])
@pytest.mark.slow
def test_a_script_that_ignores_its_fidelity_is_labelled_and_charged_for_all_it_trained(
    world, scheduler
):
    world.train_with(trains(lambda _: range(1, 10)))
    apply(world, scheduler, size=4)
    status = world.finish()
    assert [(t.status.phase, t.status.reached_fidelity) for t in world.trials()] == [
        ("Succeeded", 9)
    ] * 4
    assert status.fidelity.spent == lines_printed(world) == 36
    assert (status.best.trial, status.best.fidelity) == ("exp-1", 9)
    assert warnings(status) == {
        "StepMismatch": "exp-1: Its last report was at epoch 9, where 1 was granted. "
        "Have it stop at ${trial.fidelity}"
    }
    assert [reason for reason, _ in world.events("exp")].count("StepMismatch") == 1


def test_training_beyond_the_grant_uses_up_the_budget(world):
    world.train_with(trains(lambda _: range(1, 10)))
    apply(world, "ASHA", size=50, budget={"fidelity": 18})
    assert world.finish().fidelity.spent == lines_printed(world) == 18


@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband", "ASHAStopping", None])
def test_a_script_that_stops_itself_is_final_at_its_own_step(world, scheduler):
    world.train_with(trains(lambda _: (1, 2), seconds=0.1))
    apply(world, scheduler, size=3, low=3, high=27)
    status = world.finish()
    assert {(t.status.message, len(t.status.attempts)) for t in world.trials()} == {
        ("Stopped by itself at epoch 2", 1)
    }
    assert (status.best.trial, status.best.fidelity, status.fidelity.spent) == ("exp-1", 2, 6)
    assert "at epoch 2, where" in warnings(status)["StepMismatch"]


def test_a_trial_that_stopped_early_competes_with_finished_ones_by_its_value(world):
    world.train_with(trains(lambda p: range(1, 6 if p.params["x"] == 1 else 10)))
    apply(world, None, size=2)
    assert (world.finish().best.trial, world.status().best.fidelity) == ("exp-1", 5)
    world.delete(TRIAL, "exp-1")
    world.run(30)
    assert world.status().best.trial == "exp-1"


@pytest.mark.slow
def test_a_promotion_that_gains_no_step_is_the_last(world):
    world.train_with(trains(lambda process: range(1, min(process.fidelity, 3) + 1)))
    apply(world, "ASHA", size=9, low=3, high=81, **CLAIM)
    status = world.finish()
    assert [attempt.fidelity for attempt in world.trial(1).attempts] == [3, 9]
    assert (status.best.fidelity, world.trial(1).spent_fidelity) == (3, 3)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "ASHAStopping", "MedianStopping"])
def test_counting_from_zero_is_no_mismatch(world, scheduler):
    world.train_with(trains(lambda process: range(process.fidelity)))
    apply(world, scheduler, size=9)
    status = world.finish()
    assert (status.best.fidelity, status.warnings) == (9, ())
    assert status.fidelity.spent == lines_printed(world)


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "ASHAStopping"])
@pytest.mark.parametrize("every", [2, 4])
def test_counting_from_zero_is_no_mismatch_with_reports_every_few_steps(world, scheduler, every):
    world.train_with(trains(lambda process: range(every - 1, process.fidelity, every)))
    apply(world, scheduler, size=3, low=4, high=12)
    status = world.finish()
    assert (status.best.fidelity, status.warnings) == (12, ())


@pytest.mark.slow
def test_a_trial_whose_only_report_is_its_last_step_from_zero_is_not_pruned(world):
    async def reports_then_uploads(process):
        await trains(lambda _: [8])(process)
        await process.work(60)

    world.train_with(reports_then_uploads)
    apply(world, "ASHAStopping", size=3)
    assert world.finish().trials.succeeded == 3


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 1])
def test_a_script_that_counts_anew_when_it_resumes_is_still_promoted(world, first):
    async def trains_the_rest(process):
        left = process.fidelity - process.files.get("done", 0)
        await trains(lambda _: range(first, first + left))(process)
        process.files["done"] = process.fidelity

    world.train_with(trains_the_rest)
    apply(world, "Hyperband", size=9, **CLAIM)
    status = world.finish()
    assert [attempt.fidelity for attempt in world.trial(1).attempts] == [1, 3, 9]
    assert status.fidelity.spent == lines_printed(world)
    assert "go on counting" in warnings(status)["StepMismatch"]


def test_reports_every_few_steps_are_labelled_with_the_last_and_still_promoted(world):
    world.train_with(trains(lambda process: range(4, process.fidelity + 1, 4)))
    apply(world, "ASHA", size=3, low=9, high=27)
    status = world.finish()
    assert (status.best.fidelity, status.best.rung) == (24, 27)
    assert world.trial(2).message == "Pruned at epoch 8"
    assert "Have it report at its last epoch too" in warnings(status)["StepMismatch"]


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHAStopping", "MedianStopping"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_trial_that_has_done_all_its_training_is_never_pruned(world, scheduler, first):
    async def prints_late_then_uploads(process):
        await process.work(5)
        for epoch in range(first, first + 9):
            process.print(f"epoch={epoch} loss={process.params['x']}")
        await process.work(60)

    world.train_with(prints_late_then_uploads)
    apply(world, scheduler, size=6)
    assert world.finish().trials.succeeded == 6
    assert len(world.cluster.processes) == 6


def test_a_laggard_that_ignores_its_stop_and_finishes_has_a_result(world):
    async def deaf(process):
        process.sigterm_seconds, process.sigterm_exit_code = 25, 0
        for epoch in range(1, 10):
            with contextlib.suppress(asyncio.CancelledError):
                await process.work(2)
            process.print(f"epoch={epoch} loss={process.params['x']}")

    world.train_with(deaf)
    apply(world, "ASHAStopping", size=2)
    world.finish()
    trial = world.trial(2)
    assert (trial.phase, trial.value) == ("Succeeded", 2)
    assert [attempt.stop_cause for attempt in trial.attempts] == ["Pruned"]


def test_folds_are_warned_of_and_the_value_kept_is_the_one_judged(world):
    async def three_folds(process):
        for fold in (1, 2, 3):
            for epoch in (1, 2, 3):
                base = 53 if process.params["x"] == 1 else 63 if fold == 1 else 13
                process.print(f"fold={fold} epoch={epoch} loss={base - epoch}")
                await process.work(0.6 if fold < 3 else 20)
        process.termination_message = "loss=50"

    world.train_with(three_folds)
    apply(world, "ASHAStopping", size=2, high=3)
    status = world.finish()
    assert (world.trial(2).message, world.trial(2).value) == ("Pruned at epoch 1", 62)
    assert world.trial(1).spent_fidelity == 9
    assert status.fidelity.spent == lines_printed(world)
    assert list(warnings(status)) == ["StepRestarted"]


@pytest.mark.parametrize("scheduler", ["ASHAStopping", "MedianStopping"])
def test_a_trial_that_prints_no_counter_at_all_is_told_to(world, scheduler):
    world.train_with(trains(lambda _: range(2), line="loss={loss}"))
    apply(world, scheduler, size=1)
    assert "Print epoch=N" in warnings(world.finish())["StepNotRead"]
    assert world.trial(1).phase == "Succeeded"


def test_a_counter_of_validation_batches_does_not_end_a_trial(world):
    line = "Iter(train) [{epoch}/{epoch}]  lr: 0.1\nIter(val) [25/25]    loss: {loss}"
    world.train_with(trains(lambda process: [process.fidelity], line=line))
    apply(world, "ASHA", size=3, low=100, high=900, name="iter")
    assert world.finish().warnings == ()
    assert [each.status.reached_fidelity for each in world.trials()] == [900, 100, 100]


def test_a_step_under_another_name_is_named(world):
    world.train_with(trains(lambda _: range(100, 901, 100), line="global_step={epoch} loss={loss}"))
    apply(world, "ASHAStopping", size=2, low=100, high=900, name="step")
    message = warnings(world.finish())["StepNotRead"]
    assert "It prints global_step" in message
    assert "in a new Experiment" in message  # The API server refuses a change to fidelity.


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "ASHAStopping", "MedianStopping"])
def test_take_best_means_the_same_under_every_scheduler(world, scheduler):
    async def one_noisy_epoch(process):
        losses = [0.3, 0.1, 9] + [0.2] * 6 if process.params["x"] == 5 else [0.5] * 9
        for epoch, loss in enumerate(losses[: process.fidelity], start=1):
            process.print(f"epoch={epoch} loss={loss}")
            await process.work(12)

    world.train_with(one_noisy_epoch)
    objectives = [{"metric": "loss", "direction": "Minimize", "take": "Best"}]
    apply(world, scheduler, size=5, low=3, objectives=objectives)
    best = world.finish().best
    assert (best.trial, best.value, best.fidelity) == ("exp-5", 0.1, 9)


def silent_once_resumed(*, line="epoch={epoch} loss=1", resumed=""):
    async def trainer(process):
        if process.files:
            return await prints(resumed)(process)
        for epoch in range(1, 10):
            await process.work(3)
            process.print(line.format(epoch=epoch))
            process.files["epoch"] = epoch
        return await process.work(100)

    return trainer


@pytest.mark.parametrize(
    ("evicted_at", "has_fidelity", "stands"), [(2, True, False), (9, True, True), (9, False, False)]
)
def test_an_earlier_report_stands_only_if_its_step_is_the_last(
    world, evicted_at, has_fidelity, stands
):
    world.train_with(silent_once_resumed())
    apply(world, None, size=1, **CLAIM) if has_fidelity else world.apply(**CLAIM)
    world.cluster.evict(world.await_running(step=evicted_at))
    world.finish()
    assert world.outcomes() == ["Preempted", *["Unproven"] * (not stands), "Completed"]
    assert world.trial().step == 9


@pytest.mark.parametrize("line", ["epoch={epoch} loss=1", "loss=1"])
def test_a_resumed_trial_with_nothing_left_does_not_count_another_step(world, line):
    world.train_with(silent_once_resumed(line=line, resumed="loss=0.5"))
    apply(world, None, size=1, **CLAIM)
    world.cluster.evict(world.await_running(step=9))
    world.finish()
    trial = world.trial()
    assert (trial.step, trial.curve.steps[-1], trial.value) == (9, 9, 0.5)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"template": template()}, "ParameterNotPassed"),
        ({"search": {"sampler": {"name": "Grid"}, "repeats": 2}}, "SeedNotPassed"),
        ({"metrics": {"extra": ["acuracy"]}}, "MetricNotReported"),
    ],
)
def test_what_is_declared_but_never_used_is_warned_of(world, spec, reason):
    world.apply(**{"template": template(args=["${params.x}"])} | spec)
    assert list(warnings(world.finish())) == list(warnings(world.trial())) == [reason]


@pytest.mark.parametrize(("serves", "reasons"), [(False, ["ParameterNotPassed"]), (True, [])])
def test_a_script_that_calls_serve_needs_no_placeholder(world, serves, reasons):
    world.cluster.scripts_serve = serves
    world.apply(workers={}, template=template(command=["train"]))
    assert list(warnings(world.finish())) == reasons


def test_a_warning_goes_when_the_template_is_corrected(world):
    world.apply(**grid(3))
    world.until(lambda: world.status().warnings)
    world.edit(template=template(args=["${params}"]))
    assert world.finish().warnings == ()


@pytest.mark.slow
def test_deleting_pruned_trials_does_not_burn_the_budget(world):
    world.train_with(trains(lambda process: range(1, process.fidelity + 1), seconds=12))
    apply(world, "ASHAStopping", size=200, budget={"fidelity": 60})
    while not world.is_finished():
        world.run(47)
        for trial in world.trials():
            if trial.status.phase == "Pruned":
                world.delete(TRIAL, trial.metadata.name)
    assert 60 - 9 < lines_printed(world) == world.status().fidelity.spent <= 60


@pytest.mark.parametrize(
    ("line", "epochs", "reasons"),
    [
        ("epoch={epoch} loss={loss}", (1, 2, 1, 2), ["StepRestarted"]),
        ("Epoch {epoch}/10\nloss={loss}", (5, 10, 5, 10), ["StepRestarted"]),
        ('{{"sweeplet":1,"step":{epoch},"loss":{loss}}}', (1, 2, 1, 2), ["StepRestarted"]),
        ("Epoch {epoch}\nbest epoch 1\nloss={loss}", (1, 2, 2, 3), []),
    ],
)
def test_unlabelled_folds_are_warned_of_without_a_fidelity(world, line, epochs, reasons):
    world.train_with(trains(lambda _: epochs, line=line))
    world.apply(template=template(args=["${params}"]))
    assert list(warnings(world.finish())) == reasons
    assert world.trial(1).phase == "Succeeded"
