"""Output captured from real frameworks, against the values that they really had."""

import json
import math

import pytest

from sweeplet.logs import MetricQuery, diagnose, find_metric_names, read_text
from tests.logs.sample_files import SAMPLES, sample

EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
METRICS = [(file, name) for file, facts in EXPECTED.items() for name in facts.get("metrics", ())]
CRASHES = [file for file, facts in EXPECTED.items() if facts["kind"] == "crash"]


@pytest.mark.parametrize(("file", "name"), METRICS)
def test_each_report_is_read_once(file, name):
    series = [float(text.rstrip("%")) for text in EXPECTED[file]["series"][name]]
    final = series[-1] = float(EXPECTED[file]["metrics"][name].rstrip("%"))
    finite = [(step, value) for step, value in enumerate(series, 1) if math.isfinite(value)]

    progress = read_text(MetricQuery(metrics=(name,)), sample(file))

    assert progress.curve == tuple(finite)
    assert progress.step == len(series)
    assert progress.latest == {name: finite[-1][1]}
    assert progress.best == {name: min(value for _, value in finite)}
    assert (name in progress.diverged) == (not math.isfinite(final))


@pytest.mark.parametrize(
    ("file", "name", "step_name", "steps"),
    [
        ("keras_verbose2.log", "val_loss", "epoch", [1, 2, 3, 4]),
        ("lightning_tqdm.log", "val_loss", "epoch", [0, 1, 2, 3]),
        ("hf_trainer.log", "eval_loss", "epoch", [1, 2, 3]),
        ("tensor_numpy_reprs.log", "val_loss", "epoch", [0, 1, 2, 3]),
        ("torch_tqdm.log", "loss", "epoch", [1, 2, 3, 4]),
        ("sklearn_mlp.log", "loss", "iteration", [1, 2, 3, 4, 5]),
        ("xgboost.log", "validation-merror", "rounds", [1, 2, 3, 4, 5]),
    ],
)
def test_steps_are_as_printed_or_else_counted(file, name, step_name, steps):
    progress = read_text(MetricQuery(metrics=(name,), step_name=step_name), sample(file))
    assert [step for step, _ in progress.curve] == steps


def test_lightning_never_files_a_value_under_the_next_epoch():
    query = MetricQuery(metrics=("val_loss",), step_name="epoch")
    lines = sample("lightning_tqdm.log").split("\n")
    second_validation = [i for i, line in enumerate(lines) if "0:  33%" in line and "Val" in line][
        1
    ]
    assert read_text(query, "\n".join(lines[:second_validation])).curve == ((0, 1.64),)


@pytest.mark.parametrize("file", sorted({file for file, _ in METRICS}))
def test_the_names_seen_include_the_real_ones(file):
    assert set(EXPECTED[file]["metrics"]) <= set(find_metric_names(sample(file)))


@pytest.mark.parametrize("file", CRASHES)
def test_a_crash_is_traced_to_the_users_own_line(file):
    facts = EXPECTED[file]
    place = facts["user_location"].removeprefix("/app/")

    found = diagnose(tail=sample(file), message="", exit_code=facts["exit_code"])

    assert found.type == facts["exception_type"]
    assert found.message.endswith(f": {facts['message']} ({place})")
    assert facts["message"] in found.excerpt
    assert "cleanup" not in found.excerpt
    assert not found.out_of_gpu_memory
