"""How much of the order of the results each parameter explains by itself.

It is a one-way analysis of variance, on ranks so that one diverged loss cannot swamp it. Optuna's
measures need scikit-learn, or look only at the best few results, which in a small search is noise.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from sweeplet.api.model import Json
from sweeplet.report.plots import figure
from sweeplet.report.plots.axes import ParameterAxis, parameter_axes
from sweeplet.report.results import Results
from sweeplet.search import Choice, Point

MIN_RESULTS = 10
MAX_RESULTS = 5000
MAX_BARS = 12

_MAX_BINS = 16
_COLOURS = (figure.RESULT, figure.BEST, figure.RUNNING, figure.DISRUPTED)


def plot_importance(results: Results) -> Iterator[Json]:
    # Use the fullest rung. At higher ones, the parameters that matter most hardly vary.
    axes, ranked = parameter_axes(results.spec), results.comparable(len(results.trials))
    if len(axes) < 2 or not ranked:
        return
    title, where = "Parameter importance", results.at_shared_fidelity(ranked)
    if len(ranked) < MIN_RESULTS:
        why = f"Needs {MIN_RESULTS} results{where}, and has {len(ranked)}."
        yield figure.build_panel("importance", title, [why], size="full")
        return
    sample, objectives = figure.sample_evenly(ranked, MAX_RESULTS), results.spec.objectives
    points = list(map(results.point, sample))
    shares = [
        _shares(axes, points, [r.losses[index] for r in sample]) for index in range(len(objectives))
    ]
    if not any(shares):
        why = f"No parameter explains the {len(ranked):,} results{where} beyond chance."
        yield figure.build_panel("importance", title, [why], size="full")
        return
    names = [axis.parameter.name for axis in axes]
    names = sorted(names, key=lambda name: -sum(s.get(name, 0) for s in shares))[:MAX_BARS]
    places = list(range(len(names)))
    metrics = figure.escape_labels([objective.metric for objective in objectives], 24)
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": metric,
            "x": [share.get(name, 0) for name in names],
            "y": places,
            "texttemplate": "%{x:.0%}",
            "textposition": "outside",
            "cliponaxis": False,
            "hovertext": [figure.escape_label(name) for name in names],
            "hoverinfo": "text",
            "marker": {"color": colour, "cornerradius": 3},
        }
        for metric, share, colour in zip(metrics, shares, _COLOURS, strict=False)
    ]
    yield figure.build_panel(
        "importance",
        title,
        [
            f"How much of the ranking of {len(ranked):,} results{where} each explains alone.",
            "With so few, only a hint." if len(ranked) < 50 else "",
            figure.describe_thinning(len(sample), len(ranked), "results", "an even sample"),
            figure.describe_thinning(len(names), len(axes), "parameters", "the most important"),
        ],
        data=bars,
        layout={
            "showlegend": len(bars) > 1,
            "bargap": 0.55 if len(names) * len(bars) < 6 else 0.25,
            "margin": {"r": 40, "b": 10},
            "xaxis": {"visible": False, "fixedrange": True},
            "yaxis": {
                "tickvals": places,
                "ticktext": figure.escape_labels(names, 20),
                "autorange": "reversed",
                "showgrid": False,
                "fixedrange": True,
            },
        },
        size="narrow",
    )


def _shares(
    axes: Sequence[ParameterAxis], points: Sequence[Point], losses: Sequence[float]
) -> dict[str, float]:
    ranks = _ranks(losses)
    total = _sum_of_squares(ranks)
    explained = {axis.parameter.name: _explained_variance(axis, points, ranks) for axis in axes}
    return {name: part / total for name, part in explained.items() if part > 0}


def _explained_variance(
    axis: ParameterAxis, points: Sequence[Point], ranks: Sequence[float]
) -> float:
    """Return the variance of the ranks that a parameter explains beyond chance.

    A conditional parameter can explain only the results that use it.
    """
    positions = map(axis.position, points)
    used = [(unit, rank) for unit, rank in zip(positions, ranks, strict=True) if unit is not None]
    units = [unit for unit, _ in used]
    bins = min(_MAX_BINS, math.isqrt(len(used)))
    if not isinstance(axis.dimension, Choice) and len(set(units)) > bins:
        # Bins of equal counts, since a sampler crowds its points where the good results are.
        units = [place * bins // len(used) for place in _ranks(units)]
    groups: dict[float, list[float]] = defaultdict(list)
    for unit, (_, rank) in zip(units, used, strict=True):
        groups[unit].append(rank)
    if not 1 < len(groups) < len(used):
        return 0
    within = sum(map(_sum_of_squares, groups.values()))
    # What luck alone would give. Left in, it would favour whichever parameter has the most values.
    chance = (len(groups) - 1) * within / (len(used) - len(groups))
    return _sum_of_squares([rank for _, rank in used]) - within - chance


def _ranks(values: Sequence[float]) -> list[float]:
    """Return each value's rank. Ties share the middle of their places."""
    ordered = sorted(values)
    return [(bisect_left(ordered, value) + bisect_right(ordered, value)) / 2 for value in values]


def _sum_of_squares(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)
