"""What `sweeplet failures` prints as text."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from sweeplet.api.model import Json
from sweeplet.cli.views.terminal import make_table, render_command, render_text
from sweeplet.formatting import format_count, format_point
from sweeplet.terminal_text import screen_lines

_CAUSES, _TRIALS, _LOG_LINES = 10, 8, 5


def render_failures(causes: Sequence[Json], *, everything: bool) -> Iterator[RenderableType]:
    shown = causes if everything else causes[:_CAUSES]
    for index, cause in enumerate(shown):
        if index:
            yield ""
        count = f" in {format_count(cause['count'], 'trial')}: "
        yield Text.assemble(
            render_text(cause["reason"], "bold red"), count, render_text(cause["message"])
        )
        log = screen_lines(cause["log"]) if cause.get("log") else []
        for line in log if everything else log[-_LOG_LINES:]:
            yield Text(f"  │ {line}", style="dim", no_wrap=True)
        yield Padding(_render_trials(cause["trials"], everything), (0, 0, 0, 2), expand=False)
        if "advice" in cause:
            yield Padding(render_text(f"{cause['advice']}.", "yellow"), (0, 0, 0, 2), expand=False)
        yield render_command(cause["retry"], label="  Retry: ")
        yield render_command(cause["reproduce"], label="  Debug: ")
    if len(shown) < len(causes):
        yield render_text(
            f"... and {format_count(len(causes) - len(shown), 'more cause')}: add --all", "dim"
        )


def _render_trials(trials: list[dict[str, Any]], everything: bool) -> RenderableType:
    result, shown = make_table("TRIAL", "PARAMETERS"), trials if everything else trials[:_TRIALS]
    result.show_header = False
    for trial in shown:
        name = trial["trial"] + (f" (rank {trial['rank']})" if "rank" in trial else "")
        result.add_row(render_text(name), render_text(format_point(trial["parameters"])))
    if len(shown) < len(trials):
        result.add_row(
            render_text("...", "dim"),
            render_text(f"{len(trials) - len(shown)} more: add --all", "dim"),
        )
    return result
