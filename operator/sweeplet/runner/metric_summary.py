"""What the operator needs of a file of metrics, small enough for one line of the log."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Optional, TypedDict

from sweeplet.runner.metric_rows import Row, Unreadable, list_spellings, read_rows

MAX_FILE_BYTES = 16 * 1024**2
_CURVE_POINTS, _SHARED_POINTS = 64, 256
_NAMES_SHOWN = 12
_BLANKS = (None, "", "NA", "N/A")
_USUAL_STEPS = ("step", "epoch")

_Point = tuple[Optional[float], float]


class Wanted(TypedDict):
    path: str
    metrics: Sequence[str]
    """The first counts the steps."""
    step: str | None


@dataclass(frozen=True)
class Summary:
    problem: str = ""
    """Why the file gives no result. It then has nothing else."""
    last: dict[str, float] = field(default_factory=dict)
    extremes: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The lowest and the highest finite value of each metric that has one."""
    curve: Sequence[tuple[float, float]] = ()
    """Thinned evenly."""
    other_curves: dict[str, Sequence[tuple[float, float]]] = field(default_factory=dict)
    """The same for each other metric, unless it has just one value and no step."""
    is_counted: bool = False
    """The file has no steps, so the curve goes by position, from 1."""
    lacks: dict[str, str] = field(default_factory=dict)
    """What to say of each other metric, unless the trial has printed it."""


def summarize(data: bytes, wanted: Wanted, *, old_bytes: int = 0, resumes: bool = False) -> Summary:
    """The first `old_bytes` are an earlier run's. They count as history if this one resumes it."""
    try:
        return _summarize(data, wanted, old_bytes, resumes)
    except Unreadable as error:
        return describe_problem(wanted, str(error))


def describe_problem(wanted: Wanted, what: str) -> Summary:
    return Summary(problem=f"The metrics file {wanted['path']} {what}")


def _summarize(data: bytes, wanted: Wanted, old_bytes: int, resumes: bool) -> Summary:
    if len(data) > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES // 1024**2} MiB"
        raise Unreadable(f"is larger than {limit}. Write fewer rows, or the results alone")
    old: dict[str, list[_Point]] = {}
    with suppress(Unreadable):  # It was cut short, so the whole can be read only if it is new.
        old, _ = _collect(read_rows(data[:old_bytes]), wanted)
    every, names = _collect(read_rows(data), wanted)
    series = {
        name: points if resumes else new
        for name, points in every.items()
        if (new := _drop_old(points, old.get(name, [])))
    }
    advice = f"It has: {', '.join(names)}. Use one of these names" if names else "Write it there"
    lacks = {
        name: f"has no new value of {name}. Write it in every attempt"
        if name in old
        else f"has no value of {name}. {advice}"
        for name in wanted["metrics"]
        if name not in series
    }
    if not series:
        raise Unreadable(lacks[wanted["metrics"][0]])
    points = series.get(wanted["metrics"][0], [])
    others = wanted["metrics"][1:]
    share = min(_CURVE_POINTS, _SHARED_POINTS // max(1, len(others)))
    return Summary(
        last={name: each[-1][1] for name, each in series.items()},
        extremes={
            name: (min(finite), max(finite))
            for name, each in series.items()
            if (finite := [value for _, value in each if math.isfinite(value)])
        },
        curve=_draw_curve(points, _CURVE_POINTS),
        other_curves={
            name: _draw_curve(each, share)
            for name, each in series.items()
            if name in others and (len(each) > 1 or each[0][0] is not None)
        },
        is_counted=all(step is None for step, _ in points),
        lacks={k: describe_problem(wanted, what).problem for k, what in lacks.items()},
    )


def _drop_old(points: list[_Point], old: list[_Point]) -> list[_Point]:
    """A new 0.55 begins like an old 0.5, and is no addition to it. NaN equals only as text."""
    return points[len(old) :] if repr(points[: len(old)]) == repr(old) else points


def _collect(rows: Iterable[Row], wanted: Wanted) -> tuple[dict[str, list[_Point]], list[str]]:
    """The steps and values of the wanted metrics, and some names that have numbers."""
    series: dict[str, list[_Point]] = {}
    names: dict[str, None] = {}
    for row in rows:
        # Of two cells with one name, the less nested is meant.
        filled = [keys for keys in sorted(row, key=len, reverse=True) if row[keys] not in _BLANKS]
        cells = {name: row[keys] for keys in filled for name in list_spellings(keys)}
        steps = {keys[-1].lower(): row[keys] for keys in filled if keys}
        choices = [wanted["step"].lower()] if wanted["step"] else _USUAL_STEPS
        step = next((_parse_number(steps[each]) for each in choices if each in steps), None)
        for name in (name for name in wanted["metrics"] if name in cells):
            if (value := _parse_number(cells[name])) is None:
                raise Unreadable(
                    f"has {cells[name]!r:.40} for {name}. Write a plain number, such as 0.25"
                )
            points = series.setdefault(name, [])
            points.append((points[-1][0] if points and step is None else step, value))
        for keys in filled if len(names) < _NAMES_SHOWN else ():
            if any(keys) and _parse_number(row[keys]) is not None:
                names[list_spellings(keys)[0][:40]] = None
    return series, list(names)[:_NAMES_SHOWN]


def _parse_number(cell: object) -> float | None:
    try:
        return float(cell) if isinstance(cell, (str, float)) else None
    except ValueError:
        return None


def _draw_curve(points: list[_Point], limit: int) -> list[tuple[float, float]]:
    """The last two points stay, since they tell how often the trial reports."""
    curve = [(step, value) for step, value in points if step is not None]
    curve = curve or [(at, value) for at, (_, value) in enumerate(points, 1)]
    stride = math.ceil(len(curve) / (limit - 2))
    return curve if len(curve) <= limit else curve[:-2:stride] + curve[-2:]
