"""Several Experiments side by side: where their specs differ, and how quickly each improved."""

from collections.abc import Sequence

from sweeplet.api.model import Json
from sweeplet.api.search import Direction
from sweeplet.report.differences import list_differences
from sweeplet.report.plots import figure
from sweeplet.report.plots.progress import MAX_DOTS, list_records
from sweeplet.report.results import Results

_FEW_TRIALS = 10
_EMPTY: Json = {"x": [None], "y": [], "showlegend": False}


def build_contrast(every: Sequence[Results]) -> Json:
    return {
        "differences": list_differences([results.experiment.spec for results in every]),
        "winners": _find_winners(every),
        "panel": _plot_records(every),
    }


def _list_goals(every: Sequence[Results]) -> set[tuple[str, Direction]]:
    return {(o.metric, o.direction) for results in every for o in results.spec.objectives[:1]}


def _find_winners(every: Sequence[Results]) -> list[int]:
    """Return the indexes of the Experiments with the best result, if they share an objective."""
    losses = {
        place: results.spec.objectives[0].loss(best.value)
        for place, results in enumerate(every)
        if (best := results.experiment.status.best) and len(_list_goals(every)) == 1
    }
    return [place for place, loss in losses.items() if loss == min(losses.values())]


def _plot_records(every: Sequence[Results]) -> Json:
    title = "Best so far"
    goals = _list_goals(every)
    if len(goals) != 1:
        return figure.build_panel("records", title, ["They have no first objective in common."])
    if not any(each.plotted for each in every):
        return figure.build_panel("records", title, ["No trial has a result."])
    # One with no results keeps its empty trace, so that the others keep their colours.
    data = [_trace(each, place) if each.plotted else _EMPTY for place, each in enumerate(every)]
    ((metric, _),) = goals
    is_short = all((x or 0) < _FEW_TRIALS for trace in data for x in trace["x"])
    ticks = {"dtick": 1} if is_short else {}  # Or some would fall between two trials.
    return figure.build_panel(
        "records",
        title,
        ["The best result among the trials up to each number."],
        data=data,
        layout={
            "xaxis": {"title": {"text": "Trials"}, "rangemode": "tozero", **ticks},
            "yaxis": figure.value_axis(metric, [y for trace in data for y in trace["y"]]),
        },
    )


def _trace(results: Results, place: int) -> Json:
    whole = [result for result in results.plotted if result.fidelity == results.plotted[0].fidelity]
    records = list_records(sorted(whole, key=results.find_place), 0)
    records = figure.sample_evenly(records, MAX_DOTS)
    name = results.experiment.metadata.name + results.at_shared_fidelity(whole)
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "uid": f"records{place}",
        "name": figure.escape_label(name, 100),
        "x": [
            *map(results.find_place, records),
            max(t.spec.repeat_of or t.spec.number for t in results.trials),
        ],
        "y": [results.value(result) for result in (*records, records[-1])],
        "line": {"shape": "hv", "width": 2.5},
    }
