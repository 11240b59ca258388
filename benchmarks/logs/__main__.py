"""Feeds timestamped logs to the operator's reader, and compares its CPU time with the targets."""

import random
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sweeplet.logs import MetricQuery, ReportedMetrics
from tests.logs.container_log import ContainerLog

_LINES = 100_000
_RUNS = 3
_CHUNK_BYTES = 64 * 1024
_QUERY = MetricQuery(metrics=("loss", "accuracy"), step_name="epoch")
_NOISE = "INFO copied shard {n} of the data set to the local disk, size={x:.3f} MB"


@dataclass(frozen=True)
class Case:
    name: str
    line: str
    megabytes_target: int = 0
    lines_target: int = 0
    is_resumed: bool = False


_CASES = (
    Case("No wanted name", _NOISE, megabytes_target=50),
    Case("`name=value`", "loss={x}", lines_target=100_000),
    Case("A step and two metrics", "epoch={n} loss={x:.4f} accuracy={x:.2f} lr=0.001"),
    Case("JSON", '{{"epoch": {n}, "loss": {x}}}'),
    Case("`name=value`, up to a stored cursor", "loss={x}", is_resumed=True),
)


def build_log(line: str) -> bytes:
    rng, start = random.Random(0), datetime(2026, 1, 1, tzinfo=UTC)
    return "".join(
        f"{start + timedelta(microseconds=333 * n):%Y-%m-%dT%H:%M:%S.%f}000Z "
        f"{line.format(n=n, x=rng.random())}\n"
        for n in range(1, _LINES + 1)
    ).encode()


def read_log(data: bytes, earlier: ReportedMetrics) -> tuple[float, ReportedMetrics]:
    began = time.process_time()
    log = ContainerLog(_QUERY, earlier)
    log.connect()
    for at in range(0, len(data), _CHUNK_BYTES):
        log.feed(data[at : at + _CHUNK_BYTES])
    return time.process_time() - began, log.reports


def main() -> int:
    print("| Lines | MB/s | Lines a second | Target |\n|---|---|---|---|")
    misses = 0
    for case in _CASES:
        data = build_log(case.line)
        _, reports = read_log(data, ReportedMetrics())
        if reports.step != (_LINES if "loss" in case.line else None):
            sys.exit(f"{case.name}: read {reports.step} reports")
        earlier = reports if case.is_resumed else ReportedMetrics()
        seconds = min(read_log(data, earlier)[0] for _ in range(_RUNS))
        megabytes, lines = len(data) / 1e6 / seconds, _LINES / seconds
        target = f"{case.megabytes_target} MB/s" if case.megabytes_target else ""
        target += f"{case.lines_target:,} a second" if case.lines_target else ""
        if megabytes < case.megabytes_target or lines < case.lines_target:
            misses, target = misses + 1, f"{target}: missed"
        print(f"| {case.name} | {megabytes:.0f} | {round(lines, -3):,.0f} | {target} |")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
