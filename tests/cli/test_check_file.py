"""`sweeplet check --metrics-file`, on files in the shapes that frameworks write."""

import json

import pytest

from tests.cli.checking import check
from tests.runner.events import losses, write
from tests.sim.world import manifest, template

HISTORY = [
    {"epoch": 0.5, "loss": 9, "step": 5},
    {"epoch": 1.0, "val_loss": 0.25, "step": 10},
    {"epoch": 2.0, "val_loss": 0.5, "step": 20},
    {"epoch": 2.0, "train_loss": 3, "step": 20},
]
FROM_ONE, FROM_ZERO = [[1, 0.25], [2, 0.5]], [[0, 0.25], [1, 0.5]]


def read(tmp_path, content, metric="val_loss", step="epoch"):
    (path := tmp_path / "m").write_bytes(content.encode() if isinstance(content, str) else content)
    body = manifest(
        objectives=[{"metric": metric, "direction": "Minimize", "take": "Best"}],
        fidelity={"name": step, "max": 2},
        metrics={"file": "m"},
        template=template(command=["train", "${trial.paramsFile}"]),
    )
    (found,) = json.loads(check(body, "--metrics-file", str(path), "-o", "json").stdout)[
        "experiments"
    ]
    return found["log"], found["warnings"]


@pytest.mark.parametrize(
    ("content", "curve"),
    [
        ('{"epoch": 2.0, "val_loss": 0.25}', [[2, 0.25]]),
        ('{"metrics": {"val": {"loss": "0.25"}}}', [[1, 0.25]]),
        (
            json.dumps({"epoch": 2.0, "best_metric": None, "log_history": HISTORY}, indent=2),
            FROM_ONE,
        ),
        ('{"loss": [1, 2], "val_loss": [0.25, 0.5]}', FROM_ONE),
        ('{"epoch": [0, 1], "history": {"val_loss": [0.25, 0.5]}}', FROM_ZERO),
        (json.dumps(HISTORY), FROM_ONE),
        ("\n".join(map(json.dumps, HISTORY)), FROM_ONE),
        ("epoch,loss,step,val_loss\n0,1,4,\n0,,9,0.25\n1,1,14,\n1,,19,0.5\n,,19,\n", FROM_ZERO),
        ("\ufeffepoch;val_loss\r\n0;0.25\r\n\r\n1;0.5\r\n2;NA\r\n", FROM_ZERO),
        ("      epoch,   val_loss\n          1,       0.25\n          2,        0.5\n", FROM_ONE),
        ("epoch,val_loss\n1,0.25%\n2,0.5 %", FROM_ONE),
        ('#{"t_start": 1.5, "env": "a"}\nepoch,val_loss,t\n1,0.25,3\n# again\n2,0.5,4', FROM_ONE),
        ("[run] My results\n\n# epoch;val_loss\n1;0.25\n2;0.5", FROM_ONE),
        ("time/Epoch,val_loss\n0,0.25\n1,0.5", FROM_ZERO),
        ("fold,val_loss\n1,0.1\n2,0.4\nmean,0.25\nstd,0.15", [[1, 0.25]]),
    ],
)
def test_formats(tmp_path, content, curve):
    log, warnings = read(tmp_path, content)
    assert (log["objectives"], log["curve"], warnings) == ({"val_loss": 0.25}, curve, [])


def test_only_the_validation_rows_of_a_name_are_read(tmp_path):
    rows = "mode,iter,loss\ntrain,1,0.1\nval,0,0.25\ntrain,2,0.1\nval,0,0.5\ntest,2,0.1"
    log, _ = read(tmp_path, rows, "loss", "iter")
    assert (log["objectives"], log["curve"]) == ({"loss": 0.25}, FROM_ONE)
    log, _ = read(tmp_path, "mode,epoch,loss\nval,0,9\ntrain,1,2\ntrain,2,1", "loss")
    assert "for validation only before the training" in log["errors"][0]


@pytest.mark.parametrize(
    ("column", "advice"), [("time/total_timesteps", "It prints time/total"), ("t", "Print epoch=N")]
)
def test_rows_that_were_counted_to_another_step_are_warned_of(tmp_path, column, advice):
    _, (warning,) = read(tmp_path, f"{column},val_loss\n10,3\n20,2\n30,1")
    assert (warning["reason"], advice in warning["message"]) == ("StepNotRead", True)


def test_a_long_history_keeps_its_best_and_its_last(tmp_path):
    log, _ = read(tmp_path, json.dumps({"val_loss": [abs(i - 777) for i in range(5000)]}))
    assert (log["objectives"], log["curve"][-1]) == ({"val_loss": 0}, [5000, 4222])


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("", "has no value of val_loss. Write it there"),
        ('{"val_loss": 1}\n{"val_lo', "is malformed"),
        ("[" * 100_000, "is malformed"),
        ("epoch,val_loss\n1,0,5", "has 3 cells in line 2, and 2 in its header"),
        ("epoch;val_loss\n1;0,5", "has '0,5' for val_loss"),
        ("val_loss,val_loss\n1,2", "has two columns named val_loss"),
        ("val_loss\n1".encode("utf-16"), "is not UTF-8"),
        ('{"val_loss": NaN}', "would fail as Diverged"),
        ("title\nepoch,val_loss\n1", "has 1 cells in line 3, and 2 in its header, on line 2"),
        ("epoch=1 val_loss=0.8\nepoch=2 val_loss=0.5", "neither JSON nor CSV"),
        ("[INFO] epoch 1, val_loss: 0.8", "print its lines"),
        ("val_loss,0.5\nacc,0.9", "neither JSON nor CSV"),
        ("0.5", "neither JSON nor CSV"),
        ("fold,val_loss\n1,0.1\n2,0.4", "for several folds"),
    ],
    ids=range(14),
)
def test_what_cannot_be_read(tmp_path, content, error):
    assert error in read(tmp_path, content)[0]["errors"][0]


def test_a_folder_of_tensorboard_logs_is_read(tmp_path):
    write(tmp_path / "train", *losses(9, 8))
    write(tmp_path / "validation", *losses(0.25, 0.5))
    objectives = [{"metric": "validation/loss", "direction": "Minimize"}]
    body = manifest(
        objectives=objectives, metrics={"file": "logs"}, template=template(command=["train"])
    )
    result = check(body, "--metrics-file", str(tmp_path), "-o", "json")
    assert json.loads(result.stdout)["experiments"][0]["log"]["curve"] == FROM_ONE
