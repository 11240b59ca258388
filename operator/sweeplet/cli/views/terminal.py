"""Terminal, JSON and CSV output. Text from a trial is never read as markup or escape codes."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from sweeplet.formatting import as_text
from sweeplet.terminal_text import one_line, screen_lines

_STYLES = {
    "Running": "cyan",
    "Succeeded": "green",
    "Failed": "red",
    "Halted": "red",
    "Invalid": "red",
    "Suspended": "yellow",
    "Pending": "yellow",
    "Stopping": "yellow",
}
_UNLIMITED = 100_000
_FORMULA = re.compile(r"\s*[-=+@]")
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def make_console() -> Console:
    """Return a console that never cuts or wraps the lines that go to a pipe."""
    width = None if sys.stdout.isatty() else _UNLIMITED
    return Console(markup=False, emoji=False, highlight=False, width=width)


def show(*parts: RenderableType, cut_to_fit: bool = True) -> None:
    screen = make_console()
    if not cut_to_fit:
        screen.width = _UNLIMITED
    with screen.capture() as captured:
        for part in parts:
            # A command that the terminal wraps can still be copied whole.
            screen.print(part, soft_wrap=isinstance(part, Text) and bool(part.no_wrap))
    for line in captured.get().splitlines():
        print(line.rstrip())


def render_text(text: object, style: str = "") -> Text:
    return Text(one_line(str(text), 2000), style=style)


def render_command(text: str, *, label: str) -> Text:
    return Text.assemble((label, "dim"), (one_line(text, 2000), "cyan"), no_wrap=True)


def render_phase(name: str) -> Text:
    return Text(name, style=_STYLES.get(name, "dim"))


def make_table(*headers: str) -> Table:
    """Return a table like kubectl's. Only the last column gives way to a narrow terminal."""
    result = Table(box=None, pad_edge=False, header_style="dim")
    for index, header in enumerate(headers, start=1):
        result.add_column(render_text(header), no_wrap=index < len(headers), overflow="fold")
    return result


def render_fields(rows: Mapping[str, RenderableType | None]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in rows.items():
        if value:
            grid.add_row(render_text(label), value)
    return grid


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2))


def print_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows([_csv_cell(row[column]) for column in columns] for row in rows)


def _csv_cell(value: object) -> str:
    text = "" if value is None else as_text(value)
    if not text.isprintable():
        text = "\n".join(screen_lines(text.replace("\r", "\n")))
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
