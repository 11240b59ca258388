"""Several Experiments side by side: where their specs differ, and how quickly each improved."""

from collections.abc import Iterator, Sequence
from typing import Any

from sweeplet.api.model import Json
from sweeplet.formatting import as_text
from sweeplet.report.plots import figure
from sweeplet.report.plots.progress import MAX_DOTS, list_records
from sweeplet.report.results import Results
from sweeplet.terminal_text import shorten

_MAX_TEXT = 2000
_FEW_TRIALS = 10
_EMPTY: Json = {"x": [None], "y": [], "showlegend": False}


def build_contrast(every: Sequence[Results]) -> Json:
    specs = [dict(_flatten(results.experiment.spec.to_json(), "")) for results in every]
    paths = {path for spec in specs for path in spec}
    # Where one has `budget: {}` and another `budget.trials`, the second row says it all.
    empty = {path for spec in specs for path, text in spec.items() if text == "{}"}
    paths -= empty & {path.rpartition(".")[0] for path in paths}
    rows = ((path, [spec.get(path) for spec in specs]) for path in sorted(paths))
    return {
        "differences": [
            (path, [text and shorten(text, _MAX_TEXT) for text in texts])
            for path, texts in rows
            if len(set(texts)) > 1
        ],
        "panel": _plot_records(every),
    }


def _flatten(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """Named items go by their names, so that one more parameter does not shift the others."""
    if (
        value
        and isinstance(value, list)
        and all(isinstance(v, dict) and "name" in v for v in value)
    ):
        value = {item["name"]: {k: v for k, v in item.items() if k != "name"} for item in value}
    if path.startswith("parameters."):
        yield path, " ".join(f"{key}={as_text(part)}" for key, part in value.items())
    elif value and isinstance(value, dict):
        for key, part in value.items():
            yield from _flatten(part, f"{path}.{key}" if path else str(key))
    else:
        yield path, as_text(value)


def _plot_records(every: Sequence[Results]) -> Json:
    title = "Best so far"
    goals = {(o.metric, o.direction) for results in every for o in results.spec.objectives[:1]}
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
    records = list_records(sorted(whole, key=lambda result: result.number), 0)
    records = figure.sample_evenly(records, MAX_DOTS)
    name = results.experiment.metadata.name + results.at_shared_fidelity(whole)
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "uid": f"records{place}",
        "name": figure.escape_label(name, 100),
        "x": [*(max(result.trials) for result in records), results.trials[-1].spec.number],
        "y": [results.value(result) for result in (*records, records[-1])],
        "line": {"shape": "hv", "width": 2.5},
    }
