"""Parallel coordinates, drawn from plain lines.

Plotly's own `parcoords` needs WebGL and `eval`, which the page's security policy forbids. Nor has
it a log scale, a tooltip, or a place for a parameter that a trial did not use.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sweeplet.api.model import Json
from sweeplet.api.trial import Phase
from sweeplet.report.plots import figure, marks
from sweeplet.report.plots.axes import ObjectiveAxis, parameter_axes
from sweeplet.report.results import Results
from sweeplet.results.ranking import Result
from sweeplet.search import Point

MAX_LINES = 200
MAX_FAILED = 40

_ENOUGH_AT_A_RUNG = 20
_BELOW = -0.16
_PRUNED = -0.08
_PIXELS_PER_AXIS = 110
_DASHED = {"color": figure.PRUNED, "width": 1.2, "dash": "dash"}


class _Line(NamedTuple):
    number: int
    tooltip: str
    heights: list[float]


def plot_parallel_coordinates(results: Results) -> Iterator[Json]:
    axes, ranked = parameter_axes(results.spec), results.comparable(_ENOUGH_AT_A_RUNG)
    if not axes or not results.spec.objectives or not (ranked or results.failed):
        return
    shown = figure.sample_with_best(ranked, MAX_LINES)
    failed = figure.sample_evenly(results.failed, MAX_FAILED)
    compared = {result.number for result in ranked}
    earlier = [r for r in results.observed if r.number not in compared and results.is_pruned(r)]
    pruned = figure.sample_evenly(earlier, MAX_FAILED)
    objectives = results.spec.objectives
    scales = [
        ObjectiveAxis(objective, [results.value(result, index) for result in ranked])
        for index, objective in enumerate(objectives if ranked else ())
    ]

    def heights(point: Point) -> list[float]:
        return [
            _BELOW if (unit := axis.position(point)) is None else round(unit, 3) for axis in axes
        ]

    def follow(result: Result) -> list[float]:
        ends = [_PRUNED] * len(objectives)
        if result.number in compared:
            ends = [scale.position(results.value(result, i)) for i, scale in enumerate(scales)]
        return heights(results.point(result)) + ends

    def draw(some: Iterable[Result]) -> list[_Line]:
        return [_Line(r.number, figure.format_tooltip(results, r), follow(r)) for r in some]

    def draw_rest(some: Sequence[Result], *, pruned: bool) -> list[_Line]:
        return draw(r for r in some if r not in best and results.is_pruned(r) == pruned)

    fall = [_BELOW] * len(objectives)
    failures = [_Line(n, f"<b>Trial {n}</b> failed", heights(point) + fall) for n, point in failed]
    everyone = [
        *(m for r in ranked + earlier for m in marks.mark_result(results, r, None, follow(r))),
        *(marks.Mark(n, Phase.FAILED, None, heights(p) + fall) for n, p in results.failed),
    ]
    top = max(1, min(len(ranked) // 4, MAX_LINES // 10))
    names = [axis.parameter.name + " (log)" * axis.parameter.log for axis in axes]
    names += [objective.metric for objective in objectives]
    ticks = [axis.ticks() | ({_BELOW: "unused"} if axis.parameter.when else {}) for axis in axes]
    fates = ({_PRUNED: "pruned"} if pruned else {}) | ({_BELOW: "failed"} if failed else {})
    ticks += [(scales[index].ticks() if scales else {}) | fates for index in range(len(objectives))]
    where = results.at_shared_fidelity(ranked)
    faint = 0.45 if len(shown) < 60 else 0.2
    best = [results.winner] if results.winner else []
    best = [r for r in ranked for each in best if r.number == each.number] or best
    traces = [
        _trace(
            "Others", draw_rest(shown[top:], pruned=False), faint, color=figure.MUTED, width=1.2
        ),
        _trace("Pruned", draw_rest(shown + pruned, pruned=True), faint + 0.2, **_DASHED),
        _trace("Failed", failures, faint + 0.2, color=figure.FAILED, width=1.2, dash="dot"),
        _trace(
            f"Top {top}", draw_rest(shown[:top], pruned=False), 0.8, color=figure.RESULT, width=1.6
        ),
        _trace(
            f"Best{where}" if best == shown[:1] else "Best",
            draw(best),
            1,
            color=figure.BEST,
            width=3,
        ),
    ]
    constants = len(results.spec.parameters) - len(axes)
    yield figure.build_panel(
        "parallel",
        "Parallel coordinates",
        [
            "Better values are at the top." if ranked else "Where the failed trials lie.",
            f"Ranked by {objectives[0].metric}." if objectives[1:] else "",
            f"Compares the {len(ranked):,} results{where}." if where else "",
            figure.describe_means(results),
            "Constants are left out." if constants else "",
            figure.describe_thinning(
                len(shown) + len(pruned) + len(failed),
                len(ranked) + len(earlier) + len(results.failed),
                "lines",
            ),
        ],
        data=[*(trace for trace in traces if trace["x"]), _tick_labels(ticks)],
        layout=_layout(names, lowest=min(y for each in ticks for y in (0, *each))),
        size="wide",
        marks=marks.build_marks(everyone, {"mode": "lines", "line": {"width": 1.5}}, MAX_LINES),
    ) | {"minWidth": _PIXELS_PER_AXIS * len(names)}


def _trace(name: str, lines: Sequence[_Line], opacity: float, **style: object) -> Json:
    """Return many lines as one trace, with a gap after each."""
    points = [(x, y, line) for line in lines for x, y in enumerate([*line.heights, None])]
    return {
        "type": "scatter",
        "mode": "lines",
        "name": figure.escape_label(name, 100),
        "uid": name.partition(" ")[0],
        "x": [x for x, _, _ in points],
        "y": [None if y is None else round(y, 4) for _, y, _ in points],
        "customdata": [line.number for _, _, line in points],
        # The whole tooltip only where lines are furthest apart, so that the file stays small.
        "hovertext": [
            line.tooltip if x == len(line.heights) - 1 else line.tooltip.partition("<br>")[0]
            for x, _, line in points
        ],
        "hoverinfo": "text",
        "opacity": opacity,
        "line": style,
    }


def _tick_labels(ticks: Sequence[dict[float, str]]) -> Json:
    points = [(x, y, text) for x, axis in enumerate(ticks) for y, text in axis.items()]
    return {
        "type": "scatter",
        "mode": "markers+text",
        "uid": "ticks",
        "x": [x for x, _, _ in points],
        "y": [y for _, y, _ in points],
        "text": [text for axis in ticks for text in figure.escape_labels(list(axis.values()), 16)],
        "textposition": [
            "middle right" if x == len(ticks) - 1 else "middle left" for x, _, _ in points
        ],
        "textfont": {"size": 11},
        "marker": {"size": 4, "color": figure.MUTED},
        "cliponaxis": False,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _layout(names: Sequence[str], *, lowest: float) -> Json:
    return {
        "margin": {"l": 100, "r": 60, "b": 30},
        "xaxis": {
            "tickvals": list(range(len(names))),
            "ticktext": figure.escape_labels(names, 24 if len(names) < 6 else 16),
            "range": [-0.03, len(names) - 0.97],
            "gridcolor": figure.MUTED,
            "ticklabeloverflow": "allow",
            "tickfont": {"weight": 600},
            "fixedrange": True,
        },
        "yaxis": {"visible": False, "range": [lowest - 0.05, 1.04], "fixedrange": True},
    }
