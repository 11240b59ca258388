"""What `sweeplet best` adds under PBT: the winner's ancestors, and so its schedule of values."""

from collections.abc import Iterator

from rich.console import RenderableType

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import Trial
from sweeplet.cli.views.terminal import make_table, render_text
from sweeplet.formatting import format_parameter, format_value
from sweeplet.results.lineage import describe_gap
from sweeplet.search_space import build_space
from sweeplet.terminal_text import one_line


def describe_lineage(experiment: Experiment, lineage: list[Trial]) -> list[Json]:
    space = build_space(experiment.spec)
    return [
        {
            "trial": trial.metadata.name,
            "from": trial.spec.inherited_fidelity,
            "to": trial.status.fidelity,
            "value": trial.status.value,
            "parameters": space.complete(trial.spec.parameters),
        }
        for trial in lineage
    ]


def render_lineage(experiment: Experiment, lineage: list[Trial]) -> Iterator[RenderableType]:
    spec = experiment.spec
    if not (lineage and spec.fidelity):
        return
    names = [parameter.name for parameter in spec.parameters]
    table = make_table("LINEAGE", spec.fidelity.name, spec.objectives[0].metric, *names)
    for each in describe_lineage(experiment, lineage):
        values = (one_line(format_parameter(each["parameters"].get(n, "-")), 60) for n in names)
        cells = [each["trial"], f"{each['from'] + 1}-{each['to']}", format_value(each["value"])]
        table.add_row(*map(render_text, [*cells, *values]))
    yield from ("", table)
    if gap := describe_gap(lineage):
        yield render_text(gap)
