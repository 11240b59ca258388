"""`sweeplet report`: an Experiment as an HTML page, saved or served."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from sweeplet.cli.options import (
    ArchiveFile,
    Context,
    Kubeconfig,
    Namespace,
    fail,
    name_argument,
    open_source,
)

if TYPE_CHECKING:
    from sweeplet.report import Feed


def report(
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
    archive: ArchiveFile = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Write one HTML file with the plots, trials and failures, or serve it live."""
    _check_options(output, serve=serve, port=port)

    from sweeplet.operations.report import open_report

    with open_source(archive, kubeconfig, context, namespace) as source:
        opened = open_report(source, names or [], kubeconfig=kubeconfig, context=context)
        if serve:
            _serve(opened.feed, port or 0)
        elif output == "-":
            typer.echo(opened.feed.render().encode(), nl=False)
        else:
            path = opened.write(output)
            typer.echo(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")


def _check_options(output: str | None, *, serve: bool, port: int | None) -> None:
    if serve and output:
        fail("--serve writes no file. Use either --serve or --output", 2)
    if port is not None and not serve:
        fail("--port is for the live page. Add --serve", 2)
    if port is not None and not 0 <= port <= 65535:
        fail(f"there is no port {port}. Use one from 1024 to 65535", 2)
    if output in ("json", "csv", "yaml", "html"):
        fail("here -o names a file, such as report.html. For data, use `sweeplet results`", 2)


def _serve(feed: "Feed", port: int) -> None:
    from sweeplet.report import ReportServer

    try:
        server = ReportServer(feed, port=port)
    except OSError as error:
        fail(f"cannot listen on port {port}: {error.strerror}. Choose another with --port")
    with server, suppress(KeyboardInterrupt):
        typer.echo(f"Live at {server.url} (Ctrl-C to stop)")
        server.serve_forever()
