"""`sweeplet add`."""

from typing import Annotated, Literal

import typer

from sweeplet.cli.caller import in_cluster
from sweeplet.cli.messages import fail
from sweeplet.cli.options import RequiredName, option
from sweeplet.formatting import format_count
from sweeplet.operations.add import add
from sweeplet.operations.caller import Caller


@in_cluster
def command(
    caller: Caller,
    name: RequiredName,
    source: Annotated[
        str, option("FILE", "A CSV file, an archive or Katib's trials, or - for stdin.", "--from")
    ],
    column: Annotated[
        list[str] | None, option("NAME=TITLE", "The column of a parameter, metric or fidelity.")
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The decimal mark, if the file leaves doubt.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be added.")] = False,
) -> None:
    """The CSV may come from sweeplet results, Optuna, W&B, Ray, scikit-learn or a spreadsheet.

    Katib's trials are what kubectl get trials.kubeflow.org -o json prints.
    """
    if wrong := [each for each in column or () if "=" not in each]:
        fail(f"--column {wrong[0]} has no title. Write as in --column 'lr=Learning rate'", 2)
    columns = dict(each.split("=", 1) for each in column or ())
    selection = add(caller, name, source, columns=columns, decimal=decimal, dry_run=dry_run)
    verb, count = "Would add" if dry_run else "Added", format_count(len(selection.new), "result")
    known = f" It has {len(selection.known):,} already." if selection.known else ""
    left = f" Left out {format_count(len(selection.left_out), 'row')}." * bool(selection.left_out)
    typer.echo(f"{verb} {count} to {name}.{known}{left}")
