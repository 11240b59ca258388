"""Which of a metric's reports in a file are this attempt's, an earlier one's, or another trial's.

Reports are compared, and not bytes, since a script may write its whole history anew each time.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

Fingerprints = Mapping[str, Sequence[int]]
"""For each metric, how many reports it has, and their checksum. `_BYTES` has the file's own."""
_BYTES = ""


class Point(NamedTuple):
    row: int
    step: float | None
    value: float
    rank: int = 0
    """That of its row's split."""
    fold: str = ""
    is_old: bool = False
    """An earlier attempt wrote it."""


def has_grown(found: bytes, data: bytes) -> bool:
    return len(data) > len(found) and data.startswith(found)


def take_fingerprints(data: bytes, series: Mapping[str, list[Point]]) -> Fingerprints:
    reports = {name: [len(points), _check(points)] for name, points in series.items()}
    return {**reports, _BYTES: [len(data), zlib.crc32(data)]}


def count_foreign(
    data: bytes, series: Mapping[str, list[Point]], foreign: Fingerprints
) -> dict[str, int]:
    """Return how many reports of each metric are another trial's, if the file goes on from those.

    A file that has only the same values again may be this trial's own work.
    """
    size, checksum = foreign.get(_BYTES, (len(data), 0))
    counts = {
        name: count
        for name, (count, check) in foreign.items()
        if name in series and _check(series[name][:count]) == check
    }
    is_appended = len(data) > size and zlib.crc32(data[:size]) == checksum
    goes_on = is_appended or any(len(series[name]) > count for name, count in counts.items())
    return counts if goes_on else {}


def mark_old(points: list[Point], old: list[Point]) -> list[Point]:
    count = count_kept(points, old)
    return [*(each._replace(is_old=True) for each in points[:count]), *points[count:]]


def count_kept(points: list[Point], old: list[Point]) -> int:
    """Return how many of the old reports the points begin with, or 0 if an extreme is lost.

    The last few may be gone, since a training that resumes goes back to its checkpoint.
    """
    is_same = [_spell(each) == _spell(was) for each, was in zip(points, old)]
    count = [*is_same, False].index(False)
    values = [each.value for each in points if math.isfinite(each.value)]
    low, high = min(values, default=math.inf), max(values, default=-math.inf)
    gone = (each.value for each in old[count:] if math.isfinite(each.value))
    return count if all(low <= value <= high for value in gone) else 0


def _check(points: list[Point]) -> int:
    return zlib.crc32("".join(map(_spell, points)).encode())


def _spell(point: Point) -> str:
    """NaN equals itself only as text."""
    return repr((point.step, point.value))
