"""TensorBoard's event files as `metrics.file`."""

import json
import math
import struct

import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from sweeplet.protocol.pod import METRICS_READ, METRICS_UNCHANGED
from sweeplet.runner import metrics_file
from tests.runner.events import CLOCK, losses, write
from tests.runner.workers import attempt

HPARAMS = (0, {"_hparams_/experiment": {}})
IMAGE = {"image": {"encoded_image_string": bytes(2000)}}


def describe(path, metrics=("loss",), step="epoch", **variables):
    wanted = json.dumps({"path": str(path), "metrics": metrics, "step": step})
    own = {"WANTED_METRICS": wanted, "FIDELITY": "3", "TRIAL": "exp-5", **variables}
    return {f"SWEEPLET_{name}": str(value) for name, value in own.items()}


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


@pytest.fixture
def begin(logs, monkeypatch):
    """Begins an attempt, and returns a function that ends it and gives the runner's summary."""
    monkeypatch.setattr(metrics_file, "_QUIET_SECONDS", 0)

    def begin(*args, **options):
        watched = metrics_file.watch_metrics_file(describe(logs, *args, **options))
        return lambda note=METRICS_READ: json.loads(watched.report().removeprefix(note))

    return begin


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0.1, 0.1),
        (0, 0),
        (1 / 3, 0.33333334),
        (-math.inf, -math.inf),
        ({"dtype": "DT_FLOAT", "float_val": [0.95]}, 0.95),
        ({"dtype": "DT_FLOAT", "tensor_content": struct.pack("<f", 1e-7)}, 1e-7),
        ({"dtype": "DT_FLOAT", "float_val": [2], "tensor_shape": {"dim": [{"size": 1}]}}, 2),
        ({"dtype": "DT_FLOAT", "float_val": [2], "tensor_shape": {"dim": [{"size": 3}]}}, None),
        ({"dtype": "DT_DOUBLE", "double_val": [1 / 3]}, 1 / 3),
        ({"dtype": "DT_HALF", "half_val": [0xC300]}, -3.5),
        ({"dtype": "DT_BFLOAT16", "half_val": [0xC060]}, -3.5),
        ({"dtype": "DT_INT32", "int_val": [-3]}, -3),
        ({"dtype": "DT_INT64", "tensor_content": struct.pack("<q", -(2**40))}, -(2**40)),
        ({"dtype": "DT_UINT8", "int_val": [200]}, 200),
        ({"dtype": "DT_STRING", "string_val": [b"0.5"]}, None),
    ],
)
def test_each_kind_of_scalar_is_read_as_it_was_logged(begin, logs, value, expected):
    end = begin()
    write(logs, *losses({"tensor": value} if isinstance(value, dict) else value))
    assert end()["last"].get("loss") == expected


def test_a_last_nan_is_the_last_value(begin, logs):
    end = begin()
    write(logs, *losses(0.5, math.nan))
    assert math.isnan(end()["last"]["loss"])


def test_a_scalar_is_found_beside_an_image_in_one_event(begin, logs):
    end, path = begin(), write(logs, (1, {"picture": IMAGE}))
    values = [{"tag": "picture", **IMAGE}, {"tag": "loss", "simple_value": 0.5}]
    with path.open("ab") as file:
        RecordWriter(file).write(Event(step=2, summary={"value": values}).SerializeToString())
    assert end()["curve"] == [[2, 0.5]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("validation/loss", 2),
        ("run/train/loss", 1),
        ("logs/loss", 3),
        ("top 1/acc", 4),
        ("loss", "has loss in several folders: logs/loss, train/loss, validation/loss. Use one"),
        ("acc", "has no value of acc. It has: "),
        ("valid/loss", "It has: validation/loss, "),
    ],
)
def test_a_name_is_a_tag_after_as_many_folders_as_tell_it_apart(begin, logs, name, expected):
    end = begin([name])
    write(logs / "run/train", *losses(1))
    write(logs / "run/validation", *losses(2))
    write(logs, (1, {"loss": 3, "top 1/acc": 4}))
    summary = end()
    assert summary["last"] == {name: expected} or expected in summary["problem"]


@pytest.mark.parametrize(
    ("step", "rows", "curve"),
    [
        ("epoch", losses(5, 4, start=0), [[0, 5], [1, 4]]),
        ("epoch", [(50, {"loss": 5, "lr": 1, "train/epoch": 2})], [[2, 5]]),
        ("epoch", [(50, {"loss": 5}), (100, {"loss": 4})], [[1, 5], [2, 4]]),
        ("epoch", [(2, {"loss": 5, "Accuracy/epoch": 0.5, "time/epoch": 3})], [[2, 5]]),
        ("steps", [(50, {"loss": 5}), (100, {"loss": 4})], [[50, 5], [100, 4]]),
        ("percent", losses(5, start=2), [[1, 5]]),
        (None, [(50, {"loss": 5, "epoch": 1})], [[50, 5]]),
        (None, [(0, {"loss": 5}), (0, {"loss": 4})], [[1, 5], [2, 4]]),
        (None, [(0, {"loss": -1}), HPARAMS, *losses(5, 4)], [[1, 5], [2, 4]]),
    ],
)
def test_steps_are_in_the_unit_of_the_fidelity_or_else_counted(begin, logs, step, rows, curve):
    end = begin(step=step)
    write(logs, *rows)
    assert end()["curve"] == curve


def test_writers_may_follow_each_other_but_not_write_at_once(begin, logs):
    end, start = begin(), next(CLOCK)
    write(logs, *losses(5))
    write(logs, *losses(4, start=2))
    assert end()["curve"] == [[1, 5], [2, 4]]
    write(logs, *losses(3), opened=start)
    assert "has loss from several writers at once" in end()["problem"]


def test_folds_that_follow_each_other_in_one_folder_are_not_one_run(begin, logs):
    end = begin()
    write(logs, *losses(5, 1))
    write(logs, *losses(5, 4))
    assert "has loss from several runs" in end()["problem"]


def test_the_files_of_other_ranks_are_not_read(begin, logs):
    end = begin(PODS=2, RANK=0)
    write(logs / "events.out.tfevents.1.exp-5-1-0.7.0", *losses(5))
    write(logs / "events.out.tfevents.2.exp-5-1-1.7.0", *losses(1, start=2))
    assert end()["last"] == {"loss": 5}


@pytest.mark.parametrize(
    ("harm", "problem"),
    [
        (lambda data: data[:-3], "has half a record at the end of events"),
        (lambda data: data[:-5] + b"\1" + data[-4:], "has a damaged record in events"),
        (lambda data: data + bytes(40), "has a damaged record in events"),
    ],
)
def test_damage_fails_its_own_attempt_but_not_the_next(begin, logs, harm, problem):
    end, path = begin(), write(logs, *losses(1, 5))
    path.write_bytes(harm(path.read_bytes()))
    assert problem in end()["problem"]
    end = begin(CHECKPOINT_DIR=logs)
    write(logs, *losses(4, start=2))
    assert end()["curve"] == [[1, 1], [2, 4]]


@pytest.mark.parametrize("path", ["tfevents" * 40, "a\0b"])
def test_a_path_that_cannot_be_looked_at_is_no_crash(path):
    assert "cannot be read" in metrics_file.watch_metrics_file(describe(path)).report()


def test_only_what_this_attempt_wrote_is_read(begin, logs):
    logs.mkdir()
    assert "is a folder with no event files" in begin()()["problem"]
    path = write(logs, *losses(1))
    write(logs / "older", *losses(0))
    assert "is from before this attempt" in begin()()["problem"]
    end = begin()
    write(path, *losses(5))
    assert end()["extremes"] == {"loss": [5, 5]}
    end = begin()
    path.unlink()
    write(path, *losses(2, 6, 7, 8))
    assert end()["extremes"] == {"loss": [2, 8]}


@pytest.mark.parametrize("folder", ["version_0", "version_1"])
def test_a_resumed_trial_keeps_its_history(begin, logs, folder):
    write(logs / "version_0", *losses(1, 5))
    end = begin(CHECKPOINT_DIR=logs.parent)
    write(logs / folder, (0, {"loss": -1}), HPARAMS)
    assert end(METRICS_UNCHANGED)["curve"] == [[1, 1], [2, 5]]
    write(logs / folder, *losses(4, 3, start=2))
    summary = end()
    assert (summary["curve"], summary["is_kept"]) == ([[1, 1], [2, 4], [3, 3]], True)


@pytest.mark.parametrize("folder", ["version_0", "version_1"])
def test_history_counts_though_the_steps_begin_again(begin, logs, folder):
    write(logs / "version_0", *losses(1, 5))
    end = begin(CHECKPOINT_DIR=logs.parent)
    write(logs / folder, *losses(4, 3))
    assert end()["extremes"] == {"loss": [1, 5]}


def test_a_resume_does_not_make_training_the_history_of_validation(begin, logs):
    start = next(CLOCK)
    write(logs / "train", *losses(1))
    write(logs / "validation", *losses(5), opened=start)
    end = begin(CHECKPOINT_DIR=logs)
    write(logs / "train", *losses(0.5, start=2))
    assert "in several folders" in end()["problem"]


def test_a_parents_events_are_never_the_childs(begin, logs):
    write(logs / "parent", *losses(0.1))
    begin(CHECKPOINT_DIR=logs, INHERITS=1)
    write(logs, *losses(0.7, start=2))
    end = begin(CHECKPOINT_DIR=logs, INHERITS=1)
    write(logs, *losses(0.9, start=3))
    assert end()["extremes"] == {"loss": [0.7, 0.9]}


@pytest.mark.slow
def test_a_script_that_keeps_a_writer_open_is_ended_before_its_events_are_read(worker, tmp_path):
    source = write(tmp_path / "source", *losses(0.5))
    command = worker.script(f"""
        os.makedirs("logs", exist_ok=True)
        file = open("logs/events.out.tfevents.%d" % os.getpid(), "wb")
        trial.serve(lambda: print(file.write(open("{source}", "rb").read())))
    """)
    env = {"SWEEPLET_WANTED_METRICS": describe("logs")["SWEEPLET_WANTED_METRICS"]}
    worker.run(*(attempt(id_, command, env=env) for id_ in "12"))
    assert all('"last":{"loss":0.5}' in worker.output(id_)[-1] for id_ in "12")
    assert "keeps metrics.file open" in worker.output("2")[0]
