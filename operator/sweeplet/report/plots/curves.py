"""Learning curves: the first metric by step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sweeplet.api.model import Json
from sweeplet.api.trial import INACTIVE, Trial
from sweeplet.report.plots import figure, marks
from sweeplet.report.results import Results

MAX_CURVES = 150
MAX_POINTS = 200_000

# In the order of drawing, so that the best is on top.
_COLOURS = marks.PHASE_COLOURS | {"Best": figure.BEST}


def plot_curves(results: Results) -> Iterator[Json]:
    spec = results.spec
    trials = [
        trial for trial in results.trials if trial.status.curve and not trial.status.withdrawn
    ]
    if not spec.metric_names or not any(t.status.curve.steps[1:] for t in trials if t.status.curve):
        return
    rank = {n: i for i, result in enumerate(results.ranked) for n in result.trials}
    trials.sort(key=lambda trial: rank.get(trial.spec.number, len(rank)))
    running = [trial for trial in trials if trial.status.phase not in INACTIVE][: MAX_CURVES // 3]
    inactive = [trial for trial in trials if trial.status.phase in INACTIVE]
    shown = running + figure.sample_with_best(inactive, MAX_CURVES - len(running))
    groups: dict[str, list[Trial]] = defaultdict(list)
    for trial in shown:
        is_best = rank.get(trial.spec.number) == 0
        groups["Best" if is_best else marks.name_phase(trial.status.phase)].append(trial)
    data = [
        _lines(name, groups[name], crowded=len(shown) > 40) for name in _COLOURS if groups[name]
    ]
    values = [value for trace in data for value in trace["y"] if value is not None]
    rungs = {rung.fidelity for trial in shown for rung in trial.status.rungs}
    rungs -= {spec.fidelity.max} if spec.fidelity else set()
    dotted = {"color": figure.MUTED, "width": 1, "dash": "dot"}
    yield figure.build_panel(
        "curves",
        "Learning curves",
        [
            "One line for each trial.",
            "Withdrawn trials are left out." if results.experiment.status.trials.withdrawn else "",
            "Dotted lines are rungs." if rungs else "",
            figure.describe_thinning(len(shown), len(trials), "curves"),
        ],
        data=data,
        layout={
            "xaxis": _step_axis(spec.fidelity.name if spec.fidelity else "step", data),
            "yaxis": figure.value_axis(spec.metric_names[0], values),
            "shapes": [
                {
                    "type": "line",
                    "x0": x,
                    "x1": x,
                    "yref": "paper",
                    "y0": 0,
                    "y1": 1,
                    "line": dotted,
                }
                for x in sorted(rungs)
            ],
        },
        marks=marks.build_marks(_mark(trials), marks.LINES, MAX_CURVES),
    ) | {"metric": spec.metric_names[0]}


def _mark(trials: Sequence[Trial]) -> Iterator[marks.Mark]:
    """A comparison of trials takes its curves from these too."""
    most = max(4, MAX_POINTS // len(trials))
    for trial in trials:
        if curve := trial.status.curve:
            steps = figure.sample_evenly(curve.steps, most)
            values = figure.sample_evenly(curve.values, most)
            yield marks.Mark(trial.spec.number, marks.name_phase(trial.status.phase), steps, values)


def _step_axis(name: str, data: Sequence[Json]) -> Json:
    steps = [step for trace in data for step in trace["x"] if step is not None]
    whole = {"dtick": 1} if max(steps) - min(steps) < 8 else {}
    return {"title": {"text": figure.escape_label(name)}, **whole}


def _lines(name: str, trials: Sequence[Trial], *, crowded: bool) -> Json:
    """Many curves as one trace with gaps, which draws far faster than a trace for each."""
    points: list[tuple[int | None, float | None, int | None]] = []
    ends: set[int] = set()
    for trial in trials:
        if curve := trial.status.curve:
            pairs = zip(curve.steps, curve.values, strict=False)
            points += [(step, value, trial.spec.number) for step, value in pairs]
            ends.add(len(points) - 1)
            points.append((None, None, None))
    steps, values, numbers = map(list, zip(*points, strict=True))
    is_best = name == "Best"
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": name,
        "uid": name.replace(" ", ""),
        "x": steps,
        "y": values,
        "customdata": numbers,
        "hovertemplate": "<b>Trial %{customdata}</b><br>%{text} at %{x}<extra></extra>",
        "opacity": 1 if is_best else 0.4 if crowded else 0.6,
        "line": {"color": _COLOURS[name], "width": 3 if is_best else 1.3},
        # A dot on the last report shows where a trial stopped, even if that was its only one.
        "marker": {
            "size": [5 * (i in ends) for i in range(len(points))],
            "line": {"width": 0},
            "opacity": 1,
        },
    }
