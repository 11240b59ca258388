"""A worker's log, read in any chunking and across rotations, reconnects and restarts."""

import asyncio
import random
import re
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from types import SimpleNamespace

import pytest

from sweeplet.controller.pod_logs.budget import LogBudget, LogShare
from sweeplet.controller.pod_logs.follower import Follower
from sweeplet.controller.pod_logs.reader import LogReader, OpenAttempts
from sweeplet.kube.api import ApiError
from sweeplet.logs import MetricQuery, ReportedMetrics
from sweeplet.protocol.pod import lane_tag, mark_prefix
from sweeplet.runner.pod_log import format_mark
from sweeplet.workload.observed.pod import Pod
from tests.logs.kubelet import START, line, served, stamp, transcribed
from tests.sim.clock import VirtualLoop

QUERY = MetricQuery(metrics=("loss",), take_best=frozenset({"loss"}), milestones=(2,))
LAST = MetricQuery(metrics=("loss",))
SEEDS = range(30)


class Worker:
    """The lines that a worker prints, and those that each attempt's own pod would have."""

    def __init__(self, lane=0):
        self.lines, self.own, self.answers = [], {}, {}
        self.time, self.repeat_at, self.lane = 0, 10_000, lane

    def print(self, text):
        self.time += 1
        self.lines.append(line(self.time + self.lane / 10, text))

    def mark(self, mark):
        self.print(format_mark("uid", mark | {"count": len(self.own), "lane": self.lane}).rstrip())

    def answer(self, event, id, **fields):
        self.answers[id] = {"event": event, "id": id, **fields}
        self.mark(self.answers[id])

    def wait(self, milliseconds):
        until = self.time + milliseconds
        while self.repeat_at <= until:
            self.time, self.repeat_at = max(self.time, self.repeat_at), self.repeat_at + 10_050
            for mark in self.answers.values():
                self.mark(mark | {"again": True})
        self.time = max(self.time, until)

    def run(self, id, texts, pause=lambda: 0, code=0):
        self.own[id], times = [], {"startedAt": START.timestamp() + self.time / 1000}
        self.answer("begin", id, **times)
        for text in texts:
            self.wait(pause())
            self.print(text)
            self.own[id].append(self.lines[-1])
        if code is not None:
            finished = START.timestamp() + self.time / 1000
            self.answer("end", id, code=code, finishedAt=finished, **times)
        return self


def random_worker(rng, lane=0):
    worker = Worker(lane)
    for number in range(10 * lane + 1, 10 * lane + 7):
        steps = range(rng.choice([0, 1, 3, 20]))
        texts = [f"t{number} loss={number + rng.random() / 2:.4f}" for _ in steps]
        worker.run(f"t{number}", texts, lambda: rng.choice([0, 0, 5, 700, 6000]))
        if rng.random() < 0.3:
            worker.print("t0 loss=0.5 is nobody's")
            worker.answer("return", f"r{number}")
    worker.wait(11_000)
    return worker


class Kubelet:
    """Serves each file in turn. All but the last of the streams break off."""

    def __init__(self, files, rng):
        self.files, self.rng, self.drained = list(files), rng, asyncio.Event()

    async def log(self, *_, since, follow, last_lines):
        lines = self.files[0]
        text = served(lines[-(last_lines or 0) :], since)
        if breaks := len(self.files) > 1:
            self.files.pop(0)
            text = text[: max(0, len(text) - self.rng.choice([0, 7]))]
        yield b""
        while text:
            size = self.rng.choice([1, 40, 300, 5000]) if len(text) < 50_000 else 30_000
            yield text[:size]
            text = text[size:]
        if breaks:
            raise ApiError("reset")
        self.drained.set()


def follow(*files, seed=0, earlier=lambda _: ReportedMetrics(), query=QUERY, late=0, delay=0):
    """What is observed once the pod has ended. With a `delay` for each slice, it had already."""
    status = {"state": {"running": {"startedAt": stamp(0)}}, "name": ""}
    metadata = {"name": "p", "uid": "uid", "creationTimestamp": stamp(0)}
    metadata["labels"] = {"sweeplet.dev/worker": "p"}
    body = {"metadata": metadata, "spec": {"containers": []}}
    pod = Pod.from_api(body | {"status": {"containerStatuses": [status]}})

    async def run():
        asyncio.get_running_loop().log_thread_delay = delay
        api = Kubelet(files, random.Random(seed))
        follower = Follower(
            *(api, "ml", pod),
            share=LogShare(LogBudget()),
            attempts=OpenAttempts(lambda: query, earlier),
            now=lambda: START + timedelta(seconds=late),
            wake=lambda: None,
        )
        if not delay:
            await api.drained.wait()
        follower.update_pod(replace(pod, finished=True))
        await follower.task
        return follower.observed

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(run())


def assert_as_in_a_pod(frame, own):
    alone = transcribed(QUERY, own)
    assert (frame.reports, frame.tail) == (alone.reports, alone.tail)
    assert frame.done


def assert_nothing_is_misread(observed, worker):
    for id, own in worker.own.items():
        frame = observed.frames[id]
        reports, tail = frame.reports, frame.tail
        assert frame.mark["event"] == "end"
        assert re.fullmatch(rf"({id} loss=\S+\n)*", tail)
        assert all(int(value) == int(id[1:]) for _, value in reports.curve)
        if not (reports.unsure or reports.incomplete):
            assert_as_in_a_pod(frame, own)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_each_frame_reads_as_a_pod_of_its_own_would_across_reconnects(seed):
    rng = random.Random(seed)
    worker = random_worker(rng)
    cuts = sorted(rng.sample(range(len(worker.lines)), 3))
    observed = follow(*(worker.lines[:cut] for cut in cuts), worker.lines, seed=seed, late=60)
    for id, own in worker.own.items():
        assert_as_in_a_pod(observed.frames[id], own)
    assert {id: frame.mark["event"] for id, frame in observed.frames.items()} == {
        id: mark["event"] for id, mark in worker.answers.items()
    }
    assert (observed.count, observed.whole, observed.busy_since) == (6, True, None)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_no_text_goes_to_the_wrong_attempt_when_files_are_lost(seed):
    rng = random.Random(seed)
    worker = random_worker(rng)
    cuts = sorted(rng.sample(range(len(worker.lines) - len(worker.answers)), 5))
    files = [worker.lines[start:end] for start, end in pairwise([*cuts, None])]
    assert_nothing_is_misread(follow(*files[::2], seed=seed), worker)


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_nor_to_another_lanes(seed):
    rng = random.Random(seed)
    lanes = [random_worker(rng, lane) for lane in (1, 2, 3)]
    end = max(each.time for each in lanes)
    for each in lanes:
        each.wait(end + 11_000 - each.time)
    lines = sorted(
        text.replace(b" ", b" " + lane_tag("uid", each.lane).encode(), 1)
        for each in lanes
        for text in each.lines
    )
    whole = follow(lines, seed=seed)
    assert (whole.counts, whole.whole, whole.busy_lanes) == ({1: 6, 2: 6, 3: 6}, True, 0)
    start, stop = sorted(rng.sample(range(1, len(lines) // 2), 2))
    broken = follow(lines[:start], lines[stop:], seed=seed)
    for each in lanes:
        assert_nothing_is_misread(broken, each)
        for id, own in each.own.items():
            assert_as_in_a_pod(whole.frames[id], own)


@pytest.mark.parametrize("seed", SEEDS)
def test_nor_when_the_kubelet_skips_a_file_in_silence_and_sends_the_next_twice(seed):
    rng = random.Random(seed)
    worker = random_worker(rng)
    start, end = sorted(rng.sample(range(1, len(worker.lines) - len(worker.answers)), 2))
    newest = worker.lines[end:]
    assert_nothing_is_misread(follow(worker.lines[:start] + newest + newest, seed=seed), worker)


def test_what_follows_a_silently_skipped_file_reaches_no_rung_even_for_a_moment():
    """The kubelet rotates at most every 10 s, so a whole file spans at least that."""
    worker = Worker().run("t1", ["loss=1"]).run("t2", ["loss=2"] * 12, lambda: 1001)
    after_the_repeat = max(i for i, each in enumerate(worker.lines) if b"again" in each) + 1
    pod = SimpleNamespace(uid="uid", started_at=START, is_worker=True)

    async def run():
        share = LogShare(LogBudget())
        reader = LogReader(share, pod, OpenAttempts(lambda: QUERY, lambda _: ReportedMetrics()))
        reader.connect(START)
        for each in worker.lines[:2] + worker.lines[after_the_repeat:]:
            await reader.feed(each)
            reports = reader.frames["t1"].reports
            assert (reports.latest.get("loss", 1), reports.milestones) == (1, {})

    asyncio.run(run())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_restart_neither_repeats_nor_invents_a_report(seed):
    rng = random.Random(seed)
    worker = random_worker(rng)
    cut = rng.randrange(1, len(worker.lines))
    stored = {id: frame.reports for id, frame in follow(worker.lines[:cut]).frames.items()}
    rotated_at = rng.choice([0, rng.randrange(min(cut, len(worker.lines) - len(worker.answers)))])
    observed = follow(
        worker.lines[rotated_at:], earlier=lambda id: stored.get(id, ReportedMetrics()), late=60
    )
    for id, own in worker.own.items():
        reports = observed.frames[id].reports
        assert replace(reports, unsure=frozenset(), incomplete=frozenset()) == (
            transcribed(QUERY, own).reports
        ) or (rotated_at and (reports.unsure or reports.incomplete))


def test_a_file_that_starts_before_the_cursor_has_no_gap():
    worker = Worker().run("t1", ["loss=3", "loss=2", "loss=1"])
    stored = follow(worker.lines[:3]).frames["t1"].reports
    observed = follow(worker.lines[2:], earlier={"t1": stored}.get, late=60)
    assert observed.frames["t1"].reports == transcribed(QUERY, worker.own["t1"]).reports


def test_a_log_is_whole_only_if_no_attempt_can_have_been_missed():
    worker = Worker().run("t1", ["loss=1"]).run("t2", ["loss=2"]).run("t3", ["loss=3"], code=None)
    lines = worker.lines
    assert follow(lines[1:], late=60).whole
    assert not follow(lines[3:]).whole
    assert not follow(lines[:3], lines[-1:]).whole
    assert not follow([], late=60).whole
    assert follow([]).whole


def test_attempts_that_are_not_open_have_no_frame_but_set_the_pace():
    worker = Worker().run("t1", ["a"], lambda: 998).run("t2", ["b"], lambda: 2998)
    observed = follow(worker.lines, earlier={"t2": ReportedMetrics()}.get)
    assert (list(observed.frames), observed.count) == (["t2"], 2)
    assert observed.pace.total_seconds() == pytest.approx(3), "the first includes the loading"
    assert observed.idle_since == START + timedelta(milliseconds=worker.time - 1)
    observed = follow(worker.run("t3", [], code=1).run("t4", [], code=None).lines)
    assert (observed.pace, observed.idle_since) == (None, None)
    assert observed.busy_since == START + timedelta(milliseconds=worker.time - 1)


@pytest.mark.parametrize(
    "text",
    [
        *('{"event":"end"', "[]", '{"event":"end"}', '{"event":[],"id":"t1"}', "[" * 5000),
        '{"event":"end","id":"t1","finishedAt":NaN}',
        '{"event":"end","id":"t1","count":"2"}',
    ],
    ids=lambda text: text[:50],
)
def test_a_malformed_mark_is_ignored(text):
    foreign = format_mark("another", {"event": "end", "id": "t1"})
    worker = Worker().run("t1", [mark_prefix("uid") + text, foreign.rstrip(), "loss=1"])
    assert follow(worker.lines).frames["t1"].tail == f"{foreign}loss=1\n"


def test_it_wakes_for_marks_and_milestones_but_not_for_repeats_or_other_text():
    worker = Worker().run("t1", ["loss=3", "loss=2", "loss=1"], lambda: 6000)
    worker.answer("return", "t2")
    worker.wait(30_000)
    pod = SimpleNamespace(uid="uid", started_at=START, is_worker=True)

    async def run():
        share = LogShare(LogBudget())
        reader = LogReader(share, pod, OpenAttempts(lambda: QUERY, lambda _: ReportedMetrics()))
        reader.connect(START)
        wakes = [index for index, each in enumerate(worker.lines) if await reader.feed(each)]
        reader.keep_only({"t2"})
        return wakes, list(reader.frames)

    assert asyncio.run(run()) == ([0, 3, 5, 6], ["t2"])


@pytest.mark.parametrize(("query", "skips"), [(LAST, True), (QUERY, False)])
@pytest.mark.slow
def test_far_behind_after_the_exit_it_skips_what_cannot_matter(query, skips):
    worker = Worker().run("t1", ["loss=9", *(["x" * 30] * 5000 + ["loss=5"]) * 2, "loss=1"])
    observed = follow(worker.lines, query=query, delay=5)
    reports = observed.frames["t1"].reports
    assert (reports.latest, reports.unsure, observed.whole) == ({"loss": 1}, set(), True)
    assert reports.step == (3 if skips else 4)
