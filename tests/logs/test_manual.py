"""What docs/reference/metrics.md says is read, and is not."""

import re
from pathlib import Path

import pytest

from sweeplet.logs import MetricQuery, read_text

MANUAL = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text(encoding="utf-8")
TABLE = MANUAL.partition("| Metric | Line | Read as |\n|---|---|---|\n")[2].partition("\n\n")[0]


@pytest.mark.parametrize("row", TABLE.split("\n"))
def test_the_table_of_lines(row):
    metric, line, value = re.match(r"\| `(.+?)` \| `(.+?)` \| (nothing|[-+.\de]+)", row).groups()
    expected = {} if value == "nothing" else {metric: float(value)}
    assert read_text(MetricQuery(metrics=(metric,)), line).latest == expected
