"""A plain export holds every log that can still be read, without its secrets."""

import gzip
from pathlib import Path

import pytest

from tests.cli.worker_logs import LOG, on_worker
from tests.client.server import Refusal, ran

FILE = "exp.tar.gz"
QUOTE = "403 for https://me:hunter2@example.com/a\n"
MASKED = "403 for https://**********@example.com/a\n"


@pytest.fixture(autouse=True)
def _search(server, tmp_path, monkeypatch):
    """It has default settings, and so keeps no log in a store."""
    monkeypatch.chdir(tmp_path)
    server.experiment()
    metadata = {"name": "p", "annotations": {"sweeplet.dev/container": "main"}}
    server.put("pods", {"metadata": metadata, "spec": {"containers": [{"name": "main"}]}})
    server.trial(1, attempts=[ran(outcome="Completed")])
    server.log = f"{QUOTE}loss=1\n".encode()


def test_a_pods_log_outlives_the_search(sweeplet, server):
    server.trial(2, attempts=[ran(outcome="Completed", pod="gone")])
    assert "trial 2 kept no log. For the next, set spec.logs" in sweeplet("export", "--logs").err
    exported = sweeplet("export")
    assert ("2 trials, the logs of 1" in exported.out, exported.err) == (True, "")
    server.objects["pods"].clear()
    assert sweeplet("logs", "1", "--archive", FILE) == (0, f"{MASKED}loss=1\n", "")
    assert sweeplet("logs", "2", "--archive", FILE).code == 1


def test_each_trial_gets_its_part_of_a_workers_log(sweeplet, server):
    server.log = b"".join(LOG)
    server.trial(1, attempts=[on_worker(outcome="Error"), on_worker(number=2)])
    server.trial(2, attempts=[on_worker(outcome="Completed")])
    exported = sweeplet("export")
    assert ("the logs of 2" in exported.out, exported.err) == (True, "")
    assert sweeplet("logs", "1", "--attempt=1", "--archive", FILE) == (0, "one\ntwo\n", "")
    assert sweeplet("logs", "2", "--archive", FILE) == (0, "other\nmore\n", "")


def test_they_can_be_declined(sweeplet):
    assert sweeplet("export", "--no-logs").err == ""
    assert b"loss=1" not in gzip.decompress(Path(FILE).read_bytes())


def test_a_pod_that_cannot_be_read_is_named_and_the_results_are_exported(sweeplet, server):
    def refuse(method, plural, query):
        if plural == "pods" and "container" in query:
            raise Refusal(403, "pods/log is forbidden")

    server.before = refuse
    exported = sweeplet("export")
    assert (exported.code, "the logs of 0" in exported.out) == (0, True)
    assert "trial 1: a pod's log could not be read" in exported.err


def test_a_secret_in_a_kept_log_is_masked_across_its_segments(sweeplet, server, tmp_path):
    place = {"url": (tmp_path / "store").as_uri(), "path": "exp-uid/logs/1"}
    server.trial(1, attempts=[ran(outcome="Completed")], logs=place)
    (folder := tmp_path / "store/exp-uid/logs/1/1-p").mkdir(parents=True)
    (folder / f"{22:015}.log").write_text(QUOTE[22:])
    (folder / f"{0:015}.log").write_text(QUOTE[:22])
    (folder / f"{len(QUOTE):015}.end").touch()
    assert sweeplet("export").err == ""
    assert sweeplet("logs", "1", "--archive", FILE) == (0, MASKED, "")
