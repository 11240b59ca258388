"""`sweeplet add`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sweeplet.cli.options import (
    Context,
    Kubeconfig,
    Namespace,
    RequiredName,
    fail,
    one_line_errors,
    open_session,
    option,
    show_progress,
)

if TYPE_CHECKING:
    from sweeplet.results.earlier_results import LeftOut


def add(
    name: RequiredName,
    source: Annotated[str, option("FILE", "A CSV file, or what export wrote.", "--from")],
    column: Annotated[
        list[str] | None, option("NAME=TITLE", "The column of a parameter, metric or fidelity.")
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The decimal mark, if the file leaves doubt.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be added.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Add earlier results, for the sampler to learn from.

    The CSV may come from sweeplet results, Optuna, W&B, Ray, scikit-learn or a spreadsheet.
    """
    from pathlib import Path

    from sweeplet.formatting import format_count
    from sweeplet.operations import add as adding
    from sweeplet.operations.cluster.lookup import find_experiment

    if wrong := [each for each in column or () if "=" not in each]:
        fail(f"--column {wrong[0]} has no title. Write as in --column 'lr=Learning rate'", 2)
    renamed = {key: title for key, _, title in (each.partition("=") for each in column or ())}
    with one_line_errors():
        data = adding.read_file(source)
    if adding.is_archive(data) and (column or decimal):
        fail(f"{source} is an archive, and --column and --decimal are for CSV files", 2)
    with open_session(kubeconfig, context, namespace) as session:
        experiment = find_experiment(session, name)
        rows, columns = adding.read_rows(source, data, experiment, renamed, decimal, _say)
        if others := [f"{key} from {title}" for key, title in columns.items() if key != title]:
            _say(f"Reading {', '.join(others)}.")
        selection = adding.plan_addition(session, experiment, Path(source).name, rows)
        _print_left_out(selection.left_out)
        if not (selection.new or selection.known):
            fail(f"{source} has no result that fits {name}")
        if not dry_run:
            with show_progress() as progress:
                adding.create_trials(session, experiment, selection.new, progress)
    verb, count = "Would add" if dry_run else "Added", format_count(len(selection.new), "result")
    known = f" It has {len(selection.known):,} already." if selection.known else ""
    left = f" Left out {format_count(len(selection.left_out), 'row')}." * bool(selection.left_out)
    typer.echo(f"{verb} {count} to {name}.{known}{left}")


def _say(line: str) -> None:
    from sweeplet.terminal_text import one_line

    typer.echo(one_line(line, 2000))


def _print_left_out(rows: Sequence["LeftOut"]) -> None:
    from sweeplet.terminal_text import one_line

    for row in rows:
        typer.echo(one_line(f"Left out {row.label}: {row.why}", 400))
