"""Export to real MLflow, on a store in a folder, and to files that TensorBoard reads back."""

import os
import socket
import sys
from pathlib import Path

import pytest

from sweeplet.client import Client
from tests.client.server import failed, ran

pytestmark = pytest.mark.slow


def curve(*values):
    return {"steps": list(range(1, len(values) + 1)), "values": list(values)}


@pytest.fixture(autouse=True)
def search(server, tmp_path, monkeypatch):
    """Trial 1 has succeeded, 2 has failed, and 3 runs."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    server.experiment(metrics={"extra": ["mAP@50"]})
    result = {"value": 1, "metrics": {"loss": 1}, "step": 2, "attempts": [ran()]}
    others = {"mAP@50": curve(0.25, 0.5)}
    server.trial(1, {"x": 0.5, "shape": [1, 2]}, curve=curve(2, 1), otherCurves=others, **result)
    server.trial(2, curve=curve(9, 9), **failed())
    server.trial(3, curve=curve(4), phase="Running")


def change_trials(server):
    server.trial(2, curve=curve(3), phase="Running")
    server.trial(3, curve=curve(4, 3), value=3, step=2)


def read_mlflow():
    from mlflow import MlflowClient

    client = MlflowClient()
    found = client.search_runs([client.get_experiment_by_name("exp").experiment_id])
    runs = {run.info.run_name: run for run in found}
    assert len(runs) == len(found)
    assert {run.data.tags.get("mlflow.parentRunId") for run in found} == {
        None,
        runs["exp"].info.run_id,
    }
    series = {
        (name, key): sorted(
            (m.step, m.value) for m in client.get_metric_history(run.info.run_id, key)
        )
        for name, run in runs.items()
        for key in run.data.metrics
    }
    return runs, series


def test_mlflows_experiment_can_have_another_name(sweeplet):
    from mlflow import MlflowClient

    assert sweeplet("export", "exp", "--to=mlflow", "--mlflow-experiment=/Users/me/exp").code == 0
    assert MlflowClient().get_experiment_by_name("/Users/me/exp")
    assert sweeplet("export", "exp", "--mlflow-experiment=/Users/me/exp").code == 2


def test_mlflow_gets_each_trial_once_and_follows_changes(server, sweeplet):
    export = ["export", "exp", "--to", "mlflow"]
    assert sweeplet(*export).out.endswith("3 trials, 3 added\n")
    runs, series = read_mlflow()
    assert [runs[f"exp-{n}"].info.status for n in (1, 2, 3)] == ["FINISHED", "FAILED", "RUNNING"]
    assert runs["exp-1"].data.params == {"x": "0.5", "shape": "[1,2]"}
    (renamed,) = (key for _, key in series if key.startswith("mAP_50"))
    assert series["exp-1", renamed] == [(1, 0.25), (2, 0.5)]
    assert (series["exp-1", "loss"], series["exp-1", "result/loss"]) == ([(1, 2), (2, 1)], [(2, 1)])

    sweeplet("export", "exp", "-o", "exp.tar.gz")
    assert sweeplet(*export, "--archive", "exp.tar.gz").out.endswith("3 trials, 3 unchanged\n")
    assert read_mlflow()[1] == series

    change_trials(server)
    assert sweeplet(*export).out.endswith("1 unchanged, 2 updated\n")
    later, series = read_mlflow()
    assert (series["exp-2", "loss"], series["exp-3", "loss"]) == ([(1, 3)], [(1, 4), (2, 3)])
    assert (later["exp-3"].info.run_id, later["exp-3"].info.status) == (
        runs["exp-3"].info.run_id,
        "FINISHED",
    )


@pytest.mark.parametrize("call", ["create_run", "log_batch", "set_terminated", "set_tag"])
def test_an_interrupted_export_is_completed(sweeplet, monkeypatch, call):
    from mlflow import MlflowClient

    original, calls = getattr(MlflowClient, call), []

    def lose_the_second_reply(*args, **kwargs):
        calls.append(original(*args, **kwargs))
        if len(calls) == 2:
            raise ConnectionError("reset")
        return calls[-1]

    monkeypatch.setattr(MlflowClient, call, lose_the_second_reply)
    assert [sweeplet("export", "--to", "mlflow").code for _ in range(2)] == [1, 0]
    runs, series = read_mlflow()
    assert (len(runs), runs["exp-1"].info.status) == (4, "FINISHED")
    assert (series["exp-1", "loss"], series["exp-2", "loss"]) == (
        [(1, 2), (2, 1)],
        [(1, 9), (2, 9)],
    )


def test_a_server_that_does_not_answer_is_one_line_with_no_password(sweeplet):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}"
        code, _, err = sweeplet("export", "--to", "mlflow", "-o", uri)
    assert (code, err.count("\n"), "does not answer" in err, "secret" in err) == (1, 1, True, False)


@pytest.mark.parametrize("tool", ["mlflow", "tensorboard"])
def test_a_missing_extra_says_what_to_install(sweeplet, monkeypatch, tool):
    monkeypatch.setitem(sys.modules, tool, None)
    code, _, err = sweeplet("export", "--to", tool)
    assert (code, err.count("\n"), f"pip install {tool}" in err) == (1, 1, True)


def read_tensorboard(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams import metadata

    events = EventAccumulator(str(folder), purge_orphaned_data=False).Reload()
    start = events.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    hparams = metadata.parse_session_start_info_plugin_data(start).hparams
    return (
        {name: value.ListFields()[0][1] for name, value in hparams.items()},
        {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]},
    )


def test_tensorboard_reads_each_trial_once(server, sweeplet):
    assert sweeplet("export", "--to", "tensorboard").out.endswith("3 added\n")
    change_trials(server)
    with Client() as client, Client.load(client.export()) as archive:
        root = Path(archive.export(to="tensorboard"))
    assert sweeplet("export", "--to", "tensorboard", "-o", "runs").out.endswith("3 unchanged\n")
    assert read_tensorboard(root / "exp-1") == (
        {"x": 0.5, "shape": "[1,2]"},
        {"loss": [(1, 2), (2, 1)], "mAP@50": [(1, 0.25), (2, 0.5)], "result/loss": [(2, 1)]},
    )
    assert read_tensorboard(root / "exp-2")[1] == {"loss": [(1, 3)]}


def test_a_store_that_the_extra_cannot_open_names_what_to_install(sweeplet, monkeypatch):
    def lack_a_module(uri):
        raise ModuleNotFoundError("No module named 'alembic'")

    monkeypatch.setattr("mlflow.MlflowClient", lack_a_module)
    result = sweeplet("export", "exp", "--to", "mlflow", "-o", "sqlite:///mlflow.db")
    assert result.code == 1
    assert "pip install mlflow," in result.err


def test_mlflow_is_rid_of_a_run_that_two_exports_at_once_have_added(sweeplet):
    from mlflow import MlflowClient

    sweeplet("export", "exp", "--to", "mlflow")
    runs, series = read_mlflow()
    for name in ("exp", "exp-1"):
        tags = {key: runs[name].data.tags[key] for key in ("sweeplet.search", "sweeplet.name")}
        MlflowClient().create_run(runs[name].info.experiment_id, tags=tags, run_name=name)
    assert sweeplet("export", "exp", "--to", "mlflow").code == 0
    assert read_mlflow()[1] == series
