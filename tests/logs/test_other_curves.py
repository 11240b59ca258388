"""The curves of the metrics after the first."""

import pytest

from sweeplet.logs import MetricQuery, ReportedMetrics, add_summary, read_text
from sweeplet.protocol.metric_summary import summarize

QUERY = MetricQuery(metrics=("loss", "acc"), step_name="epoch")


@pytest.mark.parametrize(
    ("lines", "curve"),
    [
        ("loss=9 acc=1; loss=8 acc=2", {1: 1, 2: 2}),
        ("acc=1; loss=9; acc=2; loss=8", {1: 1, 2: 2}),
        ("loss=9; acc=1; loss=8; acc=nan; loss=7; acc=3", {1: 1, 3: 3}),
        ("loss=9; loss=8; loss=7; acc=1", {3: 1}),
        ("acc=1; acc=2; acc=3; loss=9", {1: 1, 2: 2, 3: 3}),
        ("epoch=0 loss=9; epoch=0 acc=1; epoch=5 acc=2", {0: 1, 5: 2}),
        ("epoch=1 acc=1; epoch=2 acc=2; epoch=3 acc=3; epoch=2 acc=4", {1: 1, 2: 4}),
    ],
)
def test_a_value_has_the_step_at_which_it_was_reported(lines, curve):
    assert dict(read_text(QUERY, lines.replace("; ", "\n")).other_curves["acc"]) == curve


@pytest.mark.parametrize(("others", "points"), [(1, 64), (4, 64), (20, 12), (27, 9)])
def test_they_share_a_bound_and_keep_both_ends(others, points):
    names = tuple(f"m{index}" for index in range(others + 1))
    text = "\n".join(" ".join(f"{name}={step}" for name in names) for step in range(1, 201))
    reports = read_text(MetricQuery(metrics=names), text)
    assert (len(reports.curve), tuple(reports.other_curves)) == (64, names[1:])
    for curve in reports.other_curves.values():
        assert (len(curve), curve[0], curve[-1]) == (points, (1, 1), (200, 200))


@pytest.mark.parametrize(
    ("text", "curve"),
    [
        ("epoch,loss,acc\n0,9,1\n1,8,\n2,7,3\n", {0: 1, 2: 3}),
        ("loss,acc\n9,1\n8,2\n", {1: 1, 2: 2}),
        ('{"loss": 9}\n{"loss": 8}\n{"acc": 5}\n', {2: 5}),
    ],
)
def test_a_metrics_file_gives_them_too(text, curve):
    summary = summarize(text.encode(), {"path": "f", "metrics": QUERY.metrics, "step": "epoch"})
    reports = add_summary(ReportedMetrics(), QUERY, summary)
    assert dict(reports.other_curves["acc"]) == curve
