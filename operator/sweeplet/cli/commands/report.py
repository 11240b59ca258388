"""`sweeplet report`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster_or_archive
from sweeplet.cli.messages import fail
from sweeplet.cli.options import name_argument
from sweeplet.operations.caller import Caller
from sweeplet.operations.report import open_feed, serve_report, write_report


@in_cluster_or_archive
def command(
    caller: Caller,
    names: Annotated[
        list[str] | None,
        name_argument("The Experiment, by default the newest. Or several, or trials, to compare."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default NAME.html; - for stdout."),
    ] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Serve a live page on 127.0.0.1, until Ctrl-C.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(metavar="NUMBER", help="For --serve. By default any free one.")
    ] = None,
) -> None:
    if serve and output:
        fail("--serve writes no file. Use either --serve or --output", 2)
    if port is not None and not serve:
        fail("--port is for the live page. Add --serve", 2)
    if output in ("json", "csv", "yaml", "html"):
        fail("here -o names a file, such as report.html. For data, use `sweeplet results`", 2)
    if serve:
        serve_report(caller, names or [], port)
    elif output == "-":
        feed, _ = open_feed(caller, names or [])
        typer.echo(feed.render().encode(), nl=False)
    else:
        path = write_report(caller, names or [], output)
        typer.echo(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")
