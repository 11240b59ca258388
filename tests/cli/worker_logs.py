"""A worker's log, and the Trials that ran on it."""

from sweeplet.runner.pod_log import format_mark
from tests.client.server import ran
from tests.logs.kubelet import stamped


def mark(event, attempt, **fields):
    return format_mark("uid-p", {"event": event, "id": f"exp-{attempt}", **fields}).rstrip()


LOG = stamped(
    *(mark("begin", "1/1"), "one", mark("begin", "1/1", again=True), "\x1b[1mtwo"),
    mark("end", "1/1"),
    *(mark("begin", "2/1"), "other", mark("end", "1/1", again=True), "more", mark("end", "2/1")),
    *(mark("begin", "1/2"), "second attempt"),
)


def on_worker(**fields):
    return ran(worker="Reused", job="exp-worker-1", **fields)
