"""The operator's side of `${trial.paramsFile}` and `metrics.file`."""

import json

import pytest

from sweeplet.kube.api import CONFIG_MAP
from tests.behaviour.metrics_files import BEST, FILE, SPEC, writes
from tests.sim.world import NAMESPACE, grid, prints

ASHA = {
    "search": {"scheduler": {"name": "ASHA"}},
    "fidelity": {"name": "epoch", "min": 1, "max": 9},
    "checkpoints": {"claimName": "files"},
    "budget": {"trials": 9},
}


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


def test_a_step_that_is_not_finite_holds_up_nothing(world):
    world.train_with(writes(lambda _: "epoch,loss\nnan,3\n1,2\n2,1\ninf,4"))
    world.apply(**FILE, objectives=BEST)
    world.finish()
    assert world.values() == [1]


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
