"""JSON lines give the same values, steps and curves whether they are printed or in a file."""

import json
import math
import random
from functools import reduce

import pytest

from sweeplet import trial
from sweeplet.logs import (
    MetricQuery,
    ReportedMetrics,
    add_summary,
    parse_summary,
    read_text,
)
from sweeplet.protocol.metric_summary import summarize

NAMES = {
    "loss": ["loss", "metrics loss", "history loss"],
    "val/loss": ["val/loss", "val loss", "results val loss"],
    "a.b.c.d.e.loss": ["a b c d e loss"],
}
STEPS = ["epoch", "Epoch", "time/epoch", "trainer epoch", "metrics epoch", ""]
NUMBERS = [float, float, str, "{}%".format, "tensor({})".format]
EXTRAS = [{}, {"lr": None, "note": "loss=7"}, {"best": {"epoch": 1}}, {"a": {"mode": "train"}}]


def read_both(text, metrics):
    query = MetricQuery(metrics=metrics, step_name="epoch")
    summary = summarize(text.encode(), {"path": "f", "metrics": metrics, "step": "epoch"})
    line = json.dumps(vars(summary))
    both = read_text(query, text), add_summary(ReportedMetrics(), query, parse_summary(line))
    return list(map(list_results, both))


def list_results(reports):
    last = reports.latest | dict.fromkeys(reports.diverged, "nan")
    return last, reports.best, reports.step, reports.curve, reports.other_curves


def nest(path, value):
    return reduce(lambda inner, key: {key: inner}, reversed(path.split()), value)


def write_lines(rng, name):
    path, step_path, spell = rng.choice(NAMES[name]), rng.choice(STEPS), rng.choice(NUMBERS)
    extra, stride = rng.choice(EXTRAS), rng.choice([1, 1, 5, 0.25])
    splits = rng.choice([[{}], [{"split": "train"}, {"split": "val"}]]) if name == "loss" else [{}]
    step, is_pair, every = rng.randrange(2), rng.random() < 0.2, rng.choice([1, 2])
    for row in range(1, rng.choice([4, 9, 150]) + 1):
        for split in splits:
            value = spell(math.nan if rng.random() < 0.03 else round(rng.random(), 3))
            record = {"metric": name, "value": value} if is_pair else nest(path, value)
            if row % every == 0 and split == splits[-1]:
                record["val_acc"] = rng.random()
            for key, inner in (
                extra | split | (nest(step_path, step) if step_path else {})
            ).items():
                record[key] = record[key] | inner if key in record else inner
            yield json.dumps(record) + "\n"
        step = step // 2 if rng.random() < 0.01 else step + stride


@pytest.mark.parametrize("seed", range(60))
def test_a_log_and_a_file_agree(seed):
    rng = random.Random(seed)
    name = rng.choice(list(NAMES))
    from_log, from_file = read_both("".join(write_lines(rng, name)), (name, "val_acc"))
    assert from_log == from_file
    assert name in from_log[0]


def test_a_long_curve_keeps_its_first_point_and_its_last_two():
    text = "".join(f'{{"epoch": {epoch}, "loss": 1}}\n' for epoch in range(1, 1001))
    for *_, curve, _ in read_both(text, ("loss",)):
        assert [step for step, _ in (curve[0], *curve[-2:])] == [1, 999, 1000]


@pytest.mark.parametrize("section", ["best_model", "training_args", "hyperparameters"])
def test_a_section_about_another_time_does_not_give_the_step(section):
    text = (json.dumps({"loss": 1, section: {"epoch": 9}}) + "\n") * 2
    assert [step for _, _, step, *_ in read_both(text, ("loss",))] == [2, 2]


@pytest.mark.parametrize(("name", "step"), [("time/steps", 2048), ("steps", 3)])
def test_the_helper_gives_the_step_unless_it_reports_the_fidelity_by_name(name, step):
    line = trial._line({"step": 3, "time/steps": 2048, "loss": 1})
    assert read_text(MetricQuery(metrics=("loss",), step_name=name), line).step == step
