"""Every trial's position in a plot, so that a search can show a trial that was thinned out.

A mark holds only numbers. The page's highlight.js draws the marks that match a search.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sweeplet.api.model import Json
from sweeplet.api.trial import Phase
from sweeplet.formatting import format_value
from sweeplet.report.plots import figure
from sweeplet.report.results import Results
from sweeplet.results.ranking import Result

# In the order of drawing.
PHASE_COLOURS = {
    "Paused": figure.MUTED,
    "Cancelled": figure.MUTED,
    "Pruned": figure.PRUNED,
    "Succeeded": figure.RESULT,
    "Failed": figure.FAILED,
    "Under way": figure.RUNNING,
}
_DOTS = {"mode": "markers", "marker": {"size": 8}, "hovertemplate": "<br>%{text}"}
LINES = {"mode": "lines+markers", "marker": {"size": 3}, "hovertemplate": "<br>%{text} at %{x}"}


class Mark(NamedTuple):
    trial: int
    kind: str
    """A key of the colours, and the name in the legend."""
    x: Sequence[float | str] | None
    """None stands for 0, 1, 2 and so on."""
    y: Sequence[float]


def name_phase(phase: Phase) -> str:
    return phase.value if phase in PHASE_COLOURS else "Under way"


def mark_result(
    results: Results, result: Result, x: Sequence[float | str] | None, y: Sequence[float]
) -> list[Mark]:
    """Return a mark for each of a result's seeds, since a search may find any of them."""
    return [Mark(number, name_phase(results.phase(number)), x, y) for number in result.trials]


def mark_dots(results: Results, some: Sequence[Result], places: Json, limit: int) -> Json:
    """Return marks that are dots. `places` has an `x` and a `y` for each result."""
    dots = zip(some, places["x"], places["y"], strict=True)
    marks = (mark for result, x, y in dots for mark in mark_result(results, result, [x], [y]))
    return build_marks(marks, _DOTS, limit)


def build_marks(
    marks: Iterable[Mark], style: Json, limit: int, colours: dict[str, str] = PHASE_COLOURS
) -> Json:
    """Return the marks, given best first, as JSON. At most `limit` trials are drawn at a time."""
    hover = f"<b>Trial %{{customdata}}</b>{style.get('hovertemplate', '')}<extra></extra>"
    places = {kind: place for place, kind in enumerate(colours)}
    return {
        "limit": limit,
        "traces": [
            style
            | {"name": kind, "hovertemplate": hover}
            | {part: style.get(part, {}) | {"color": colour} for part in ("line", "marker")}
            for kind, colour in colours.items()
        ],
        "all": [(trial, places[kind], x, list(map(_round, y))) for trial, kind, x, y in marks],
    }


def _round(value: float) -> float:
    """Round to seven digits, unless the plot would then show another number than the table."""
    short = float(f"{value:.7g}")
    return short if format_value(short) == format_value(value) else value
