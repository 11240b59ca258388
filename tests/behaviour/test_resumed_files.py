"""The best over a `metrics.file` whose trial was cut short and has resumed."""

import json

import pytest

from sweeplet.kube.api import TRIAL
from tests.behaviour.metrics_files import BEST, FILE, RESUMES, print_summary, writes
from tests.behaviour.workers import list_queued
from tests.sim.world import NAMESPACE, grid


def resuming(world, lost, *, cuts=(3,), steps=range(1, 9), best=2, target=3, crashes=False):
    """The target has its best at one epoch, and loses rows when it is cut short after others.

    `speed` is written in every row, and `loss` only in those that are not lost.
    """
    left = list(cuts)

    def tabulate(rows, last):
        lines = [f"{rows.get(n, '')},1,{step}\n" for n, step in enumerate(steps or [""] * 8, 1)]
        return "".join([f"loss,speed,{'epoch' if steps else 'note'}\n", *lines[:last]])

    async def trainer(process):
        is_target, rows = process.params["x"] == target, process.files.setdefault("rows", {})
        done = process.files.get("epoch", 0)
        for epoch in range(done + 1, 9):
            await process.work(1)
            rows[epoch] = (1 if epoch == best else 9) if is_target else 5
            process.files["epoch"] = epoch
            if is_target and left[:1] == [epoch]:
                left.pop(0)
                process.files["rows"] = {k: v for k, v in rows.items() if k not in lost}
                if crashes:
                    return 1
                world.cluster.evict(world.pod(target))
                await process.work(100)
        print_summary(process, tabulate(rows, 8), found=tabulate(rows, done))
        return 0

    return trainer


AT_ONCE, AGAIN = ["Completed"], ["Unproven", "Completed"]


@pytest.mark.parametrize(
    ("options", "outcomes"),
    [
        ({"lost": ()}, AT_ONCE),
        ({"lost": (), "steps": range(500, 4001, 500), "target": 1}, AT_ONCE),
        ({"lost": (), "steps": range(8)}, AT_ONCE),
        ({"lost": (), "steps": [2**n for n in range(8)]}, AT_ONCE),
        ({"lost": (), "steps": None}, AT_ONCE),
        ({"lost": (1, 2, 3)}, AGAIN),
        ({"lost": (1, 2, 3), "steps": None}, AGAIN),
        ({"lost": (1, 2, 3), "steps": None, "target": 1}, AGAIN),
        ({"lost": (1,), "cuts": (1,), "best": 1, "steps": range(8)}, AGAIN),
        ({"lost": range(1, 8), "cuts": (7,), "target": 1}, AGAIN),
        ({"lost": range(1, 8), "cuts": (7,), "target": 1, "steps": None}, AGAIN),
        ({"lost": range(2, 8), "cuts": (7,), "target": 1}, AGAIN),
        ({"lost": (2, 3), "steps": range(500, 4001, 500)}, AGAIN),
        ({"lost": (3, 5), "cuts": (3, 5), "best": 3}, AGAIN),
        ({"lost": (2, 3), "crashes": True}, ["Error", *AGAIN]),
        ({"lost": (2, 3), "cuts": (3, 3, 3), "target": 1}, ["Unproven", "Unproven", "NoMetrics"]),
    ],
)
def test_the_best_over_a_file_that_lost_rows_is_no_result(world, options, outcomes):
    world.train_with(resuming(world, **options))
    retries = {"retries": int("crashes" in options)}
    world.apply(**FILE, **grid(3), **RESUMES, objectives=BEST, failurePolicy=retries)
    world.finish()
    trial = world.trial(options.get("target", 3))
    assert [a.outcome for a in trial.attempts if a.outcome != "Preempted"] == outcomes
    assert trial.value == 1 or "flush it before each save" in trial.failure.message


def test_rows_that_only_a_second_objective_lost_are_missed_too(world):
    world.train_with(resuming(world, lost=(2, 3), target=2))
    objectives = [{"metric": "speed", "direction": "Maximize"}, *BEST]
    world.apply(**FILE, **grid(2), **RESUMES, objectives=objectives)
    world.finish()
    assert world.trial(2).values == (1, 1)


def test_as_many_rows_as_epochs_prove_nothing(world):
    world.train_with(resuming(world, lost=(2,), steps=None, target=1))
    world.apply(**FILE, **grid(1), **RESUMES, objectives=BEST, fidelity={"name": "n", "max": 7})
    world.finish()
    assert world.trial().value == 1


@pytest.mark.parametrize("target", [1, 2])
@pytest.mark.parametrize("fidelity", [{}, {"fidelity": {"name": "epoch", "max": 8}}])
def test_a_counter_that_restarts_does_not_hide_lost_rows(world, target, fidelity):
    async def trainer(process):
        """Its file is in the pod."""
        is_target, done = process.params["x"] == target, process.files.get("epoch", 0)
        losses = [1, 9, 9, 9, 9, 9, 9, 9] if is_target else [5] * 8
        await process.work(3)
        if is_target and len(world.trial(target).attempts) == 1:
            process.files["epoch"] = 3
            world.cluster.evict(world.pod(target))
            await process.work(100)
        rows = (f"{step},{loss}" for step, loss in enumerate(losses[done:], 1))
        print_summary(process, "\n".join(["epoch,loss", *rows]))

    world.train_with(trainer)
    world.apply(**FILE, **grid(2), **RESUMES, **fidelity, objectives=BEST)
    world.finish()
    assert world.trial(target).value == 1


def interrupted(world, target, *, whole, found, left, others=(2, 2), cuts=1):
    """The target has its best in `whole`. Once resumed, it finds one file and leaves another.

    `others` says how many rows the trials before it write.
    """

    async def trainer(process):
        await process.work(3)
        if (x := int(process.params["x"])) != target:
            rows = (f"{step},5" for step in range(1, others[x - 1] + 1))
            print_summary(process, "\n".join(["epoch,loss", *rows]))
        elif not process.files.get("saved") and world.outcomes(target).count("Preempted") < cuts:
            process.files["saved"] = True
            world.cluster.evict(world.pod(target))
            await process.work(100)
        elif process.files.get("saved"):
            print_summary(process, f"epoch,loss\n{left}", found=found and f"epoch,loss\n{found}")
        else:
            print_summary(process, f"epoch,loss\n{whole}")

    return trainer


@pytest.mark.parametrize(
    ("target", "fidelity", "found", "left"),
    [
        pytest.param(1, 4, "1,9\n2,9\n", "1,9\n2,9\n,9", id="a last row without a step"),
        pytest.param(1, 4, "0,1\n", "1,9\n2,9\n3,9\n4,9", id="the first row is overwritten"),
        pytest.param(1, 4, None, "1,9\n2,9\n3,9\n4,9", id="a new file with all the steps"),
        pytest.param(3, None, None, "1,9\n2,9\n3,9", id="a new file, after shorter results"),
        pytest.param(3, None, "", "1,9\n2,9\n3,9", id="the same, in the checkpoint directory"),
    ],
)
def test_a_file_that_only_looks_whole_is_no_result(world, target, fidelity, found, left):
    whole = "1,9\n2,9\n3,1\n4,9"
    world.train_with(interrupted(world, target, whole=whole, found=found, left=left))
    granted = {"fidelity": {"name": "epoch", "max": fidelity}} if fidelity else {}
    world.apply(**FILE, **grid(target), **RESUMES, **granted, objectives=BEST)
    world.finish()
    assert world.trial(target).value == 1


@pytest.mark.parametrize(
    ("others", "fidelity", "found", "left"),
    [
        pytest.param((), 4, "1,9\n", "1,9\n2,9\n3,9", id="rows are numbered by their place"),
        pytest.param((4,), None, "1,9\n", "1,9\n2,9\n3,9", id="the same, with no fidelity"),
        pytest.param((4, 4), 4, None, "1,9\n2,9\n3,9\n4,9", id="it trains a whole run further"),
    ],
)
def test_steps_that_are_not_the_trainings_do_not_hide_lost_rows(
    world, others, fidelity, found, left
):
    target, whole = len(others) + 1, "1,9\n2,1\n3,9\n4,9"
    world.train_with(interrupted(world, target, whole=whole, found=found, left=left, others=others))
    granted = {"fidelity": {"name": "epoch", "max": fidelity}} if fidelity else {}
    world.apply(**FILE, **grid(target), **RESUMES, **granted, objectives=BEST)
    world.finish()
    assert world.trial(target).value == 1


@pytest.mark.parametrize(
    ("others", "reruns"), [((), 1), ((8, 8), 1), ((8, 5), 0), ((5,), 0), ((5, 5), 0)]
)
def test_a_script_that_stops_early_does_not_fail_however_often_it_is_evicted(world, others, reruns):
    target, whole = len(others) + 1, "1,9\n2,1\n3,9"
    files = {"whole": whole, "found": "1,9\n", "left": whole}
    world.train_with(interrupted(world, target, **files, others=others, cuts=9))
    fidelity = {"name": "epoch", "max": 8}
    world.apply(**FILE, **grid(target), **RESUMES, fidelity=fidelity, objectives=BEST)
    world.finish()
    assert (world.trial(target).value, world.outcomes(target).count("Unproven")) == (1, reruns)


@pytest.mark.parametrize("found", ["", "1,9\n"])
def test_a_trial_that_was_cut_short_before_its_first_save_trains_only_once_more(world, found):
    whole = "1,9\n2,9\n3,1\n4,9"
    world.train_with(interrupted(world, 1, whole=whole, found=found, left=found + whole))
    world.apply(**FILE, **grid(1), **RESUMES, fidelity={"name": "epoch", "max": 4}, objectives=BEST)
    world.finish()
    assert (world.outcomes(), world.trial().value) == (["Preempted", "Completed"], 1)


def test_a_retry_after_the_last_free_rerun_trains_from_the_start(world):
    world.train_with(resuming(world, lost=(2, 3), cuts=(3, 3, 3), target=1))
    world.apply(**FILE, **grid(1), **RESUMES, objectives=BEST, failurePolicy={"retries": 1})
    world.finish()
    assert (world.outcomes()[-2:], world.trial().value) == (["NoMetrics", "Completed"], 1)


def test_a_trial_that_went_on_from_its_result_does_not_show_where_files_begin(world):
    async def trainer(process):
        """Its file is in the pod. Trial 2 has its best at first, and is evicted once."""
        lines, is_second = ["epoch,loss"], process.params["x"] == 2
        for epoch in range(process.files.get("epoch", 0) + 1, process.fidelity + 1):
            await process.work(1)
            lines.append(f"{epoch},{epoch if is_second else 2}")
            process.files["epoch"] = epoch
            if is_second and epoch == 3 and len(world.trial(2).attempts) == 1:
                world.cluster.evict(world.pod(2))
                await process.work(100)
        print_summary(process, "\n".join(lines))

    world.train_with(trainer)
    first = {"budget": {"trials": 1}, "fidelity": {"name": "epoch", "max": 4}}
    world.apply(**FILE | grid(2) | first, **RESUMES, objectives=BEST)
    for edit in ({"fidelity": {"max": 8}}, {"budget": {"trials": 2}}):
        world.finish()
        world.edit(**edit)
        world.run(5)
    world.finish()
    assert world.trial(2).value == 1


def test_an_attempt_that_began_afresh_has_lost_no_rows(world):
    world.train_with(writes(lambda p: "loss\n" + "3\n" * int(p.params["x"]) + "1\n"))
    world.apply(**FILE, **grid(4), **RESUMES, workers={}, objectives=BEST)
    world.finish()
    doubts = {each.doubt for number in (2, 3, 4) for each in world.trial(number).attempts}
    assert doubts == {None, "WorkerTie"}


def test_a_lone_row_is_the_result_once_two_runs_have_given_no_more(world):
    world.train_with(always_evicted(world, lambda p: print_summary(p, '{"loss": 1}', found="")))
    world.apply(**FILE, **grid(1), **RESUMES, objectives=BEST)
    world.finish()
    assert world.outcomes(1) == ["Preempted", "Unproven", "Preempted", "Completed"]


def test_a_file_that_always_has_one_row_is_whole_after_an_eviction(world):
    log = "epoch=1 loss=7\nepoch=2 loss=6"
    world.train_with(writes(lambda _: '{"loss": 1}', printing=lambda _: log))
    world.apply(**FILE, **grid(3), **RESUMES, objectives=BEST)
    world.await_running(3)
    world.cluster.evict(world.pod(3))
    world.finish()
    assert world.outcomes(3) == ["Preempted", "Completed"]


def as_history(losses):
    return json.dumps([{"epoch": epoch, "loss": loss} for epoch, loss in enumerate(losses, 1)])


def as_table(losses):
    return "epoch,loss\n" + "".join(f"{epoch},{loss}\n" for epoch, loss in enumerate(losses, 1))


def always_evicted(world, finish):
    """Each run from the start is evicted once, and `finish(process)` ends the resumed attempt."""

    async def trainer(process):
        await process.work(3)
        if not process.files.get("saved"):
            process.files["saved"] = True
            world.cluster.evict(world.pod(1))
            await process.work(100)
        finish(process)

    return trainer


@pytest.mark.parametrize("found", [[9, 1], [9, 1, 5]], ids=["goes on", "goes back a step"])
def test_a_history_that_is_written_anew_counts_like_one_that_grows(world, found):
    def finish(process):
        print_summary(process, as_history([9, 1, 4, 6]), found=as_history(found))

    world.train_with(always_evicted(world, finish))
    world.apply(**FILE, **grid(1), **RESUMES, objectives=BEST)
    world.finish()
    assert (world.outcomes(), world.trial().value) == (["Preempted", "Completed"], 1)


def test_the_rows_of_an_earlier_result_do_not_make_up_for_lost_ones(world):
    async def trainer(process):
        await process.work(3)
        if process.fidelity == 4 or world.outcomes().count("Unproven"):
            print_summary(process, as_table([9, 9, 9, 9, 1, 9, 9, 9][: process.fidelity]), found="")
        elif "Preempted" not in world.outcomes():
            world.cluster.evict(world.pod(1))
            await process.work(100)
        else:
            print_summary(process, as_table([9] * 7), found=as_table([9] * 4))

    world.train_with(trainer)
    world.apply(**FILE, **grid(1), **RESUMES, fidelity={"name": "epoch", "max": 4}, objectives=BEST)
    world.finish()
    world.edit(fidelity={"max": 8})
    world.run(5)
    world.finish()
    assert world.trial().value == 1


def test_a_lone_row_in_the_pod_may_be_all_that_two_evictions_left(world):
    world.train_with(always_evicted(world, lambda p: print_summary(p, "epoch,loss\n3,9")))
    world.apply(**FILE, **grid(1), **RESUMES, objectives=BEST)
    world.finish()
    assert "Keep the file in ${trial.checkpointDir}" in world.trial().failure.message


@pytest.mark.parametrize(("lost", "outcomes"), [((), AT_ONCE), ((4,), AGAIN), ((8,), AGAIN)])
def test_a_step_with_several_rows_needs_them_all(world, lost, outcomes):
    def tabulate(last, lost=()):
        rows = (n for n in range(1, last + 1) if n not in lost)
        return "epoch,loss\n" + "".join(f"{(n - 1) // 3},{1 if n == 4 else 9}\n" for n in rows)

    async def trainer(process):
        await process.work(3)
        if not world.outcomes(1)[:-1]:
            process.files["saved"] = True
            world.cluster.evict(world.pod(1))
            await process.work(100)
        elif process.files.get("saved"):
            print_summary(process, tabulate(15, lost), found=tabulate(8, lost))
        else:
            print_summary(process, tabulate(15))

    world.train_with(trainer)
    world.apply(**FILE, **grid(1), **RESUMES, fidelity={"name": "epoch", "max": 5}, objectives=BEST)
    world.finish()
    assert (world.outcomes(), world.trial().value) == (["Preempted", *outcomes], 1)


def test_a_rerun_that_waited_on_a_worker_in_vain_has_not_resumed(world):
    async def trainer(process):
        """Trial 4 loses its first row, and its rerun waits behind a trial that is evicted."""
        await process.work(0.2)
        if process.params["x"] == 4 and not process.files.get("saved") and process.attempt < 3:
            process.files["saved"] = True
            world.cluster.evict(world.pod(4))
            await process.work(100)
        await process.work(0 if 4 in list_queued(world) else 0.5)
        if 4 in list_queued(world) and world.outcomes(4)[-2:-1] == ["Unproven"]:
            world.cluster.evict(world.pod(int(process.params["x"])))
            await process.work(100)
        is_rest = process.params["x"] == 4 and process.files.get("saved")
        losses = [9, 9] if is_rest else [process.params["x"], *[99] * int(process.params["x"])]
        print_summary(process, as_table(losses))

    world.train_with(trainer)
    world.apply(**FILE, **grid(12), **RESUMES, workers={}, objectives=BEST)
    world.finish()
    assert world.outcomes(4)[-3:] == ["Unproven", "Requeued", "Completed"]
    assert (world.outcomes(4).count("Unproven"), world.trial(4).value) == (1, 4)


def test_an_attempt_that_ran_unseen_on_a_worker_may_have_lost_rows(world):
    async def trainer(process):
        await process.work(0.2)
        if process.params["x"] == 5 and process.attempt == 1:
            world.operator.stop()
        if process.params["x"] == 6 and process.attempt == 1:
            process.files["saved"] = True
            world.pod(6).delete(force=True)
            world.loop.call_later(8, world.operator.start)
            await process.work(100)
        lost = [] if process.files.get("saved") else [process.params["x"]]
        print_summary(process, as_table([*lost, 99, 90 + process.params["x"]]))

    world.train_with(trainer)
    world.apply(**FILE, **grid(8), **RESUMES, workers={}, objectives=BEST)
    world.finish()
    assert (world.outcomes(6)[0], world.trial(6).value) == ("Requeued", 6)


def test_an_attempt_of_release_693249f_that_never_started_hides_no_earlier_one(world):
    async def trainer(process):
        was_saved, process.files["saved"] = process.files.get("saved"), True
        await process.work(10)
        print_summary(process, "epoch,loss\n3,9" if was_saved else as_table([1, 9, 9]))

    world.train_with(trainer)
    world.apply(**FILE, **grid(1), **RESUMES, objectives=BEST)
    world.run(5)
    world.edit(suspend=True)
    world.run(60)
    body = world.store.get(TRIAL, NAMESPACE, "exp-1")
    first = body["status"]["attempts"][0]
    unknown = ("startedAt", "exitCode", "pod", "node", "objectivesHash")
    second = {key: first[key] for key in first.keys() - unknown} | {"number": 2, "job": "exp-1-2"}
    status = {"attempts": [first, second], "counters": {"attempts": 2}}
    world.store.change(TRIAL, body, {"status": status})
    world.edit(suspend=False)
    world.finish()
    assert world.trial().value == 1


@pytest.mark.parametrize(
    ("epochs", "cut"),
    [
        pytest.param("1112222333344445556666", 3, id="batches do not divide the epochs"),
        pytest.param("1234556", 4, id="it validates as it resumes"),
    ],
)
def test_steps_may_differ_in_their_rows(world, epochs, cut):
    rows = ["epoch,loss\n", *(f"{epoch},1\n" for epoch in epochs)]

    def finish(process):
        print_summary(process, "".join(rows), found="".join(rows[: cut + 1]))

    world.train_with(always_evicted(world, finish))
    world.apply(**FILE, **grid(1), **RESUMES, fidelity={"name": "epoch", "max": 6}, objectives=BEST)
    world.finish()
    assert world.outcomes() == ["Preempted", "Completed"]


@pytest.mark.parametrize("epochs", ["112", "11"])
def test_the_last_of_a_few_rows_is_no_lone_result(world, epochs):
    async def trainer(process):
        await process.work(3)
        rows = [f"{epoch},{9 if n else 1}" for n, epoch in enumerate(epochs)]
        if process.params["x"] == 3 and process.attempt == 1:
            process.files["saved"] = True
            world.cluster.evict(world.pod(3))
            await process.work(100)
        left = rows[-1:] if process.files.get("saved") else rows
        print_summary(process, "\n".join(["epoch,loss", *left]))

    world.train_with(trainer)
    world.apply(**FILE, **grid(3), **RESUMES, objectives=BEST)
    world.finish()
    assert world.trial(3).value == 1
