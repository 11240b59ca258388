"""`sweeplet list`."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

import typer
from pydantic.alias_generators import to_camel
from rich.text import Text

from sweeplet.api.model import Json
from sweeplet.cli.caller import in_cluster
from sweeplet.cli.options import Output
from sweeplet.cli.views.terminal import make_table, print_json, render_phase, render_text, show
from sweeplet.formatting import format_elapsed, format_value
from sweeplet.operations.caller import Caller
from sweeplet.operations.list_ import SearchSummary, list_searches
from sweeplet.results.hours import format_hours

_COLUMNS = ("NAME", "PHASE", "TRIALS", "BEST", "GPU-H", "CPU-H", "AGE", "STARTED BY", "WARNINGS")


@in_cluster
def command(
    caller: Caller,
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="List those of every namespace.")
    ] = False,
    output: Output = "text",
) -> None:
    searches = list_searches(caller, all_namespaces=all_namespaces)
    has_namespaces = all_namespaces and not caller.local_folder
    if output == "json":
        print_json([_to_json(each) for each in searches])
    elif not searches:
        caller.note(f"No searches in {'any namespace' if has_namespaces else caller.source.place}.")
    else:
        table, now = make_table(*["NAMESPACE"] * has_namespaces, *_COLUMNS), caller.source.now()
        for each in searches:
            table.add_row(*[render_text(each.namespace)] * has_namespaces, *_render(each, now))
        show(table, cut_to_fit=False)


def _to_json(search: SearchSummary) -> Json:
    row = {to_camel(name): value for name, value in asdict(search).items()}
    return row | {"createdAt": search.created_at and f"{search.created_at:%FT%TZ}"}


def _render(search: SearchSummary, now: datetime) -> list[Text]:
    cells = (
        f"{search.ended}/{search.trials}" if search.trials else search.ended,
        "-" if search.best is None else f"{search.metric}={format_value(search.best)}",
        *(format_hours(hours) if hours else "-" for hours in (search.gpu_hours, search.cpu_hours)),
        format_elapsed(now - (search.created_at or now)),
        search.started_by or "-",
    )
    warnings = render_text(", ".join(search.warnings), "yellow")
    return [
        render_text(search.name),
        render_phase(search.phase),
        *map(render_text, cells),
        warnings,
    ]
