"""The Pareto front, in a plot for each pair of objectives."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from sweeplet.api.model import Json
from sweeplet.report.plots import figure, marks
from sweeplet.report.results import Results
from sweeplet.results.ranking import Result

MAX_DOTS = 1000


def plot_pareto_front(results: Results) -> Iterator[Json]:
    if results.front:
        for x, y in combinations(range(len(results.spec.objectives)), 2):
            yield _pair(results, x, y)


def _pair(results: Results, x: int, y: int) -> Json:
    objectives = results.spec.objectives
    on_front = {result.number for result in results.front}
    front = figure.sample_evenly(results.front, MAX_DOTS // 2)
    rivals = [each for each in results.plotted if each.fidelity == front[0].fidelity]
    beaten = [result for result in rivals if result.number not in on_front]
    beaten = figure.sample_evenly(beaten, MAX_DOTS - len(front))
    shown, flat = front + beaten, len(objectives) == 2

    def values(some: Sequence[Result], index: int) -> list[float]:
        return [results.value(result, index) for result in some]

    def dots(name: str, some: Sequence[Result], **trace: object) -> Json:
        return figure.build_scatter(
            results, some, name, x=values(some, x), y=values(some, y), **trace
        )

    def axis(index: int) -> Json:
        axis = figure.value_axis(objectives[index].metric, values(shown, index))
        axis["title"]["text"] += f", {figure.describe_direction(objectives[index])} is better"
        return axis

    size = 8 if len(shown) < 200 else 5
    return figure.build_panel(
        f"pareto-{x}-{y}",
        "Pareto front" + ("" if flat else f": {objectives[x].metric}, {objectives[y].metric}"),
        [
            "To do better than the front on one objective, a result must do worse on another.",
            figure.describe_means(results),
            figure.describe_thinning(
                len(shown), len(rivals), "results", "an even sample, the front first"
            ),
        ],
        data=[
            dots(
                "Beaten",
                [result for result in beaten if not results.is_pruned(result)],
                marker={"color": figure.MUTED, "size": size, "opacity": 0.6},
            ),
            dots(
                "On the front",
                front,
                # With more objectives the front is a surface, and a line through it would mislead.
                mode="lines+markers" if flat else "markers",
                line={"shape": "hv", "width": 1.5},
                marker={"color": figure.BEST, "size": size + 2},
            ),
            dots(
                "Pruned",
                list(filter(results.is_pruned, shown)),
                marker=figure.PRUNED_MARKER | {"size": size + 5},
            ),
        ],
        layout={"xaxis": axis(x), "yaxis": axis(y)},
        marks=marks.mark_dots(
            results, rivals, {"x": values(rivals, x), "y": values(rivals, y)}, MAX_DOTS
        ),
    )
