"""What the runner stores, as `sweeplet logs` reads it back."""

import errno
import os
import re
import resource
import shutil
import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest

from sweeplet.protocol.pod import LOG_NOT_KEPT, POD_VARIABLE
from sweeplet.runner.kept_log import keep_log
from tests.client.server import failed, ran

FIRST_SEGMENT = f"1-pod1/{0:015}.log"


@pytest.fixture
def logs(server, sweeplet, pods):
    """Runs `sweeplet logs 1` for a trial with these attempts, whose pods are gone."""

    def logs(*args, attempts=({},), url=pods.url, **status):
        server.experiment(checkpoints={"url": url}, logs={"keep": True})
        numbered = ({"number": n, "outcome": "Completed"} | a for n, a in enumerate(attempts, 1))
        listed = [ran(**{"pod": f"pod{each['number']}"} | each) for each in numbered]
        server.trial(1, attempts=listed, logs={"url": url, "path": pods.folder}, **status)
        return sweeplet("logs", "1", *args)

    return logs


def wait_for(condition):
    while not condition():
        time.sleep(0.02)


def count(last):
    return "".join(f"{number}\n" for number in range(1, last + 1))


@pytest.mark.slow
@pytest.mark.parametrize("store", ["claim", "url", pytest.param("s3", marks=pytest.mark.slow)])
def test_a_log_is_whole_up_to_its_size_and_then_keeps_its_head_and_tail(pods, logs, request, store):
    url, env = pods.url, {}
    if store == "s3":
        bucket = request.getfixturevalue("bucket")
        url, env = bucket.url, bucket.env
        for name in "abc":  # One of a new server's first writes waits for its volumes.
            bucket.fs.pipe_file(f"{url}/{name}", bytes(2**20))
    where = {"url": None if store == "claim" else url, "env": env}
    assert pods.run("seq 400000; printf end", **where) == (0, count(400_000) + "end\n", "")
    assert logs(url=url) == (0, count(400_000) + "end\n", "")

    pods.run("seq 100000", size="64Ki", attempt=2, **where)
    out = logs(attempts=[{}, {}], url=url).out
    head, left_out, tail = re.split(r"\[sweeplet: ([\d,]+) bytes were not kept here\]\n", out)
    assert count(100_000).startswith(head)
    assert count(100_000).endswith(f"\n{tail}")
    assert len(head) + int(left_out.replace(",", "")) + len(tail) == len(count(100_000))
    assert 28_000 < len(tail) <= 32_768
    assert 32_700 < len(head) <= 32_768


def test_old_segments_are_removed_while_the_trial_runs(pods):
    pods.run("for i in $(seq 20); do seq 100; sleep 0.01; done", size="1Ki")
    assert 900 < sum(path.stat().st_size for path in pods.logs.glob("*/*")) <= 1024


def test_a_log_of_exactly_its_size_is_whole(pods, logs):
    pods.run("yes abc | head -c 1024", size="1Ki")
    assert logs().out == "abc\n" * 256


def test_one_stream_does_not_break_into_a_line_of_the_other(pods, logs):
    pods.run("printf loss=; echo note >&2; echo 1; printf a; printf b >&2")
    assert sorted(logs().out.splitlines()) == ["a", "b", "loss=1", "note"]


@pytest.mark.slow
def test_an_evicted_attempt_is_kept_to_its_last_words(pods, logs):
    with pods.start("trap 'echo saved; exit 0' TERM; echo ready; sleep 9999 & wait") as process:
        assert b"ready\n" in process.stdout
        process.terminate()
        process.communicate()
    assert logs() == (0, "ready\nsaved\n", "")


@pytest.mark.slow
def test_a_killed_runner_leaves_what_it_had_and_the_reader_says_so(pods, logs):
    with pods.start("printf 'one\ntwo'; read x", stdin=PIPE):
        path = pods.logs / FIRST_SEGMENT
        wait_for(lambda: path.exists() and path.read_text() == "one\ntwo")
    result = logs()
    assert (result.out, "its end may be missing" in result.err) == ("one\ntwo\n", True)


@pytest.mark.slow
def test_attempts_are_found_by_their_pods_even_when_no_longer_on_record(pods, logs):
    pods.run("echo first")
    pods.run("echo unseen", attempt=2)
    pods.run("echo third", attempt=3)
    pods.run("echo resumed", attempt=3, env={"SWEEPLET_POD": "pod4"})
    attempts = [{"number": 2, "pod": None, "outcome": "Lost"}, {"number": 3}, {"number": 4}]
    assert logs(attempts=attempts).out == "resumed\n"
    assert logs("--attempt", 1, attempts=attempts).out == "first\n"
    assert logs("--all-attempts", attempts=attempts) == (
        0,
        "==> attempt 1 of exp-1 <==\nfirst\n==> attempt 2 of exp-1: Lost <==\nunseen\n"
        "==> attempt 3 of exp-1: Completed <==\nthird\n"
        "==> attempt 4 of exp-1: Completed <==\nresumed\n",
        "",
    )
    assert "no attempt 9" in logs("--attempt", 9, attempts=attempts).err
    assert logs("--all-attempts", "--attempt", 1).code == 2


def test_all_attempts_goes_on_past_one_that_was_not_kept(pods, logs):
    pods.run(r"printf '\033[2Jsecond\n'", attempt=2)
    result = logs("--all-attempts", attempts=[{}, {}])
    assert (result.code, result.out.splitlines()[-1]) == (1, "second")
    assert "There is no log of it in file://" in result.err


def test_a_store_that_cannot_be_read_is_not_an_empty_one(logs):
    assert "cannot read the kept log" in logs(url="nosuchdriver://a/b").err
    result = logs(url="nosuchdriver://a/b", attempts=[{"log": "excerpt"}])
    assert (result.out, "cannot read the kept log" in result.err) == ("excerpt\n", True)


@pytest.mark.parametrize("status", [failed(log="oops"), {"attempts": [ran(outcome="Completed")]}])
def test_where_no_log_was_kept_it_says_how_to_keep_the_next(server, sweeplet, status):
    server.experiment()
    server.trial(1, **status)
    assert "set spec.logs.keep to true, and spec.checkpoints" in sweeplet("logs", "1").err


def test_a_full_store_costs_one_warning_after_the_last_line(pods):
    no_room = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, 0))
    warning = f"{LOG_NOT_KEPT}cannot write to the claim: File too large\n"
    assert pods.run("printf loss=1", preexec_fn=no_room) == (0, "loss=1\n" + warning, "")


def test_a_missing_driver_is_named(pods):
    code, out, _ = pods.run("echo loss=1", url="nosuchdriver://a/b")
    assert (code, "loss=1" in out.splitlines(), "nosuchdriver" in out) == (0, True, True)
    (pods.root / "fsspec.py").write_text("import absent")
    out = pods.run("true", url=pods.url, env={"PYTHONPATH": str(pods.root)})[1]
    assert "the image needs fsspec and a driver" in out


@pytest.mark.slow
def test_a_store_that_comes_back_gets_what_it_missed(pods, logs):
    (pods.root / "store").touch()
    with pods.start("echo one; read x; echo two", stdin=PIPE) as process:
        assert any(line.startswith(LOG_NOT_KEPT.encode()) for line in process.stdout)
        (pods.root / "store").unlink()
        process.communicate(b"\n")
    assert logs().out == "one\ntwo\n"


def test_a_folder_that_is_removed_is_made_again(pods, logs):
    with pods.start("echo one; read x; echo two", stdin=PIPE) as process:
        path = pods.logs / FIRST_SEGMENT
        wait_for(lambda: path.exists() and path.stat().st_size)
        shutil.rmtree(pods.logs)
        process.communicate(b"\n")
    assert logs().out == "one\ntwo\n"


@pytest.mark.slow
def test_a_hanging_store_holds_up_neither_the_output_nor_the_exit_and_takes_little_memory(pods):
    (pods.logs / FIRST_SEGMENT).parent.mkdir(parents=True)
    os.mkfifo(pods.logs / FIRST_SEGMENT)
    loud = "for _ in range(3000): print('x' * 99999)"
    script = f'echo a; read x; {sys.executable} -c "{loud}"'
    with pods.start(script, stdin=PIPE) as process:
        assert any(b"does not answer" in line for line in process.stdout)
        runner = psutil.Process(process.pid)
        before = runner.memory_info().rss
        process.stdin.write(b"\n")
        process.stdin.close()
        peak = max(runner.memory_info().rss for _ in islice(process.stdout, 0, 2900, 20))
        process.stdout.read()
    assert process.returncode == 0
    assert peak - before < 16_000_000


@pytest.mark.slow
def test_an_object_store_that_refuses_the_credentials_is_named(pods, bucket):
    env = bucket.env | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    code, out, _ = pods.run("echo loss=1", url=bucket.url, env=env)
    printed, warning = sorted(out.splitlines())
    assert (code, printed, bucket.list_files()) == (0, "loss=1", [])
    assert warning.startswith(f"{LOG_NOT_KEPT}cannot write to {bucket.url}")


def test_a_claim_that_cannot_append_keeps_the_log_in_more_files(tmp_path, monkeypatch):
    def open_once(path, mode="r", *args, real=Path.open, **kwargs):
        if mode in ("r+b", "wb") and path.exists():
            raise PermissionError(errno.EPERM, "Operation not permitted")
        return real(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_once)
    monkeypatch.setenv(POD_VARIABLE, "pod1")
    log = keep_log(str(tmp_path), "1", 2**20)
    log.append(b"one\n")
    wait_for((tmp_path / FIRST_SEGMENT).exists)
    log.append(b"two\n")
    log.close()
    kept = {path.name.lstrip("0"): path.read_bytes() for path in (tmp_path / "1-pod1").iterdir()}
    assert (kept, log.problem) == ({".log": b"one\n", "4.log": b"two\n", "8.end": b""}, None)
