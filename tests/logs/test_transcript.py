"""Reconnects, rotations, restarts and the termination message neither repeat nor invent."""

from dataclasses import replace

import pytest

from sweeplet.logs import (
    MetricQuery,
    ReportedMetrics,
    add_termination_message,
    mark_gap,
    read_text,
)
from tests.logs.container_log import ContainerLog
from tests.logs.kubelet import follow, line, stamp, stamped, transcribed

QUERY = MetricQuery(metrics=("loss", "acc"), step_name="epoch")
LOG = stamped("loss=5 acc=1", "noise", "loss=4", "more noise", "loss=3", "bye")
CURVE = ((1, 5), (2, 4), (3, 3))
NO_WATCHER = b"failed to create fsnotify watcher: too many open files"


@pytest.fixture
def transcript():
    return ContainerLog(QUERY, ReportedMetrics())


def test_a_plain_stream(transcript):
    assert transcript.connect() is None
    assert follow(transcript, LOG)
    assert transcript.reports.curve == CURVE
    assert transcript.reports.cursor == stamp(5 * 700)
    assert transcript.tail == "loss=5 acc=1\nnoise\nloss=4\nmore noise\nloss=3\nbye\n"
    assert transcript.connect() == "2026-03-01T23:59:52Z"


def test_stamps_in_another_zone_or_with_fewer_digits():
    lines = [b"2026-03-02T01:59:50+02:00 loss=5\n", b"2026-03-01T23:59:50.5Z loss=4\n"]
    transcript = transcribed(QUERY, lines)
    assert transcript.reports.cursor == stamp(500)
    assert transcribed(QUERY, lines[:1]).reports.cursor == stamp(0)


def test_a_rotation_between_streams_is_a_gap_until_the_next_report(transcript):
    follow(transcript, LOG[:2])
    follow(transcript, LOG[3:4])
    assert transcript.reports.unsure == {"loss", "acc"}
    follow(transcript, LOG[3:])
    assert transcript.reports.unsure == {"acc"}


def test_an_empty_file_after_a_rotation_is_a_gap(transcript):
    follow(transcript, LOG)
    assert follow(transcript, [])
    assert transcript.reports.unsure == {"loss", "acc"}


@pytest.mark.parametrize(("file_start", "unsure"), [(0, set()), (2, set()), (3, {"acc"})])
def test_after_a_restart_the_cursors_line_must_come_back(file_start, unsure):
    stored = transcribed(QUERY, LOG[:3]).reports
    progress = transcribed(QUERY, LOG[file_start:], stored).reports
    assert (progress.curve, progress.unsure) == (CURVE, unsure)


@pytest.mark.parametrize(("start", "unsure"), [(0, set()), (2, {"acc"})])
def test_a_stalled_stream_repeats_the_file_that_it_skipped_to(start, unsure):
    progress = transcribed(QUERY, LOG[:5] + LOG[start:]).reports
    assert (progress.curve, progress.unsure) == (CURVE, unsure)


def test_a_replay_of_more_lines_than_are_remembered():
    log = stamped("loss=5", *["noise"] * 5000, "loss=4", every=1)
    assert transcribed(QUERY, log + log).reports == transcribed(QUERY, log).reports


def test_lines_that_cross_or_share_a_stamp_are_each_read_once():
    log = [line(9, "loss=5"), line(8, "loss=4"), line(8, "noise"), line(8, "loss=3")]
    for read in range(1, 5):
        stored = transcribed(QUERY, log[:read]).reports
        progress = transcribed(QUERY, log, stored).reports
        assert (progress.curve, progress.unsure) == (CURVE, set())


@pytest.mark.parametrize("complaint", [b"unable to retrieve container logs for x\n", NO_WATCHER])
def test_the_kubelets_complaint_is_neither_output_nor_a_gap(transcript, complaint):
    follow(transcript, LOG)
    before = transcript.reports, transcript.tail
    transcript.connect()
    transcript.feed(complaint)
    assert not transcript.disconnect(clean=True)
    transcript.finish()
    assert (transcript.reports, transcript.tail) == before


@pytest.mark.parametrize(
    ("complaint", "is_whole"), [(NO_WATCHER, True), (b"failed to read", False)]
)
def test_a_complaint_after_the_lines(transcript, complaint, is_whole):
    assert follow(transcript, [*LOG, complaint]) == is_whole
    assert transcript.tail.endswith("bye\n")


@pytest.mark.parametrize(("clean", "latest"), [(True, {"loss": 0.3}), (False, {})])
def test_a_line_without_a_newline_counts_only_at_the_real_end(transcript, clean, latest):
    transcript.connect()
    transcript.feed(line(0, "loss=0.3")[:-1])
    assert transcript.disconnect(clean=clean) == clean
    assert transcript.reports == ReportedMetrics()
    transcript.finish()
    assert transcript.reports.latest == latest


def test_a_line_that_was_still_being_written_is_read_whole(transcript):
    follow(transcript, [line(0, "loss=0.3")[:-1]])
    follow(transcript, [line(0, "loss=0.31")])
    transcript.finish()
    assert transcript.reports.curve == ((1, 0.31),)


def test_a_resumed_attempt_replaces_the_steps_that_it_redoes():
    first = transcribed(QUERY, stamped(*(f"epoch={n} loss={n}" for n in range(1, 6)))).reports
    resumed = transcribed(QUERY, stamped("epoch=4 loss=9"), replace(first, cursor=None)).reports
    assert (resumed.curve, resumed.step) == (((1, 1), (2, 2), (3, 3), (4, 9)), 4)


def test_the_cursor_moves_with_every_line():
    assert transcribed(QUERY, stamped("loss=1", "noise")).reports.cursor == stamp(700)


@pytest.mark.slow
@pytest.mark.parametrize("rest", ["loss=9.2", "lo", ""])
@pytest.mark.parametrize("after_rotation", [False, True])
def test_a_flood_that_ends_in_mid_line_was_cut_off(transcript, rest, after_rotation):
    log = stamped(*["loss=9.25"] * 8000, rest, every=1)
    log[-1] = log[-1][:-1]
    if after_rotation:
        follow(transcript, log[:5])
    follow(transcript, log[-50:] if after_rotation else log)
    transcript.finish()
    assert transcript.reports.unsure == {"loss", "acc"}
    assert transcript.reports.latest == {"loss": 9.25}


def test_a_long_log_that_had_paused_is_whole_without_a_last_newline():
    log = [*stamped(*["loss=9.25"] * 8000, every=1), line(20_000, "loss=0.5")[:-1]]
    reports = transcribed(QUERY, log).reports
    assert (reports.latest, reports.unsure) == ({"loss": 0.5}, set())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "filler", "last"),
    [("Epoch 7/9", "copied a shard", "loss=1"), ("epoch,loss", "6,2.00000000000", "7,1")],
)
def test_a_new_leader_knows_what_was_printed_long_before_its_cursor(head, filler, last):
    log = stamped(head, *[filler] * 12_000, last, every=1)
    resumed = transcribed(QUERY, log, transcribed(QUERY, log[:-1]).reports)
    assert resumed.reports.curve[-1] == (7, 1)
    assert resumed.tail == transcribed(QUERY, log).tail


@pytest.mark.parametrize("noise", [0, pytest.param(12_000, marks=pytest.mark.slow)])
def test_a_new_leader_knows_the_last_heading_and_epoch(noise):
    query, filler = MetricQuery(metrics=("loss",)), ["copied a shard"] * noise
    head = ["Epoch 2", "Train", "loss=3", "Validation", "loss=5", "Epoch 1", "Train"]
    log = stamped(*head, *filler, "loss=1", every=1)
    resumed = transcribed(query, log, transcribed(query, log[:-1]).reports).reports
    assert (resumed.latest, resumed.steps_before_restart) == ({"loss": 5}, 2)


@pytest.mark.parametrize(
    ("message", "curve"),
    [
        ("", {1: 0.5, 2: 0.312}),
        ("loss=0.312", {1: 0.5, 2: 0.312}),
        ("loss=0.31234", {1: 0.5, 2: 0.31234}),
        ("loss=0.2", {1: 0.5, 2: 0.312, 3: 0.2}),
        ("loss=0.5\nloss=0.312\nloss=0.2\n", {1: 0.5, 2: 0.312, 3: 0.2}),
        ('{"sweeplet": 1, "step": 7, "loss": 0.2}', {1: 0.5, 2: 0.312, 7: 0.2}),
    ],
)
def test_the_termination_message_adds_only_what_is_new(message, curve):
    once = add_termination_message(read_text(QUERY, "loss=0.5\nloss=0.312"), QUERY, message)
    assert dict(once.curve) == curve
    assert add_termination_message(once, QUERY, message) == once


def test_the_termination_message_settles_what_it_reports():
    unsure = mark_gap(read_text(QUERY, "loss=1"), QUERY)
    progress = add_termination_message(unsure, QUERY, '{"sweeplet": 1, "loss": "nan"}')
    assert (progress.unsure, progress.diverged) == ({"acc"}, {"loss"})


@pytest.mark.parametrize(
    ("size", "names"), [(4096, {"acc"}), (2048, {"acc"}), (99, {"loss", "acc"})]
)
def test_a_full_messages_first_line_may_be_cut(size, names):
    message = "loss=1\nacc=2\n".ljust(size)
    assert set(add_termination_message(ReportedMetrics(), QUERY, message).latest) == names
