"""`sweeplet logs` for attempts that shared a worker."""

from types import SimpleNamespace

import pytest

from sweeplet.api.trial import Trial
from sweeplet.operations.logs.kept import find_log_folders
from tests.cli.worker_logs import LOG, mark, on_worker
from tests.client.server import failed
from tests.logs.kubelet import stamped


@pytest.fixture(autouse=True)
def _worker(server):
    server.experiment()
    metadata = {"name": "p", "annotations": {"sweeplet.dev/container": "main"}}
    server.put("pods", {"metadata": metadata, "spec": {"containers": [{"name": "main"}]}})
    server.log = b"".join(LOG)
    server.trial(1, attempts=[on_worker(outcome="Error"), on_worker(number=2)])
    server.trial(2, attempts=[on_worker(outcome="Completed")])


@pytest.mark.parametrize(
    ("args", "out"),
    [
        (["1"], "second attempt\n"),
        (["1", "--attempt=1"], "one\ntwo\n"),
        (["2"], "other\nmore\n"),
    ],
)
def test_only_the_attempts_own_part_is_shown(sweeplet, args, out):
    assert sweeplet("logs", *args) == (0, out, "")


def test_following_ends_at_the_end_mark(server, sweeplet):
    server.trial(2, phase="Running", attempts=[on_worker()])
    server.log += b"".join(stamped(mark("begin", "2/1"), "never read", start=60_000))
    assert sweeplet("logs", "2", "-f") == (0, "other\nmore\n", "")
    assert server.calls[-1][2]["follow"] == "true"


def test_a_part_that_was_rotated_is_said_to_be(server, sweeplet):
    server.log = b"".join(LOG[3:])
    result = sweeplet("logs", "1", "--attempt=1")
    assert (result.code, result.out) == (0, "two\n")
    assert "Some of the output of attempt 1 of exp-1 has been rotated" in result.err
    server.log = b"".join(LOG[6:])
    result = sweeplet("logs", "1", "--attempt=1")
    assert (result.code, result.out) == (1, "")
    assert "rotated out" in result.err
    assert "spec.logs.keep" in result.err
    assert "keepJobs" not in result.err
    server.trial(1, **failed(log="boom", worker="New"))
    result = sweeplet("logs", "1")
    assert result.out == "boom\n"
    assert "rotated out" in result.err


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"startedAt": None}, "queued on the worker exp-worker-1"),
        ({"startedAt": None, "outcome": "Requeued"}, "never ran"),
        ({"pod": "gone", "outcome": "Completed"}, "worker that ran attempt 1 of exp-2 is gone"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--all-attempts"]])
def test_an_attempt_with_nothing_to_show_says_why(server, sweeplet, fields, words, flags):
    server.trial(2, phase="Pending", attempts=[on_worker(**fields)])
    result = sweeplet("logs", "2", *flags)
    assert words in result.err
    assert result.code == (0 if flags and "startedAt" in fields else 1)


def test_kept_logs_of_two_attempts_on_one_worker_stay_apart(server):
    attempts = [on_worker(number=number, outcome="Error") for number in (1, 2)]
    trial = server.trial(1, attempts=attempts, logs={"claimName": "files", "path": "logs"})
    store = SimpleNamespace(list_folders=lambda _: ["1-p", "2-p"])
    assert find_log_folders(store, Trial.from_api(trial)) == {
        (1, 0): "logs/1-p",
        (2, 0): "logs/2-p",
    }
