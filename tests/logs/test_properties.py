"""What holds for any input: the same result however it arrives, in bounded memory and work."""

import random
import sys
import tracemalloc

import pytest

from sweeplet.logs import (
    MetricQuery,
    ReportedMetrics,
    add_termination_message,
    diagnose,
    read_text,
)
from tests.logs import fuzz
from tests.logs.container_log import ContainerLog
from tests.logs.kubelet import line, stamp, stamped, transcribed

QUERY = MetricQuery(metrics=("loss",), step_name="epoch")


def calls_made_by(action):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event == "call"

    previous = sys.getprofile()
    sys.setprofile(count)
    try:
        action()
    finally:
        sys.setprofile(previous)
    return calls


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(5))
def test_no_chunking_reconnect_or_restart_changes_the_result(batch):
    for seed in range(batch * 30, (batch + 1) * 30):
        fuzz.run(seed)


def test_chunking_does_not_move_the_place_where_the_epochs_begin_again():
    fuzz.run(202)


def test_noise_is_not_parsed_line_by_line():
    noise = stamped(*(f"copied shard {n}: size=12.5" for n in range(10_000)), every=1)
    assert calls_made_by(lambda: transcribed(QUERY, noise)) < 500


@pytest.mark.slow
def test_a_new_leader_does_not_parse_everything_again():
    log = stamped(*(f"epoch={n} loss={n}.5 {'.' * 40}" for n in range(20_000)), every=1)
    stored = transcribed(QUERY, log[:-1]).reports
    afresh = calls_made_by(lambda: transcribed(QUERY, log))
    assert calls_made_by(lambda: transcribed(QUERY, log, stored)) < afresh / 5


@pytest.mark.slow
def test_the_curve_is_the_same_if_it_is_stored_after_every_report():
    rng, step, texts = random.Random(0), 0, []
    for _ in range(1500):
        step = max(0, step + rng.choice([1] * 200 + [0, 7, 40, -30]))
        texts.append(f"epoch={step} loss={rng.choice(['nan', *'123456789'])}")
    reports = ReportedMetrics()
    for text in texts:
        reports = add_termination_message(reports, QUERY, text)
    assert reports.curve == read_text(QUERY, "\n".join(texts)).curve


@pytest.mark.parametrize("text", ["loss=1\n", "loss=1 ", "\r1/2 [00:01, loss=1]", "{'loss': "])
def test_twice_the_input_is_twice_the_work(text):
    def work(repeats):
        lines = stamped(*(text * repeats).split("\n"))
        return calls_made_by(lambda: transcribed(QUERY, lines))

    assert work(800) < 2.1 * work(400)


def test_twice_the_tracebacks_are_twice_the_work():
    crash = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nKeyError: 1\n'

    def work(repeats):
        return calls_made_by(lambda: diagnose(tail=crash * repeats, message="", exit_code=1))

    assert work(400) < 2.1 * work(200)


def test_a_ten_megabyte_line_is_read_in_bounded_memory():
    transcript = ContainerLog(MetricQuery(metrics=("loss", "early", "middle")), ReportedMetrics())
    transcript.connect()
    filler = b"x" * 50_000
    tracemalloc.start()
    transcript.feed(f"{stamp(0)} early=1 ".encode())
    for index in range(200):
        transcript.feed(b" 1 middle=2 " if index == 100 else filler)
    transcript.feed(b" 1 loss=3\n" + line(1, "loss=4"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 1_500_000
    assert transcript.reports.latest == {"early": 1, "middle": 2, "loss": 4}
    assert transcript.reports.curve == ((1, 3), (2, 4))
    assert 250_000 < len(transcript.tail.encode()) <= 256_000


@pytest.mark.parametrize("offset", range(0, 16, 3))
@pytest.mark.parametrize("cut", [65_536, 65_536 - 256])
def test_a_report_is_whole_wherever_a_long_line_is_cut(cut, offset):
    text = "." * (cut - 32 - offset) + " val_loss=0.123456 " + "." * 1000
    progress = transcribed(MetricQuery(metrics=("val_loss", "loss")), stamped(text)).reports
    assert progress.latest == {"val_loss": 0.123456}
    assert progress.step == 1
