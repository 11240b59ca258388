"""Under PBT: who descends from whom, and the values that the winner's line trained with."""

from collections.abc import Iterator, Sequence

from sweeplet.api.model import Json
from sweeplet.api.search import Parameter, ParameterType
from sweeplet.api.trial import Trial
from sweeplet.formatting import format_count
from sweeplet.report.plots import figure, marks
from sweeplet.report.results import Results
from sweeplet.results.lineage import describe_gap, trace_lineage
from sweeplet.results.ranking import Result

MAX_MEMBERS = 600
MAX_SCHEDULES = 7


def plot_lineage(results: Results) -> Iterator[Json]:
    if not (lineage := trace_lineage(results.experiment, results.trials)):
        return
    assert results.spec.fidelity is not None
    axis = {"title": {"text": figure.escape_label(results.spec.fidelity.name)}}
    yield _plot_descent(results, lineage, axis)
    numeric = [p for p in results.spec.parameters if p.type is not ParameterType.CHOICE]
    varied = [p for p in numeric if p.min != p.max and p.name in lineage[-1].spec.parameters]
    for index, parameter in enumerate(varied[:MAX_SCHEDULES]):
        yield _plot_schedule(results, lineage, parameter, axis, key=f"schedule-{index}")


def _plot_descent(results: Results, lineage: list[Trial], axis: Json) -> Json:
    ranked = {result.number: result for result in results.ranked}
    parents = {t.spec.number: t.spec.parent.number for t in results.trials if t.spec.parent}
    winners = [ranked[t.spec.number] for t in lineage if t.spec.number in ranked]
    shown = figure.sample_with_best(results.ranked, MAX_MEMBERS)

    def place(members: Sequence[Result | None]) -> Json:
        return {
            "x": [each and each.fidelity for each in members],
            "y": [each and results.value(each) for each in members],
        }

    links = [
        end
        for child in shown
        if (parent := ranked.get(parents.get(child.number, 0)))
        for end in (parent, child, None)
    ]
    quiet = {"color": figure.MUTED, "width": 1}
    data = [
        {"type": "scatter", "mode": "lines", "uid": "links", "line": quiet, **place(links)}
        | {"hoverinfo": "skip", "showlegend": False},
        figure.build_scatter(results, shown, "Member", marker={"color": figure.RESULT})
        | place(shown),
        figure.build_scatter(results, winners, "The winner's line", marker={"size": 9})
        | {"mode": "lines+markers", "line": {"color": figure.BEST, "width": 3}, **place(winners)},
    ]
    numbers = " → ".join(str(trial.spec.number) for trial in lineage[-12:])
    notes = [
        "A line joins each member to its parent.",
        f"The winner's trials: {'… → ' * (len(lineage) > 12)}{numbers}.",
        describe_gap(lineage),
        figure.describe_thinning(len(shown), len(ranked), "members"),
    ]
    values = [results.value(each) for each in shown]
    layout = {"xaxis": axis, "yaxis": figure.value_axis(results.spec.metric_names[0], values)}
    dots = marks.mark_dots(results, results.ranked, place(results.ranked), MAX_MEMBERS)
    return figure.build_panel("lineage", "Lineage", notes, data=data, layout=layout, marks=dots)


def _plot_schedule(
    results: Results, lineage: list[Trial], parameter: Parameter, axis: Json, *, key: str
) -> Json:
    def draw(name: str, trials: Sequence[Trial], line: Json, *, joined: bool) -> Json:
        points = [
            (fidelity, trial.spec.parameters[parameter.name], trial.spec.number)
            for trial in trials
            if parameter.name in trial.spec.parameters and trial.status.fidelity
            for fidelity in (trial.spec.inherited_fidelity, trial.status.fidelity, None)
            if fidelity is not None or not joined
        ]
        return {
            "type": "scatter",
            "mode": "lines",
            "name": name,
            "uid": name.encode().hex(),
            "line": line,
            "x": [point[0] for point in points],
            "y": [point[1] for point in points],
            "customdata": [point[2] for point in points],
            "hovertemplate": "<b>Trial %{customdata}</b><br>%{text}<extra></extra>",
        }

    others = figure.sample_evenly(results.trials, MAX_MEMBERS)
    data = [
        draw("Member", others, {"color": figure.MUTED, "width": 1}, joined=False),
        draw("The winner's line", lineage, {"color": figure.BEST, "width": 3}, joined=True),
    ]
    spans = (
        marks.Mark(
            trial.spec.number,
            marks.name_phase(trial.status.phase),
            [trial.spec.inherited_fidelity, trial.status.fidelity],
            [value, value],
        )
        for trial in results.trials
        if isinstance(value := trial.spec.parameters.get(parameter.name), int | float)
        and trial.status.fidelity
    )
    scale = {"type": "log" if parameter.log else "linear"}
    title = {"text": figure.escape_label(parameter.name) + " (log)" * parameter.log}
    return figure.build_panel(
        key,
        f"Schedule of {parameter.name}",
        [
            f"What the winner trained with, over {format_count(len(lineage), 'generation')}.",
            figure.describe_thinning(len(others), len(results.trials), "members", "an even sample"),
        ],
        data=data,
        layout={"xaxis": axis, "yaxis": scale | {"title": title}},
        marks=marks.build_marks(spans, marks.LINES, MAX_MEMBERS),
    )
