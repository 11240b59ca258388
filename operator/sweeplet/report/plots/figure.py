"""What all plots share: safe labels, colours, axes and thinning."""

import html
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from sweeplet.api.model import Json
from sweeplet.api.search import Direction, Objective
from sweeplet.formatting import format_count, format_ranges, format_value
from sweeplet.report.labels import shorten_apart
from sweeplet.report.results import Results
from sweeplet.results.ranking import Result
from sweeplet.terminal_text import one_line

T = TypeVar("T")

# Each stands out from both the light and the dark page. page.css has the same ones.
BEST = "#0f9d76"
RESULT = "#5b8def"
RUNNING = "#9b6ef3"
MUTED = "#98a2b3"
DISRUPTED = "#f0a020"
FAILED = "#e5484d"
PRUNED = "#b08d62"

PRUNED_MARKER = {"color": PRUNED, "symbol": "circle-open"}

_PARAMETERS_IN_A_TOOLTIP = 8


def build_panel(
    key: str,
    title: str,
    notes: Iterable[str],
    *,
    data: Sequence[Json] = (),
    layout: Json | None = None,
    size: str = "half",
    marks: Json | None = None,
) -> Json:
    """Return a card of the page. One with no data shows only its notes, which then say why."""
    figure = {"data": list(data), "layout": layout or {}} if data else None
    note = " ".join(filter(None, notes))
    return {
        "key": key,
        "title": title,
        "note": note,
        "figure": figure,
        "size": size,
        "marks": marks,
    }


def escape_label(text: str, limit: int = 63) -> str:
    """Escape the tags, entities and `%{}` that Plotly would interpret in any string."""
    return html.escape(one_line(text, limit), quote=False).replace("%", "&#37;")


def escape_labels(texts: Sequence[str], limit: int) -> list[str]:
    """Escape and shorten texts that stand side by side, keeping them distinct."""
    labels = shorten_apart(texts, limit)
    return [escape_label(labels[text], limit) for text in texts]


def format_time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def time_axis() -> Json:
    return {"type": "date", "tickangle": 0, "title": {"text": "Time (UTC)"}}


def wants_log(values: Collection[float]) -> bool:
    """Whether a few large values would flatten all the rest."""
    return bool(values) and min(values) > 0 and max(values) > 200 * min(values)


def value_axis(title: str, values: Collection[float]) -> Json:
    log = wants_log(values)
    kind = "log" if log else "linear"
    # A zoom means nothing on the other kind of scale, so it is dropped when that changes.
    return {
        "type": kind,
        "uirevision": kind,
        "title": {"text": escape_label(title) + " (log)" * log},
    }


def describe_direction(objective: Objective) -> str:
    return "lower" if objective.direction is Direction.MINIMIZE else "higher"


def sample_evenly(items: Sequence[T], limit: int) -> list[T]:
    """Return at most `limit` items, evenly spread, with the first and the last."""
    if len(items) <= limit or limit < 2:
        return list(items[: max(limit, 0)])
    return [items[index * (len(items) - 1) // (limit - 1)] for index in range(limit)]


def sample_with_best(ranked: Sequence[T], limit: int) -> list[T]:
    """Return the best items, which readers look for, and an even sample of the others."""
    top = limit // 10
    return [*ranked[:top], *sample_evenly(ranked[top:], limit - top)]


def describe_thinning(
    shown: int, total: int, what: str, how: str = "the best, and an even sample"
) -> str:
    return f"Thinned to {shown:,} of {total:,} {what}: {how}." if shown < total else ""


def describe_means(results: Results) -> str:
    seeds = results.observed[0].seeds if results.observed else 1
    return f"Each value is the mean of {seeds} seeds." if seeds > 1 else ""


def format_tooltip(results: Results, result: Result) -> str:
    spec, point = results.spec, results.point(result)
    who = f"Trial{'s' * (len(result.trials) > 1)} {format_ranges(result.trials)}"
    values = (
        f"{escape_label(objective.metric)} = {format_value(results.value(result, index))}"
        for index, objective in enumerate(spec.objectives)
    )
    used = [p for p in spec.parameters if p.name in point][:_PARAMETERS_IN_A_TOOLTIP]
    parameters = (
        f"{escape_label(p.name)} = {escape_label(results.label(p.name, point[p.name]))}"
        for p in used
    )
    pruned = ", pruned" * results.is_pruned(result)
    seeds = f", mean of {format_count(result.seeds, 'seed')}" * (spec.search.repeats > 1)
    heading = escape_label(who + pruned + results.at_fidelity(result.step) + seeds, 120)
    return "<br>".join([f"<b>{heading}</b>", *values, *parameters])


def build_scatter(results: Results, shown: Sequence[Result], name: str, **trace: object) -> Json:
    """Return a trace with a marker for each result. `customdata` is the trial a click opens."""
    return {
        "type": "scatter",
        "mode": "markers",
        "uid": name.encode().hex(),
        "name": escape_label(name, 100),
        "customdata": [result.number for result in shown],
        "hovertext": [format_tooltip(results, result) for result in shown],
        "hoverinfo": "text",
        **trace,
    }
