"""A seeded fuzz target for the log reader: `python -m tests.logs.fuzz --runs 10000`.

Each run splices pieces of real logs with troublesome tokens, and checks that nothing raises, that
everything stays bounded, and that no chunking, reconnect, replay or restart changes the result,
except for the lines that a warning quotes from a long log. It also checks that the shortcuts for
familiar lines and usual stamps change nothing.
"""

import argparse
import math
import random
import unicodedata
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from sweeplet.logs import (
    MetricQuery,
    ReportedMetrics,
    add_termination_message,
    diagnose,
    find_metric_names,
    read_text,
)
from sweeplet.logs.metrics.layouts import Layouts
from sweeplet.logs.stream.positions import Positions
from tests.logs.container_log import ContainerLog
from tests.logs.kubelet import follow, line, served, stamped, transcribed

SAMPLES = [
    path.read_bytes().split(b"\n")
    for path in sorted((Path(__file__).parent / "samples").glob("*.log"))
]
TOKENS = [
    *(b"loss", b"val_loss", b"epoch", b"Epoch 2/9", b"=", b": ", b" ", b"  ", b"\t", b",", b"|"),
    *(b"0.25", b"-1e-3", b"7", b"nan", b"1e999", b"9" * 400, b"tensor(", b")", b"[", b"]", b'"'),
    *(b"{", b"}", b'{"loss": ', b'{"sweeplet": 1, "step": 4, "loss": "nan"}', b"loss=0.5"),
    *(
        b"\r",
        b"\b",
        b"\x1b[1m",
        b"\x1b[",
        b"\x1b]",
        b"\xff",
        b"\xe2\x94",
        b"\x00",
        b"\x1e",
        b"\x1f",
    ),
    *(b"3/3 [00:01, loss=2]", b"l2 is 4", b"ECC", b"[rank1]: ", b"  | ", b"KeyError: ", b"Error:"),
    *(b"top1", b"top1=0.5", b"top1 0.5", b" (0.25)", b"ms", b"0.5f0", b"[val] ", b"Train ", b"%"),
    *(b" (cats)", b" @[k=1] ", b"loss: 0.25", b"epoch 2.9 ", b"\xc3\xa9 ", b"| time/  |  |"),
    *(b"Traceback (most recent call last):", b'  File "/app/a.py", line 1, in <module>'),
]
QUERIES = [
    MetricQuery(metrics=("top1", "loss"), step_name="epoch", milestones=(1, 3)),
    MetricQuery(metrics=("loss", "val_loss"), maximize=frozenset({"val_loss"})),
    MetricQuery(metrics=("val_loss", "loss"), step_name="epoch"),
    MetricQuery(
        metrics=("loss",), patterns=(("loss", r"l2 is (\S+)$"),), alerts=("^ECC", "Error.*z")
    ),
]


def some_texts(rng):
    texts = []
    for _ in range(rng.randint(1, 8)):
        sample = rng.choice(SAMPLES)
        start = rng.randrange(len(sample))
        texts += sample[start : start + rng.randint(0, 12)]
        texts += [b"".join(rng.choices(TOKENS, k=rng.randint(0, 7))) for _ in range(4)]
    for _ in range(3):
        index = rng.randrange(len(texts))
        at = rng.randint(0, len(texts[index]))
        texts[index] = (
            texts[index][:at] + rng.choice(TOKENS) + texts[index][at + rng.randint(0, 3) :]
        )
    if rng.random() < 0.05:
        texts.insert(
            rng.randrange(len(texts)), rng.choice([b"x", b"\rloss=1" + b" " * 999]) * 99_000
        )
        texts = [text[:150_000] for text in texts]
    return texts


def some_stamps(rng, texts):
    """Stamps that mostly rise, with some shared by one write and some that cross."""
    lines, now, late = [], 0, set()
    for index, text in enumerate(texts):
        chance = rng.random()
        if chance < 0.15 and index and now not in late:
            late.add(now)
            lines.append(line(now - 1, text))
            continue
        if chance > 0.3 or now in late or text == texts[index - 1]:
            now += rng.choice([2, 40, 900, 5000])
        lines.append(line(now, text))
    return lines


def feed_in_chunks(rng, transcript, data):
    at = 0
    while at < len(data):
        size = rng.choice([1, 7, 31, 300, 5000, 70_000])
        transcript.feed(data[at : at + size])
        at += size


def read_with_faults(rng, query, lines):
    transcript = ContainerLog(query, ReportedMetrics())
    for _ in range(rng.randint(0, 4)):
        data = served(lines, transcript.connect())
        feed_in_chunks(rng, transcript, data[: rng.randint(0, len(data))])
        transcript.disconnect(clean=False)
        if rng.random() < 0.4:
            transcript = ContainerLog(query, transcript.reports)
        if rng.random() < 0.2:
            transcript.connect()
            feed_in_chunks(rng, transcript, b"unable to retrieve container logs for cri://1")
            assert not transcript.disconnect(clean=True)
    assert follow(transcript, lines)
    transcript.finish()
    return transcript


def without_quotations(reports):
    """A restart parses only the end of a long log again, so a warning may quote later lines."""
    return replace(reports, ambiguous=dict.fromkeys(reports.ambiguous))


def check_bounds(progress):
    steps = [step for step, _ in progress.curve]
    assert steps == sorted(set(steps))
    assert len(steps) <= 64
    values = [*progress.latest.values(), *progress.best.values(), *dict(progress.curve).values()]
    assert all(map(math.isfinite, values))
    assert all(len(text) <= 200 for text in progress.alerts.values())


def check_diagnosis(rng, text):
    found = diagnose(
        tail=rng.choice([text, text, ""]),
        message=rng.choice(["", text[-rng.randint(1, 4096) :]]),
        exit_code=rng.choice([0, 1, 2, 130, 134, 137, 139, 255]),
    )
    assert 0 < len(found.message) <= 300
    assert len(found.excerpt.encode()) <= 2048
    shown = found.message + found.signature + found.excerpt.replace("\n", "").replace("\t", "")
    assert "Cc" not in map(unicodedata.category, shown)


def check_shortcuts(rng, query, texts):
    def vary(text):
        return bytes(rng.choice(b"0159") if byte in b"0123456789" else byte for byte in text)

    texts = [text for text in texts if len(text) < 1000]
    texts += [rng.choice([text, vary(text)]) for text in rng.choices(texts, k=3 * len(texts))]
    lines = rng.choice([some_stamps(rng, texts), stamped(*texts, every=3)])
    size = rng.choice([1, 5, 50])

    def read():
        log = ContainerLog(query, ReportedMetrics())
        for at in range(0, len(lines), size):
            log.feed(b"".join(lines[at : at + size]))
            yield log.reports, log.tail

    with_shortcuts = list(read())
    with patch.object(Layouts, "remember"), patch.object(Positions, "_place_regular") as regular:
        regular.return_value = None
        assert with_shortcuts == list(read())


def run(seed):
    rng = random.Random(seed)
    query, texts = rng.choice(QUERIES), some_texts(rng)
    lines = some_stamps(rng, texts)
    calm, troubled = transcribed(query, lines), read_with_faults(rng, query, lines)

    assert without_quotations(troubled.reports) == without_quotations(calm.reports)
    if sum(map(len, lines)) < 60_000:
        assert troubled.reports == calm.reports
    assert troubled.tail == calm.tail
    assert transcribed(query, lines, calm.reports).reports == calm.reports
    if max(map(len, texts)) < 60_000:
        assert read_text(query, b"\n".join(texts)) == replace(calm.reports, cursor=None)
    check_shortcuts(rng, query, texts)
    check_bounds(calm.reports)
    check_bounds(add_termination_message(calm.reports, query, calm.tail[-4096:]))
    check_diagnosis(rng, calm.tail)
    assert len(find_metric_names(calm.tail[-2000:])) <= 12

    # Streams that no kubelet would send have no right answer, but must do no harm.
    garbled = ContainerLog(query, calm.reports)
    for each in rng.choices(lines, k=10):
        at = rng.randrange(40)
        garbled.feed(each[:at] + rng.choice([b"", b"9", *TOKENS]) + each[at + 1 :])
        rng.choice([garbled.connect, garbled.finish, lambda: None])()
    check_bounds(garbled.reports)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first run's seed")
    arguments = parser.parse_args()
    for seed in range(arguments.seed, arguments.seed + arguments.runs):
        try:
            run(seed)
        except Exception as error:
            error.add_note(f"Reproduce with: python -m tests.logs.fuzz --runs 1 --seed {seed}")
            raise
    print(f"{arguments.runs} runs passed")


if __name__ == "__main__":
    main()
