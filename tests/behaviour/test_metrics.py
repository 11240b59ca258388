"""What the operator makes of a trial's output. tests/logs has the forms of a single report."""

import pytest

from tests.sim.world import prints, template

CLAIM = {"checkpoints": {"claimName": "store"}}
EPOCHS = {"fidelity": {"name": "epoch", "max": 5}}


def test_reports_show_while_the_trial_runs(world):
    world.apply()
    world.until(lambda: world.trial() and world.trial().value, within=6)
    assert (world.trial().phase, world.status().best) == ("Running", None)


@pytest.mark.parametrize(("take", "value"), [("Last", 3), ("Best", 1)])
def test_take(world, take, value):
    world.train_with(prints("loss=2\nloss=1\nloss=3"))
    world.apply(objectives=[{"metric": "loss", "direction": "Minimize", "take": take}])
    assert world.finish().best.value == value


def test_a_resumed_trial_still_reads_only_its_validation_lines(world):
    async def trainer(process):
        is_first = process.env["SWEEPLET_ATTEMPT"] == "1"
        process.print(f"[train] loss=1\n[val] loss={5 if is_first else 4}\n[train] loss=3")
        await process.work(15)
        return int(is_first)

    world.train_with(trainer)
    best = [{"metric": "loss", "direction": "Minimize", "take": "Best"}]
    world.apply(**CLAIM, objectives=best, failurePolicy={"retries": 1})
    assert world.finish().best.value == 4
    assert world.trial().curve.points == ((1, 5), (2, 4))


def test_extra_metrics_and_patterns(world):
    world.train_with(prints("accuracy: 0.9 other=1\nthe l2 is 0.25"))
    patterns = [{"metric": "loss", "regex": r"l2 is (\S+)"}]
    world.apply(metrics={"extra": ["accuracy"], "patterns": patterns})
    world.finish()
    assert world.trial().metrics == {"loss": 0.25, "accuracy": 0.9}


def test_the_termination_message_wins(world):
    async def disagrees(process):
        process.print("loss=2")
        process.termination_message = "loss=1"

    world.train_with(disagrees)
    world.apply()
    assert world.finish().best.value == 1


@pytest.mark.slow
def test_a_long_run_keeps_a_bounded_curve_and_writes_once_in_ten_seconds(world):
    async def long(process):
        for step in range(1, 1001):
            process.print(f"loss={1 / step} acc={step}")
            await process.work(0.3)

    world.train_with(long)
    world.apply(template=template(args=["${params}"]), metrics={"extra": ["acc"]})
    world.finish()
    curve, other = world.trial().curve, world.trial().other_curves["acc"]
    assert other.steps == other.values == curve.steps
    assert (len(curve.steps), curve.steps[0], curve.steps[-1]) == (64, 1, 1000)
    assert len(world.operator.api.writes) <= 300 / 10 + 17


def test_after_a_resume_from_an_earlier_step_the_newer_value_wins(world):
    async def saved_at_three(process):
        for epoch in range(1, 6) if process.attempt == 1 else range(4, 7):
            process.print(f"epoch={epoch} loss={process.attempt} acc={process.attempt}")
        await process.work(20)

    world.train_with(saved_at_three)
    world.apply(**CLAIM, **EPOCHS, metrics={"extra": ["acc"]})
    pod = world.await_running()
    world.run(5)
    world.cluster.evict(pod)
    world.finish()
    curve = world.trial().curve
    assert world.trial().other_curves == {"acc": curve}
    assert (curve.steps, curve.values) == ((1, 2, 3, 4, 5, 6), (1, 1, 1, 2, 2, 2))


@pytest.mark.parametrize(("spec", "free"), [(CLAIM, ["Unproven"]), ({}, [])])
def test_the_report_of_an_attempt_that_was_cut_short_is_never_the_result(world, spec, free):
    async def nothing_left_to_do(process):
        if process.attempt == 1:
            process.print("loss=0.5")
            await process.work(60)

    world.train_with(nothing_left_to_do)
    world.apply(**spec)
    pod = world.await_running()
    world.run(5)
    world.cluster.evict(pod)
    world.finish()
    assert world.outcomes() == ["Preempted", *free, "NoMetrics"]


def test_a_report_that_may_have_been_rotated_away_is_never_guessed(world):
    async def rotates_unseen(process):
        process.print("loss=5")
        await process.work(15)
        world.operator.stop()
        process.print("loss=1")
        process.rotate_log()
        process.print("saving the model")
        world.loop.call_later(20, world.operator.start)

    world.train_with(rotates_unseen)
    world.apply()
    world.finish()
    assert world.outcomes() == ["Lost", "NoMetrics"]
    assert "/dev/termination-log" in world.trial().failure.message


def test_restarts_and_broken_streams_neither_repeat_nor_invent_reports(world):
    async def repeats_itself(process):
        for _ in range(40):
            process.print("loss=1")
            await process.work(2)

    world.train_with(repeats_itself)
    world.apply()
    for _ in range(3):
        world.run(13)
        world.operator.api.cut_off = True
        world.run(3)
        world.operator.api.cut_off = False
        world.run(7)
        world.operator.stop()
        world.operator.start()
    world.finish()
    assert (world.outcomes(), world.trial().step) == (["Completed"], 40)


@pytest.mark.parametrize(("only", "value"), [(False, 2), (True, 5)])
def test_a_pattern_replaces_the_default_reader_only_when_asked(world, only, value):
    world.train_with(prints("[val] loss=5\n[train] loss=2"))
    pattern = {"metric": "loss", "regex": r"val. loss=(\S+)", "only": only}
    world.apply(metrics={"patterns": [pattern]})
    world.finish()
    assert world.values() == [value]
