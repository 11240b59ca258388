"""The operator's side of `${trial.paramsFile}` and `metrics.file`."""

import json

import pytest

from sweeplet.kube.api import CONFIG_MAP
from sweeplet.protocol.metric_summary import summarize
from sweeplet.protocol.pod import METRICS_READ
from tests.sim.world import NAMESPACE, grid, prints, template

SPEC = {"template": template(command=["train", "${trial.paramsFile}"])}
FILE = SPEC | {"metrics": {"file": "out/${trial.name}.csv"}}
BEST = [{"metric": "loss", "direction": "Minimize", "take": "Best"}]
RESUMES = {"checkpoints": {"claimName": "files"}}
ASHA = {
    "search": {"scheduler": {"name": "ASHA"}},
    "fidelity": {"name": "epoch", "min": 1, "max": 9},
    "checkpoints": {"claimName": "files"},
    "budget": {"trials": 9},
}


def print_summary(process, content, *, found=None):
    """`found` is what an earlier attempt had left, if the file is in the checkpoint directory."""
    wanted = json.loads(process.env["SWEEPLET_WANTED_METRICS"])
    is_kept = found is not None and content.startswith(found)
    old_bytes = len(found) if is_kept else 0
    summary = summarize(content.encode(), wanted, old_bytes=old_bytes, resumes=True)
    process.print(METRICS_READ + json.dumps(vars(summary) | {"is_kept": is_kept}))


def writes(content, *, printing=lambda _: ""):
    """Prints the runner's line for a file with this content."""

    async def trainer(process):
        await process.work(1)
        process.print(printing(process))
        await process.work(15)
        print_summary(process, content(process))

    return trainer


@pytest.mark.parametrize("workers", [None, {}])
def test_the_file_wins_over_the_log(world, workers):
    log = "\n".join(f"epoch={epoch} loss=0.01" for epoch in (1, 2, 3))
    world.train_with(writes(lambda _: "epoch,loss\n0,5\n1,2\n2,3", printing=lambda _: log))
    world.apply(**FILE, objectives=BEST, fidelity={"name": "epoch", "max": 3}, workers=workers)
    status = world.finish()
    curve = world.trial().curve
    assert (world.values(), curve.steps, curve.values) == ([2], (0, 1, 2), (5, 2, 3))
    assert (status.warnings, status.fidelity.spent) == ((), 3)


@pytest.mark.parametrize(
    ("content", "points"),
    [
        ("step,loss,acc\n10,5,\n20,,0.5\n30,3,0.75", ((20, 0.5), (30, 0.75))),
        ('{"loss": [5, 3], "acc": [0.5, 0.75]}', ((1, 0.5), (2, 0.75))),
    ],
)
def test_the_file_replaces_the_logs_curve_of_an_extra_metric(world, content, points):
    world.train_with(writes(lambda _: content, printing=lambda _: "acc=0.1"))
    world.apply(**SPEC, metrics={"file": "out", "extra": ["acc"]})
    world.finish()
    assert world.trial().other_curves["acc"].points == points


def test_each_file_is_on_record_with_the_attempts_that_read_it(world):
    world.train_with(writes(lambda _: '{"loss": 1}'))
    world.apply(**FILE, **grid(2))
    world.await_running(1)
    world.edit(metrics={"file": "new.json"})
    world.finish()
    for number, metrics in enumerate([FILE["metrics"], {"file": "new.json"}], 1):
        name = f"exp-template-{world.trial(number).attempts[0].template_hash}"
        stored = world.store.get(CONFIG_MAP, NAMESPACE, name)["data"]["template.json"]
        assert json.loads(stored)["metrics"] == metrics


def test_a_file_without_the_objective_fails_the_trial(world):
    world.train_with(writes(lambda _: '{"eval_loss": 1}', printing=lambda _: "loss=1"))
    world.apply(**FILE)
    world.finish()
    failure = world.trial().failure
    assert failure.reason == "NoMetrics"
    assert "out/exp-1.csv has no value of loss. It has: eval_loss" in failure.message


@pytest.mark.slow
def test_files_that_need_different_fixes_are_different_causes(world):
    contents = ['{"acc": 1}', '{"f1": 1}', '{"loss": "low"}', '{"loss": "high"}']
    world.train_with(writes(lambda process: contents[int(process.trial[-1]) - 1]))
    world.apply(**FILE, **grid(4))
    assert [group.count for group in world.finish().failures] == [2, 2]


@pytest.mark.slow
@pytest.mark.parametrize("has_steps", [True, False])
def test_the_best_spans_the_files_of_a_promoted_trial(world, has_steps):
    done = {}

    def content(process):
        epochs = range(done.get(process.trial, 0) + 1, process.fidelity + 1)
        done[process.trial] = process.fidelity
        losses = {"loss": [process.params["x"] + abs(epoch - 2) for epoch in epochs]}
        return json.dumps(losses | ({"epoch": list(epochs)} if has_steps else {}))

    world.train_with(writes(content))
    world.apply(**grid(9) | FILE | ASHA, objectives=BEST, parallelism=9)
    best = world.finish().best
    curve = world.trial(int(best.trial.removeprefix("exp-"))).curve
    assert (best.value, curve.steps) == (1, tuple(range(1, 10)))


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
    async def trainer(process):
        await process.work(5)
        if not process.files.get("saved"):
            process.files["saved"] = True
            world.cluster.evict(world.pod(1))
            await process.work(100)
        print_summary(process, '{"loss": 1}')

    world.train_with(trainer)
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


def test_the_best_spans_the_files_of_a_trial_that_trains_further(world):
    def content(process):
        return "epoch,loss\n1,1\n2,5" if process.fidelity == 2 else "epoch,loss\n3,6\n4,7"

    world.train_with(writes(content))
    spec = ASHA | {"budget": {"trials": 1}, "fidelity": {"name": "epoch", "min": 1, "max": 2}}
    world.apply(**FILE | spec | {"search": {}}, objectives=BEST)
    world.finish()
    world.edit(fidelity={"max": 4})
    world.run(5)
    world.finish()
    assert (world.trial().step, world.trial().value) == (4, 1)


def test_a_scheduler_that_needs_printed_reports_warns(world):
    world.train_with(writes(lambda _: "epoch,loss\n9,1"))
    world.apply(**FILE | ASHA | {"search": {"scheduler": {"name": "MedianStopping"}}})
    assert [each.reason for each in world.finish().warnings] == ["NothingPrinted"]
    assert world.values() == [1]


def test_the_log_does_not_stand_in_for_a_summary_that_was_not_seen(world):
    world.train_with(prints("loss=1"))
    world.apply(**FILE)
    world.finish()
    assert world.outcomes() == ["Lost", "NoMetrics"]


def test_names_that_cannot_be_nested_are_refused(world):
    names = [{"name": name, "type": "Int", "min": 1, "max": 2} for name in ("a.b", "a")]
    world.apply(**SPEC, parameters=names)
    world.run(5)
    assert "a cannot both be a value and hold a.b" in world.status().message
