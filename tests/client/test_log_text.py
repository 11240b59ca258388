"""How the runner's own lines read in a log."""

import json

import pytest

from sweeplet.operations.logs.pod import sanitize_stream
from sweeplet.protocol.metric_summary import Summary
from sweeplet.protocol.pod import METRICS_READ


@pytest.mark.parametrize(
    ("summary", "shown"),
    [
        (Summary(last={"loss": 0.25, "acc": 1}, curve=[(1, 0.25)]), "loss=0.25 acc=1"),
        (Summary(problem="\x1b[2JIt does not exist"), "nothing. It does not exist"),
    ],
)
def test_what_the_metrics_file_gave_is_shown_in_words(summary, shown):
    log = f"a\n{METRICS_READ}{json.dumps(vars(summary))}\nb\n".encode()
    assert list(sanitize_stream([log])) == [f"a\n{METRICS_READ}{shown}\nb"]
