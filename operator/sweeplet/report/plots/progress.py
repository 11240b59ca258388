"""Each result when it arrived, and the best so far."""

from collections.abc import Iterator, Sequence

from sweeplet.api.model import Json
from sweeplet.report.plots import figure, marks
from sweeplet.report.plots.hours import measure_hours_at
from sweeplet.report.results import Results
from sweeplet.results.hours import Resource, list_resources
from sweeplet.results.ranking import Result

MAX_DOTS = 1500


def plot_progress(results: Results) -> Iterator[Json]:
    if any(map(results.finished_at, results.plotted)):
        for index in range(len(results.spec.objectives)):
            yield _progress(results, index)
        for resource in list_resources(results.experiment, results.trials)[:1]:
            yield _progress(results, 0, resource)


def _progress(results: Results, index: int, against: Resource | None = None) -> Json:
    """Return the panel for one objective, against the time or else the hours used."""
    objective = results.spec.objectives[index]
    times = {r.number: at for r in results.plotted if (at := results.finished_at(r))}
    ranked = sorted(
        (result for result in results.plotted if result.number in times),
        key=lambda each: (-each.fidelity, each.losses[index]),
    )
    furthest = ranked[0].fidelity
    where = results.at_shared_fidelity(ranked)
    shown = figure.sample_with_best(ranked, MAX_DOTS)
    size = 8 if len(shown) < 200 else 4

    hours = measure_hours_at(times.values(), results.trials, against) if against else {}
    stamps = {n: hours[time] if hours else figure.format_time(time) for n, time in times.items()}

    def xy(some: Sequence[Result]) -> Json:
        return {
            "x": [stamps[result.number] for result in some],
            "y": [results.value(result, index) for result in some],
        }

    def dots(name: str, some: Sequence[Result], **marker: object) -> Json:
        style = {"size": size, "opacity": 0.75} | marker
        return figure.build_scatter(results, some, name, marker=style, **xy(some))

    by_time = sorted((r for r in ranked if r.fidelity == furthest), key=lambda r: times[r.number])
    records = figure.sample_evenly(list_records(by_time, index), MAX_DOTS)
    line = xy(records)
    line["x"].append(max(xy(ranked)["x"]))
    line["y"].append(line["y"][-1])
    line |= {"type": "scatter", "mode": "lines", "name": "Best so far", "hoverinfo": "skip"}
    kept = [result for result in shown if not results.is_pruned(result)]
    shorter = [result for result in kept if result.fidelity < furthest]
    is_confirmed = results.ranked[0].is_confirmed
    best = [r for r in ranked if not is_confirmed or r == results.winner]
    data = [
        dots("Pruned", list(filter(results.is_pruned, shown)), **figure.PRUNED_MARKER),
        dots("Trained less", shorter, color=figure.MUTED, symbol="circle-open"),
        dots(f"Result{where}", [r for r in kept if r.fidelity == furthest], color=figure.RESULT),
        line | {"uid": "line", "line": {"color": figure.BEST, "shape": "hv", "width": 2.5}},
        dots("Best", best[:1], color=figure.BEST, size=13, opacity=1) | {"showlegend": False},
    ]
    several = len(results.spec.objectives) > 1
    title = f"Progress of {objective.metric}" if several else "Progress"
    axis = {"rangemode": "tozero", "title": {"text": against.label}} if against else None
    return figure.build_panel(
        "progress-hours" if against else f"progress-{index}",
        f"{title} by {against.label}" if against else title,
        [
            f"{figure.describe_direction(objective).capitalize()} is better.",
            f"The line counts only results{where}." if ranked[-1].fidelity < furthest else "",
            "The hours are those of ended attempts, without idle workers." if against else "",
            figure.describe_means(results),
            "These are the search's own values, from before the fresh seeds." * is_confirmed,
            figure.describe_thinning(len(shown), len(ranked), "results"),
        ],
        data=[trace for trace in data if trace["x"]],
        layout={
            "xaxis": axis or figure.time_axis(),
            "yaxis": figure.value_axis(objective.metric, xy(shown)["y"]),
        },
        marks=marks.mark_dots(results, ranked, xy(ranked), MAX_DOTS),
    )


def list_records(results: Sequence[Result], index: int) -> list[Result]:
    """Return the results that were better than all before them."""
    records: list[Result] = []
    for result in results:
        if not records or result.losses[index] < records[-1].losses[index]:
            records.append(result)
    return records
