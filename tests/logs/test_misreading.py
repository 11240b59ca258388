"""Output that is easy to misread. A wrong value is worse than none, and none has a reason."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from sweeplet.logs import (
    MetricQuery,
    ReportedMetrics,
    add_termination_message,
    find_metric_names,
    find_step_names,
    read_chunks,
    read_text,
)

CASES = json.loads((Path(__file__).parent / "samples/cases.json").read_text(encoding="utf-8"))
LOSS = MetricQuery(metrics=("loss",))


def follow_advice(sentence):
    pattern = yaml.safe_load(re.search(r"add (\{metric: .*\}) to spec", sentence)[1])
    return MetricQuery(
        metrics=("loss",),
        patterns=((pattern["metric"], pattern["regex"]),),
        only_by_pattern=frozenset(["loss"] if pattern.get("only") else []),
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_output_in_the_shape_of_public_logs(case):
    name = case["metric"]
    query = MetricQuery(metrics=(name,), step_name=case.get("stepName"))
    reports = read_text(query, case["output"])
    if "step" in case:
        assert reports.step == case["step"]
    elif "nameSeen" in case:
        assert case["nameSeen"] in find_metric_names(case["output"])
    else:
        assert reports.latest.get(name) == case["value"]
        assert (name in reports.unreadable) == (case["value"] is None)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("loss: 1.5ms", 1.5),
        ("loss 1.5e-3s", 0.0015),
        ("loss 0.9 ( 1.25)", 1.25),
        ("loss: 90.0% (85.5%)", 85.5),
        ("loss=1 | other: loss=2", 2),
        ('{"loss": "1.5ms"}', 1.5),
        ("loss=tensor([0.5, 0.2])", 0.5),
    ],
)
def test_an_unreadable_last_report_hides_older_ones_and_gives_a_pattern_that_works(line, value):
    reports = read_text(LOSS, f"loss=7\n{line}")
    assert reports.latest == {}
    assert line in reports.unreadable["loss"]
    advised = read_text(follow_advice(reports.unreadable["loss"]), line)
    assert (advised.latest, advised.unreadable) == ({"loss": value}, {})
    for later in (
        read_text(LOSS, f"{line}\nloss=3"),
        add_termination_message(reports, LOSS, "loss=3"),
    ):
        assert (later.latest, later.unreadable) == ({"loss": 3}, {})


@pytest.mark.parametrize(
    "line",
    [
        "    loss = 1 - dice",
        "    loss = 0.5 * (a + b)",
        "loss=0.31.ckpt",
        "loss: mse",
        "best loss: 3ms",
        "loss (cats): 0.5",
        "loss .5: 0.9",
        "loss 3 times",
        "Saved loss=0.31.h5",
        "Saved loss=0.31_epoch3",
        "loss: 9.5 -> 7",
        "{'loss': [9.5, 8.1, 7.0]}",
        "loss: [0.2 0.4 0.3]",
        'loss="2030-01-02T08:00:00Z"',
        '{"loss": "2030-01-02T08:00:00Z"}',
    ],
)
def test_what_is_no_report_hides_nothing(line):
    reports = read_text(LOSS, f"loss=7\n{line}")
    assert (reports.latest, reports.unreadable) == ({"loss": 7}, {})


@pytest.mark.parametrize(
    ("text", "latest"),
    [
        ("loss (epoch 1): 2\nloss (epoch 2): 1", {"loss": 1}),
        ("loss (cats): 2\nloss (dogs): 1\nloss (cats): 3", {}),
        ("loss @[k=1] = 4\nloss @[k=5] = 3\nother\nloss @[k=1] = 2\nloss @[k=5] = 1", {"loss": 2}),
        ("loss: 0.95 (95.0%)", {"loss": 0.95}),
        ("loss 2 acc 0.5", {"loss": 2}),
        ("loss=2\n| a/     |   |\n|    loss | 1 |", {"loss": 1}),
        ("| a/     |   |\n|    loss | 1 |\n| b/     |   |\n|    loss | 2 |\n-----", {}),
    ],
)
def test_remarks_and_sections(text, latest):
    assert read_text(LOSS, text).latest == latest


KINDS_OF_LINE = [
    ("[train] epoch 1 loss={}", "[val] epoch 1 loss={}"),
    ("step 5 loss: {}", "Validation: loss: {}"),
    ("Train: 0 [9/9] loss: {}", "Test: [7/7] loss: {} acc: 7.5"),
    ("train_step: loss={}", "[val/epoch] loss={}"),
    ("[test] loss={}", "[dev] loss={}"),
    ("loss={} (train)", "loss={} (val)"),
    ("{{'loss': {}, 'phase': 'train'}}", "{{'loss': {}, 'phase': 'valid'}}"),
    ('{{"loss": {}, "split": "train"}}', '{{"loss": {}, "split": "eval"}}'),
    ("split,loss\ntrain,{}", "split,loss\nval,{}"),
    ("\rTraining: 0/2 [00:00]\rTraining: 2/2 [00:01, loss={}]", "[val] loss={}"),
]


@pytest.mark.parametrize(("training", "validation"), KINDS_OF_LINE)
def test_only_the_validation_lines_of_a_name_are_read(training, validation):
    forms = [training, training, validation, training, validation, training]
    text = "\n".join(map(str.format, forms, ["1.0", "nan", "5.0", "2.0", "6.0", "3.0"]))
    reports = read_text(LOSS, text)
    assert (reports.latest, reports.best) == ({"loss": 6}, {"loss": 5})
    assert (reports.curve, reports.diverged) == (((1, 5), (2, 6)), frozenset())
    assert bool(reports.ambiguous) == training.startswith("step")
    assert add_termination_message(reports, LOSS, "loss=4").latest == {"loss": 4}
    assert add_termination_message(ReportedMetrics(), LOSS, text).latest == {"loss": 6}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[val] loss=9\n[train] loss=1\n[train] loss=2", 9),
        ("Train: [9/9] loss: 9.5 (1.0)\nTest: [7/7] loss: 8.5 ( 5.0)\nTrain: loss: 9.5 (2.0)", 5),
        ("Train Epoch: 1 loss: 1\nTest set: Average loss: 0.5", 0.5),
        ("fold 1 loss: 0.7\nfold 2 loss: 0.9\nMean loss: 0.8", 0.8),
        ("loss: 0.7\nloss: 0.9\nCV loss: 0.8 +/- 0.1", 0.8),
        ("loss: 0.7\nloss: 0.9\nloss (mean): 0.8", 0.8),
        ("loss: 0.7\nloss: 0.9\nAverage 2-fold loss over 2 seeds: 0.8", 0.8),
        ('{"fold": 1, "loss": 0.7}\n{"fold": 2, "loss": 0.9}', 0.9),
        ("[CV 1/2] loss=0.7\n[CV 2/2] loss=0.9", 0.9),
        ("seed=1 loss=0.7\nseed=1 loss=0.6\nseed=2 loss=0.9", 0.9),
        ("loss: 0.91 (0.02)", 0.91),
        ("loss=7\nloss: 91.25% (1.20%)", 91.25),
        ("loss: -3.711 [0.549]", -3.711),
        ("loss: 0.91 (avg: 0.02)", 0.02),
        ("Test: [39/39] loss: 0.91 (0.02)", 0.02),
    ],
)
def test_a_result_in_doubt_is_no_result_until_a_pattern_picks_it(text, value):
    reports = read_text(LOSS, text)
    assert reports.latest == {}
    advised = read_text(follow_advice(reports.unreadable["loss"]), text)
    assert (advised.latest, advised.unreadable) == ({"loss": value}, {})


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("[val] loss=9\n[train] loss=1\n[val] loss=5\n[train] loss=1", 5),
        ("[val] loss=6\n[val] loss=5\n[test] loss=1", 5),
        ("[train] loss=6\n[train] loss=5", 5),
        ("loss=6 val_loss=3\nTraining done, loss=5\nval loss: 3", 5),
        ("fold 3 loss=6\nfold 3 loss=5", 5),
        ("fold 1 loss=4\nfold 2 loss=6\nloss=5", 5),
        ("fold,loss\n1,4\n2,6\nmean,5\nstd,1", 5),
        ("loss=5 avg loss=1\nrunning avg loss=1", 5),
        ('step 9 loss=1\n{"sweeplet":1,"step":1,"loss":5}\nstep 10 loss=1', 5),
    ],
)
def test_the_best_is_taken_only_from_lines_that_can_be_the_result(text, best):
    reports = read_text(replace(LOSS, take_best=frozenset({"loss"})), text)
    assert (reports.latest, reports.best) == ({"loss": best}, {"loss": best})


def test_a_rung_that_was_judged_on_a_training_line_leaves_no_result():
    query = replace(LOSS, step_name="epoch", milestones=(1,))
    text = "[train] epoch 1 loss=1\n[val] epoch 1 loss=5\n[val] epoch 2 loss={} acc=0"
    picking = follow_advice(read_text(query, text.format(4)).unreadable["loss"])
    assert read_text(picking, text.format(4)).curve == ((1, 5), (2, 4))
    assert read_text(picking, text.format("NaN")).diverged == {"loss"}


@pytest.mark.parametrize(
    "line", ["loss: 1,234.5", "loss = -0,31", "loss: 0:01:23", '{"loss": "12,345"}']
)
def test_no_pattern_is_offered_that_would_read_only_the_start_of_a_number(line):
    sentence = read_text(LOSS, line).unreadable["loss"]
    assert "regex" not in sentence
    assert "Print it as a plain number" in sentence


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Namespace(epochs=3, lr=0.1)\nep 1 loss=2", ()),
        ("steps: 500\niter 1 loss=2\nsteps: 500", ("iter",)),
        ("steps=100 loss=2\nsteps=200 loss=1", ("steps",)),
        ("global_step=900 loss=1", ("global_step",)),
    ],
)
def test_a_setting_is_not_offered_as_the_name_of_the_step(text, names):
    assert find_step_names(text) == names


@pytest.mark.parametrize(
    ("regex", "text"),
    [
        (r"val loss (\S+)", "loss=0.5"),
        (r"test loss (\S+)", "fold 1: test loss 0.4\nfold 2: test loss 0.6\nloss=0.5"),
        (r"Test set: .*\((\d+)%\)", 'Test set: 5/10 (50%)\n{"loss": 0.5}'),
        (r"eval result (\S+)", "[test] loss=0.5"),
        (r"loss \(macro\): (\S+)", "loss (macro): 0.5\nloss (micro): 0.4"),
        (r"l2 is (\S+)", "l2 is 0.5\nloss (scaled): 1024"),
    ],
)
def test_a_pattern_adds_to_what_is_read_whatever_words_it_holds(regex, text):
    query = MetricQuery(metrics=("loss",), patterns=(("loss", regex),))
    assert read_text(query, text).latest == {"loss": 0.5}


@pytest.mark.parametrize("report", ['{"loss": 0.5}', "epoch,loss\n1,0.5"])
def test_a_remark_makes_another_metric_whatever_the_format_of_the_reports(report):
    assert read_text(LOSS, f"{report}\nloss (scaled): 1024").latest == {"loss": 0.5}


@pytest.mark.parametrize("bar", [": 100% 9/9", " 100%|##| 9/9", "   100%|##| 9/9"])
def test_a_table_row_may_have_a_bar_after_it(bar):
    rows = (f"{row}{bar} [00:02<00:00, 4.1it/s]\n" for row in ("1  0.9  0.1", "2  0.5  0.2"))
    assert read_text(LOSS, "epoch  loss  acc\n" + "".join(rows)).latest == {"loss": 0.5}


@pytest.mark.parametrize(
    ("train", "val"),
    [("Train", "Validation"), ("=== training ===", "[eval]"), ("Training...", "Test set:\r")],
)
def test_headings_that_take_turns_label_the_reports_under_them(train, val):
    text = f"{train}\nloss=.3\n{val}\nacc=1\nloss=.5\n{train}\nloss=.2\nloss=.1\n"
    reports = read_text(LOSS, text)
    assert (reports.latest, reports.best, reports.ambiguous) == ({"loss": 0.5}, {"loss": 0.5}, {})
    text += f"{val}\nloss=.6\n{train}\nloss=.05\n"
    reports = read_text(LOSS, text)
    assert (reports.best, reports.curve) == ({"loss": 0.5}, ((1, 0.5), (2, 0.6)))
    assert read_chunks(LOSS, text.encode().splitlines(keepends=True)) == reports


@pytest.mark.parametrize("heading", ["Fold {}", "--- fold {}/2 ---", "Fold: {}", "Seed {}:"])
def test_the_last_of_several_folds_under_headings_is_no_result(heading):
    text = f"{heading.format(1)}\nloss=4\n{heading.format(2)}\nloss=6\n"
    assert "several folds" in read_text(LOSS, text).unreadable["loss"]
    for summary in ("loss=5", "Test\nloss=5"):
        assert read_text(LOSS, text + summary).latest == {"loss": 5}
    text = text.replace("loss=", "Train\nloss=1\nValidation\nloss=")
    assert "several folds" in read_text(LOSS, text).unreadable["loss"]


@pytest.mark.parametrize(
    "text",
    [
        "Training...\nloss=3\nloss=2",
        "Starting training\nloss=3\nValidation\nloss=4\nStarting training\nloss=2",
        "Training\nloss=3\nloss=2\nTesting\nloss=4",
        "Evaluating\nloss=9\nTraining\nloss=3\nloss=2",
        "Training\nloss=3\nValidation\nacc=1\nloss=2\nValidation\nacc=1\nloss=1",
        "Train\nloss=3\nValidation\nacc=1\nTrain\nloss=2",
        "Train\nloss=3\nTest\nloss=4\nTrain\n[val] loss=5\nloss=2",
        "Run 1\nloss=3\nloss=2",
        "seed=1\nloss=3\nseed=2\nloss=2",
    ],
)
def test_a_line_that_only_announces_something_changes_nothing(text):
    query = replace(LOSS, milestones=(1,))
    plain = "\n".join(line for line in text.split("\n") if "loss" in line)
    assert replace(read_text(query, text), sources={}) == replace(
        read_text(query, plain), sources={}
    )
