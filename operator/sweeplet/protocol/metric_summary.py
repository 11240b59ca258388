"""What the operator needs of a file of metrics, small enough for one line of the log."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import median_low
from typing import NamedTuple, TypedDict

from sweeplet.protocol.curves import CURVE_POINTS, ThinnedCurve, share_points, to_step
from sweeplet.protocol.metric_history import (
    Fingerprints,
    Point,
    count_foreign,
    count_kept,
    has_grown,
    mark_old,
    take_fingerprints,
)
from sweeplet.protocol.metric_labels import (
    COUNTER,
    FOLDS,
    RANKS,
    SUMMARIES,
    may_count_batches,
    names_its_split,
)
from sweeplet.protocol.metric_records import BLANKS, Row, find_counter, list_spellings, read_record
from sweeplet.protocol.metric_rows import Unreadable, read_rows

MAX_FILE_BYTES = 16 * 1024**2
GAP_FACTOR = 1.5
"""Steps that are this much further apart than usual have lost a report between them."""
_NAMES_SHOWN, _NAMES_KEPT = 12, 200
_USUAL_STEPS = ("step", "epoch")


class Span(NamedTuple):
    """What shows whether a metric's reports are all there."""

    rows: int
    """With several steps, each counts once, or not at all if some of its rows are missing."""
    first: float | None = None
    """The step of the first, if they have steps."""
    spacing: float = 0
    """How far apart its steps usually are: the lower median."""
    has_gap: bool = False
    """Two steps are much further apart than that."""
    carries_on: bool = False
    """This attempt went past an earlier one's steps, and did not count from their start again."""


class Wanted(TypedDict):
    path: str
    metrics: Sequence[str]
    """The first counts the steps."""
    step: str | None


@dataclass(frozen=True)
class Summary:
    problem: str = ""
    """Why the file gives no result. It then has nothing else."""
    fix: str = ""
    """The advice in that. Trials whose files need the same fix have failed for the same cause."""
    last: dict[str, float] = field(default_factory=dict)
    extremes: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The lowest and the highest finite value of each metric that has one."""
    curve: Sequence[tuple[float, float]] = ()
    """Thinned evenly."""
    other_curves: dict[str, Sequence[tuple[float, float]]] = field(default_factory=dict)
    """The same for each other metric, unless it has just one value and no step."""
    spans: dict[str, Span] = field(default_factory=dict)
    """Where each metric's reports lie, before they are thinned."""
    is_kept: bool = False
    """It is in the checkpoint directory, and still has the rows that this attempt found in it."""
    is_counted: bool = False
    """The file has no steps, so the curve goes by position, from 1."""
    counters: Sequence[str] = ()
    """If so, its names that look like steps."""
    lacks: dict[str, str] = field(default_factory=dict)
    """What to say of each other metric, unless the trial has printed it."""


def summarize(
    data: bytes, wanted: Wanted, *, found: bytes = b"", foreign: Fingerprints | None = None
) -> Summary:
    """Sum up a file that held `found` when the attempt began. `foreign` reports are left out."""
    try:
        return _summarize(data, wanted, found, foreign or {})
    except Unreadable as error:
        return describe_problem(wanted, error)


def fingerprint_file(data: bytes, wanted: Wanted) -> Fingerprints:
    return take_fingerprints(data, _collect_old(data, wanted))


def describe_problem(wanted: Wanted, error: Unreadable) -> Summary:
    return Summary(problem=f"The metrics file {wanted['path']} {error}", fix=error.fix)


def _summarize(data: bytes, wanted: Wanted, found: bytes, foreign: Fingerprints) -> Summary:
    if len(data) > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES // 1024**2} MiB"
        raise Unreadable(f"is larger than {limit}", "Write fewer rows, or the results alone")
    every, names = _collect(read_rows(data, wanted["metrics"]), wanted)
    old, skipped, series = _collect_old(found, wanted), count_foreign(data, every, foreign), {}
    for name, points in every.items():
        own = mark_old(points, old.get(name, []))[skipped.get(name, 0) :]
        if own and not (own[-1].is_old and has_grown(found, data)):
            series[name] = _choose_rows(name, own)
    has_history = all(count_kept(every.get(name, []), points) for name, points in old.items())
    is_kept = data.startswith(found) or bool(old and has_history)
    return replace(summarize_series(series, wanted, names, old), is_kept=is_kept)


def _collect_old(data: bytes, wanted: Wanted) -> dict[str, list[Point]]:
    with suppress(Unreadable):  # It was cut short, so the whole can be read only if it is new.
        return _collect(read_rows(data, wanted["metrics"]), wanted)[0]
    return {}


def summarize_series(
    series: dict[str, list[Point]], wanted: Wanted, names: list[str], old: Container[str]
) -> Summary:
    """Sum up each metric's reports. `names` are all that were seen, and `old` had old reports."""
    shown = ", ".join(names[:_NAMES_SHOWN])
    has, fix = (f". It has: {shown}", "Use one of these names") if names else ("", "Write it there")
    lacks = {
        name: Unreadable(f"has no new value of {name}", "Write it in every attempt")
        if name in old
        else Unreadable(f"has no value of {name}{has}", fix)
        for name in wanted["metrics"]
        if name not in series
    }
    if not series:
        raise lacks[wanted["metrics"][0]]
    points = series.get(wanted["metrics"][0], [])
    is_counted = all(each.step is None for each in points)
    others = wanted["metrics"][1:]
    positions = {point.row: position for position, point in enumerate(points, 1)}
    return Summary(
        spans={name: _measure_span(each) for name, each in series.items()},
        last={name: each[-1].value for name, each in series.items()},
        extremes={
            name: (min(finite), max(finite))
            for name, each in series.items()
            if (finite := [point.value for point in each if math.isfinite(point.value)])
        },
        curve=_draw_curve(points, positions, CURVE_POINTS),
        other_curves={
            name: _draw_curve(each, positions, share_points(len(wanted["metrics"])))
            for name, each in series.items()
            if name in others and (len(each) > 1 or each[0].step is not None)
        },
        is_counted=is_counted,
        counters=list(filter(COUNTER.fullmatch, names))[:_NAMES_SHOWN] if is_counted else (),
        lacks={k: describe_problem(wanted, what).problem for k, what in lacks.items()},
    )


def _measure_span(points: list[Point]) -> Span:
    if len(steps := _list_whole_steps(points)) < 2:
        return Span(len(points), min(steps, default=None))
    spacings = [after - before for before, after in zip(steps, steps[1:])]
    usual = median_low(spacings)
    has_gap = max(spacings) > GAP_FACTOR * usual
    old = {each.step for each in points if each.is_old}
    new = {each.step for each in points if not each.is_old}
    return Span(len(steps), steps[0], usual, has_gap, steps[0] not in new and steps[-1] not in old)


def _list_whole_steps(points: list[Point]) -> list[float]:
    """Return the steps that have the usual number of reports, such as two in each epoch.

    The steps that this attempt went through from end to end show how many that is. If they are
    too few, the earlier ones help by their median, since any one may have lost or repeated some.
    """
    counts = Counter(p.step for p in points if p.step is not None and math.isfinite(p.step))
    new = {each.step for each in points if not each.is_old}
    inner = [counts[step] for step in sorted(counts) if step in new][1:-1]
    earlier = [count for step, count in counts.items() if step not in new]
    usual = min(inner) if len(inner) > 1 else median_low([*earlier, *inner] or [0])
    return sorted(step for step, count in counts.items() if count >= usual)


def _choose_rows(name: str, points: list[Point]) -> list[Point]:
    """Keep the rows of the highest split, and of several folds only their summary, as in a log."""
    top = max(each.rank for each in points)
    chosen = [each for each in points if each.rank == top]
    own = [each.step for each in chosen if each.step is not None]
    trained = [each.step for each in points if each.rank == 0 < top and each.step is not None]
    if own and trained and max(own) <= min(trained) < max(trained):
        raise Unreadable(
            f"has {name} for validation only before the training", "Write it after too"
        )
    if len({each.fold for each in chosen} - {""}) > 1:
        chosen = [each for each in chosen if each.fold in ("", *SUMMARIES)]
    if not chosen:
        raise Unreadable(
            f"has {name} for several folds, seeds or runs", "Add a row with their mean and no fold"
        )
    return chosen


def _collect(rows: Iterable[Row], wanted: Wanted) -> tuple[dict[str, list[Point]], list[str]]:
    """The reports of the wanted metrics, and the first names that have numbers."""
    series: dict[str, list[Point]] = {}
    names: dict[str, None] = {}
    choices = [wanted["step"].lower()] if wanted["step"] else _USUAL_STEPS
    of_any_split = {name for name in wanted["metrics"] if not names_its_split(name)}
    trained = 0.0
    for index, row in enumerate(rows):
        numbers, others, split = read_record(row)
        rank, fold = RANKS[split], _find_fold(row, choices)
        counters = ((name, find_counter(numbers, name)) for name in choices)
        step_name, step = next((each for each in counters if each[1] is not None), ("", None))
        if step is not None and rank == 0:
            trained = step
        elif step is not None and may_count_batches(step_name):
            step = max(step, trained)
        for name in wanted["metrics"]:
            if name in numbers:
                points = series.setdefault(name, [])
                at = points[-1].step if points and step is None else step
                points.append(Point(index, at, numbers[name], rank * (name in of_any_split), fold))
            elif name in others:
                raise Unreadable(
                    f"has {others[name]!r:.40} for {name}", "Write a plain number, such as 0.25"
                )
        has_news = len(names) < _NAMES_KEPT and not numbers.keys() <= names.keys()
        for keys in sorted(row, key=len, reverse=True) if has_news else ():
            if (name := list_spellings(keys)[0]) and name in numbers:
                names[name[:40]] = None
    return series, list(names)


def _find_fold(row: Row, step_names: Sequence[str]) -> str:
    """Return the fold, seed or run that a row is of, unless that field is the step."""
    cells = [
        (name, str(cell).lower())
        for keys, cell in row.items()
        if keys and (name := keys[-1].lower()) in FOLDS
        if name not in step_names and cell not in BLANKS
    ]
    return " ".join(label for _, label in sorted(dict(cells).items()))


def _draw_curve(
    points: list[Point], positions: dict[int, int], limit: int
) -> list[tuple[float, float]]:
    """Return the thinned curve. With no steps, a row has the first metric's count."""
    curve, last = ThinnedCurve((), limit), (0, 0.0)
    is_counted = all(each.step is None for each in points)
    for point in points:
        step = (
            max(last[0], positions.get(point.row, last[0] + 1))
            if is_counted
            else to_step(point.step)
        )
        if step is not None:
            last = step, point.value
            curve.add(*last)
    # A last value that is not finite still tells how far the training came.
    return [*curve.freeze(), *([] if math.isfinite(last[1]) else [last])]
