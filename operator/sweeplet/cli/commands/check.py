"""`sweeplet check`."""

from typing import Annotated

import typer

from sweeplet.cli.messages import show_progress
from sweeplet.cli.options import Output
from sweeplet.cli.views.check import print_findings
from sweeplet.cli.views.terminal import print_json
from sweeplet.operations.check import check


def command(
    filename: Annotated[
        str,
        typer.Option(
            "--filename", "-f", metavar="FILE", help="A manifest, or - for standard input."
        ),
    ],
    log: Annotated[
        str | None,
        typer.Option("--log", metavar="FILE", help="A trial's output: show what would be read."),
    ] = None,
    metrics_file: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A sample of metrics.file: show what would be read."),
    ] = None,
    output: Output = "text",
    local: Annotated[
        bool, typer.Option("--local", help="Also refuse what only a cluster can do.")
    ] = False,
) -> None:
    with show_progress() as progress:
        result = check(filename, log=log, metrics_file=metrics_file, local=local, progress=progress)
    if output == "json":
        print_json(result)
    else:
        print_findings(result, "standard input" if filename == "-" else filename)
    raise typer.Exit(0 if result["ok"] else 1)
