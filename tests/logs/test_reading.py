"""Which output is a report, of what value, and at which step."""

from itertools import pairwise

import pytest

from sweeplet.logs import (
    MetricQuery,
    find_metric_names,
    find_step_names,
    first_match,
    pattern_error,
    read_text,
)

LOSS = MetricQuery(metrics=("loss",))
BY_EPOCH = MetricQuery(metrics=("loss",), step_name="epoch")


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        ("-7.5e-05", -7.5e-05),
        ("888.33", 888.33),
        ("1.e-3", 0.001),
        (".5", 0.5),
        ("+2", 2),
        ("91.9%", 91.9),
        ("0.3.", 0.3),
        ("0.3 (+/- 0.1)", 0.3),
        ("'0.3'", 0.3),
        ("[0.3]", 0.3),
        ("tensor(0.31)", 0.31),
        ("tensor([[2.]], device='cuda:0')", 2),
        ("np.float32(0.3)", 0.3),
        ("Array(0.3, dtype=float32)", 0.3),
        ("tf.Tensor(0.3, shape=(), dtype=float32)", 0.3),
        ("<tf.Tensor: shape=(), dtype=float32, numpy=0.3>", 0.3),
    ],
)
@pytest.mark.parametrize("form", ["loss={}", "loss: {}", "{{'loss': {}, 'n': 1}}"])
def test_numbers_are_read_exactly(form, printed, value):
    assert read_text(LOSS, form.format(printed)).latest == {"loss": value}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("loss", "2026-03-01 10:00:00,123 INFO loss=0.25"),
        ("loss", "INFO:root:loss: 0.25"),
        ("loss", "optimizer=adam loss=0.25"),
        ("loss", "| epoch 1 | loss 0.25 | ppl 3.1"),
        ("loss", "\x1b[32mloss\x1b[0m=\x1b[1m0.25\x1b[0m"),
        ("loss", b"\xff\xfe loss=0.25\r\n"),
        ("loss", "│   loss   │   0.25   │"),
        ("loss", "wandb:      loss 0.25"),
        ("loss", '{"loss": "0.25", "note": "loss=9"}'),
        ("loss", '{"loss": .25}'),
        ("loss", '{"metrics": {"loss": 0.25}}'),
        ("loss", '{"metric": "loss", "value": 0.25}'),
        ("loss", '{"level": "info", "message": "loss=0.25"}'),
        ("loss", 'INFO {"loss": 0.25}'),
        ("val/loss", '{"train": {"loss": 9}, "val": {"loss": 0.25}}'),
        ("val/loss", "train/loss=9 val/loss=0.25"),
        ("val loss", "step 10: train loss 9.0, val loss 0.25"),
        ("val_loss", "training ended val_loss=0.25"),
        ("eval_loss", "  eval_loss               =     0.25"),
        ("valid_0's l2", "[1]\ttraining's l2: 9\tvalid_0's l2: 0.25"),
        ("mAP@0.5", "mAP@0.5:0.95=9 mAP@0.5=0.25"),
        (
            "Train Loss",
            "  Iter   Train Loss   Remaining Time\n     1       0.2500            0.05s",
        ),
    ],
)
def test_kinds_of_report(name, text):
    assert read_text(MetricQuery(metrics=(name,)), text).latest == {name: 0.25}


@pytest.mark.parametrize(
    "text",
    [
        "val_loss=0.9 val/loss=0.9 val-loss=0.9 val.loss=0.9 loss_scale=9 --loss=1",
        "train loss: 0.9",
        "Best: loss=0.9",
        "train:loss=0.9",
        "Epoch 1: loss improved from inf to 1.6",
        "loss: 0.5 -> 0.4",
        "saved epoch=3-loss=0.31.ckpt and loss=0.31.ckpt",
        "loss: 63.7ms",
        "loss=1,234.5",
        "loss: 95/100",
        "loss: information",
        "loss=tensor([0.1, 0.2])",
        "loss=(0.1, 0.2)",
        "loss 3 times",
        "loss   0.1   0.2",
        "    loss = 1 - dice",
        "    loss = 0.5 * (a + b)",
        "train: loss=1 | val: loss=2",
        "{'train': {'loss': 1}}",
        '{"train": {"loss": 1}}',
        '{"loss": 0.3',
        '{"loss": true, "other": null}',
        '{"sweeplet": 1, "exception": {"type": "ValueError", "message": "loss=3"}}',
    ],
)
def test_what_only_looks_like_a_report(text):
    progress = read_text(LOSS, text)
    assert (progress.latest, progress.diverged) == ({}, frozenset())


@pytest.mark.parametrize(
    "text", ["best val_loss=0.9", "New best val_loss: 0.9", "avg val_loss 0.9"]
)
def test_a_qualifier_changes_even_a_specific_name(text):
    assert read_text(MetricQuery(metrics=("val_loss",)), text).latest == {}


@pytest.mark.parametrize(
    ("text", "curve"),
    [
        ('{"loss": 3}\n{"loss": 0.\n{"loss": "1"}', {1: 3, 2: 1}),
        ("\rloss=9\rloss=8\rloss=3\n\rloss=7\rloss=1\n", {1: 3, 2: 1}),
        ("\repoch 4 loss=9\repoch 4 loss=3\repoch 5 loss=1\n", {4: 3, 5: 1}),
        ("Epoch [4/9] loss=3\nEpoch: 5/9\nloss=1", {4: 3, 5: 1}),
        ("epoch: 27\nloss=3\nloss=1", {1: 3, 2: 1}),
        ("epoch: 0\nloss=3\nepoch: 1\nloss=2\nepoch: 2\nloss=1", {0: 3, 1: 2, 2: 1}),
        ("training to epoch 27\nloss=3\nloss=1", {1: 3, 2: 1}),
        ("\r1/2 [00:01, epoch=4, loss=3]\r2/2 [00:02, epoch=5, loss=1]", {4: 3, 5: 1}),
        ("Epoch 7\nbest epoch 2\nloss=3", {7: 3}),
        ("{'loss': 3, 'epoch': 1.0}\n{'loss': 1, 'epoch': 2.5}", {1: 3, 2: 1}),
        ('{"sweeplet": 1, "step": 4, "loss": 3}', {4: 3}),
        ('{"sweeplet": 1, "step": 4, "epoch": 2, "loss": 3}', {2: 3}),
        ("{'loss': 3, 'epoch': 1.9}\n{'loss': 1, 'epoch': 2.96}", {2: 3, 3: 1}),
        ('{"loss": 3, "epoch": 1.89}\n{"loss": 1, "epoch": 2.9}', {1: 3, 3: 1}),
        ('{"step": 4, "loss": 3}', {1: 3}),
        ("epoch  loss  time\n-----\n0      3.0   00:02\n1      1.0   00:02", {0: 3, 1: 1}),
        ("epoch,loss\n5,3\n6,1", {5: 3, 6: 1}),
        ("epoch,loss\n5,3" + "\nother" * 9 + "\n6,1", {5: 3}),
        ("1/2 [=>.] - ETA: 1s - loss: 9\n2/2 [==] - ETA: 0s - loss: 8\n2/2 [==] - loss: 3", {1: 3}),
        ("\r1/2 ━━ 1s - loss: 9\b\b\b\r2/2 ━━ 1s - loss: 3\n1/2 ━━ 1s - loss: 8", {1: 3}),
        ("\r0/2 [00:00]\r2/2 [00:01, loss=3]\n\r0/2 [00:00]\r2/2 [00:01, loss=1]", {1: 3, 2: 1}),
        ("\r2/2 [00:01, loss=3]\n\r2/2 [00:01, loss=1]", {1: 1}),
        ("\r1/9 [00:01, loss=9]\r4/9 [00:02, loss=3]\r     \r", {1: 3}),
        ("Epoch no. 4 loss=3\nEpoch (5/9) loss=1", {4: 3, 5: 1}),
        ("Epoch  loss  acc\n4/9  3.0  0.1: 100% 9/9 [00:02<00:00]", {4: 3}),
        ("Epoch  loss  acc\n\r4/9  9.0  0.1: 50% ━━ 1/2\r4/9  3.0  0.1: 100% ━━ 2/2", {4: 3}),
        ("epoch,loss\n5,3\nSaving, please wait\n6,1", {5: 3, 6: 1}),
        ("epoch  loss\n5  3\nINFO  saved\n6  1", {5: 3, 6: 1}),
        ("epoch,loss\n5,3\nepoch,lr\n6,0.1\nepoch,loss\n6,1\nepoch,lr\n7,0.1", {5: 3, 6: 1}),
        ("epoch,loss\n5,3\nlayer,size\n1,64\n2,32", {5: 3}),
        ("epoch  loss  n\n5  3  7\nclass  P  R\nall  9  9\n6  1  7", {5: 3, 6: 1}),
        ("\r0/2 [00:00]\r2/2 [00:01, loss=9]\nloss=3\n" * 2, {1: 3, 2: 3}),
        ("\r1/2 [00:01, loss=9]\nloss=3\n\r2/2 [00:01, loss=3]\n" * 2, {1: 3, 2: 3}),
    ],
)
def test_steps(text, curve):
    assert dict(read_text(BY_EPOCH, text).curve) == curve


@pytest.mark.parametrize(
    ("validation", "step"),
    [
        ("Iter(val) [500/500] acc: 1", 400),
        ("Validation iter 500/500 acc: 1", 400),
        ("[eval] iter 25\nacc: 1", 400),
        ('{"mode": "val", "iter": 25, "acc": 1}', 400),
        ("[val] iter 500/500 acc: 1\n[val] iter 410/800 acc: 1", 410),
        ("[val] iter 410 acc: 1", 410),
    ],
)
def test_the_batches_of_validation_are_not_steps(validation, step):
    query = MetricQuery(metrics=("acc",), step_name="iter")
    assert read_text(query, f"Iter(train) [400/800] lr: 0.1\n{validation}").step == step


def test_a_redraw_in_mid_epoch_is_the_latest_but_never_the_best():
    progress = read_text(LOSS, "\r9/9 [00:01, loss=3]\n\r1/9 [00:01, loss=1]")
    assert (progress.latest, progress.best, progress.step) == ({"loss": 1}, {"loss": 3}, 1)


def test_best_follows_each_metrics_direction():
    query = MetricQuery(metrics=("loss", "acc"), maximize=frozenset({"acc"}))
    progress = read_text(query, "loss=2 acc=1\nloss=1 acc=3\nloss=3 acc=2\nacc=2")
    assert (progress.best, progress.step) == ({"loss": 1, "acc": 3}, 3)


@pytest.mark.parametrize("text", ["loss=nan", "loss: -Inf", '{"loss": NaN}', '{"loss": "nan"}'])
def test_divergence_lasts_until_the_next_finite_report(text):
    diverged = read_text(LOSS, f"loss=1\n{text}")
    assert (diverged.diverged, diverged.latest, diverged.step) == ({"loss"}, {"loss": 1}, 2)
    assert not read_text(LOSS, f"{text}\nloss=1").diverged


def test_a_long_curve_is_thinned_evenly():
    curve = read_text(LOSS, "".join(f"loss={n}\n" for n in range(1, 2001))).curve
    assert (len(curve), curve[0], curve[-1]) == (64, (1, 1), (2000, 2000))
    assert max(right - left for (left, _), (right, _) in pairwise(curve)) <= 2 * 2000 / 63


def test_a_pattern_adds_to_the_default_reader_and_wins_on_its_line():
    query = MetricQuery(metrics=("loss",), patterns=(("loss", r"^l2 is (\S+)"),))
    text = "l2 is \x1b[1m3\x1b[0m, loss=9\nl2 is bad\nloss=2\nbar\rl2 is 1"
    assert read_text(query, text).curve == ((1, 3), (2, 2), (3, 1))


def test_an_alert_keeps_its_first_line():
    query = MetricQuery(alerts=("ECC.*error$", "absent", "("))
    text = b"ECC\nerror\nGPU 0: ECC \xff error\nGPU 1: ECC error"
    assert read_text(query, text).alerts == {"ECC.*error$": "GPU 0: ECC \ufffd error"}


def test_first_match_shows_the_match_in_a_long_line():
    found = first_match("ECC", "fine\n" + "x" * 5000 + " ECC " + "y" * 5000)
    assert " ECC " in found
    assert len(found) == 200
    assert first_match("ECC", "fine") is None


def test_pattern_errors_are_returned_and_not_printed(capfd):
    assert pattern_error(r"l2 is (\S+)", groups=1) is None
    assert pattern_error("l2", groups=1) == "needs exactly 1 capturing group, has 0"
    assert pattern_error("(a\n") == "missing ): (a"
    assert pattern_error(r"(a)\1")
    assert capfd.readouterr().err == ""


def test_the_names_seen_are_those_that_would_be_read():
    text = 'INFO val_los=0.3 took: 3ms epoch=1 fell from 0.4\ntrain loss: 0.2\n{"acc": 1}'
    assert set(find_metric_names(text)) == {"val_los", "train loss", "acc"}
    assert len(find_metric_names(" ".join(f"m{n}=1" for n in range(40)))) == 12


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("global_step=10 loss=1", {"global_step"}),
        ('Epoch 2/9\n{"trainer/step": 4, "epoch": 2}', {"epoch", "trainer/step"}),
        ("iter,loss\n1,0.5", {"iter"}),
        ("|    total_timesteps | 1000 |", {"total_timesteps"}),
        ("max_steps=9 steps_per_second=3.1 loss=1, one more step to go", set()),
    ],
)
def test_the_names_that_look_like_counters(text, names):
    assert set(find_step_names(text)) == names
