"""`sweeplet report`: an Experiment as an HTML page, saved or served."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweeplet.cli.options import (
    ArchiveFile,
    Context,
    Kubeconfig,
    Namespace,
    fail,
    format_cluster_flags,
    name_argument,
    open_source,
)

if TYPE_CHECKING:
    from sweeplet.client.source import Source
    from sweeplet.report import Feed
    from sweeplet.report.view import Reading

# The page has a colour for each.
_MAX_NAMES = 8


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
    if len(names or ()) > _MAX_NAMES:
        fail(f"a report compares at most {_MAX_NAMES} Experiments or trials. Name fewer", 2)

    from sweeplet.client.errors import Missing
    from sweeplet.client.lookup import find_experiment, list_trials
    from sweeplet.report import Feed

    # The page's commands may be run from any directory.
    cluster = format_cluster_flags(
        kubeconfig and str(Path(kubeconfig).expanduser().absolute()), context, None
    )
    with open_source(archive, kubeconfig, context, namespace) as source:
        experiments, trials = _resolve(source, names or [])

        # By name from here on, so that a live page does not jump to a newer Experiment.
        def fetch(name: str) -> "Reading":
            return (found := find_experiment(source, name)), list_trials(source, found)

        feed = Feed(
            *(partial(fetch, name) for name in experiments),
            chosen=trials,
            missing=(Missing,),
            cluster_flags=cluster,
            now=source.now,
        )
        if serve:
            _serve(feed, port or 0)
        else:
            _write(feed.render(), output or f"{'-vs-'.join(experiments)[:200]}.html")


def _resolve(source: "Source", names: list[str]) -> tuple[list[str], list[str]]:
    """The names of the Experiments to show, and of the trials to compare."""
    from sweeplet.client.errors import Missing
    from sweeplet.client.lookup import find_experiment, find_trial

    if not names:
        return [find_experiment(source, None).metadata.name], []
    experiments: list[str] = []
    trials = []
    for name in names:
        try:
            experiments.append(find_experiment(source, name).metadata.name)
        except Missing as no_experiment:
            try:
                trial = find_trial(source, name, experiments[-1] if experiments else None)
            except Missing as no_trial:
                raise (no_trial if name.isdecimal() else no_experiment) from None
            if trial.is_imported:
                fail(
                    f"{name} is an imported result, which reports leave out. Name a trial that ran"
                )
            experiments.append(trial.spec.experiment)
            trials.append(trial.metadata.name)
    return list(dict.fromkeys(experiments)), list(dict.fromkeys(trials))


def _check_options(output: str | None, *, serve: bool, port: int | None) -> None:
    if serve and output:
        fail("--serve writes no file. Use either --serve or --output", 2)
    if port is not None and not serve:
        fail("--port is for the live page. Add --serve", 2)
    if port is not None and not 0 <= port <= 65535:
        fail(f"there is no port {port}. Use one from 1024 to 65535", 2)
    if output in ("json", "csv", "yaml", "html"):
        fail("here -o names a file, such as report.html. For data, use `sweeplet results`", 2)


def _write(page: str, output: str) -> None:
    content = page.encode()
    if output == "-":
        typer.echo(content, nl=False)
        return
    try:
        Path(output).write_bytes(content)
    except OSError as error:
        fail(f"cannot write {output}: {error.strerror}. Name another file with -o")
    typer.echo(f"Wrote {output} ({len(content) / 1e6:.1f} MB)")


def _serve(feed: "Feed", port: int) -> None:
    from sweeplet.report import ReportServer

    try:
        server = ReportServer(feed, port=port)
    except OSError as error:
        fail(f"cannot listen on port {port}: {error.strerror}. Choose another with --port")
    with server, suppress(KeyboardInterrupt):
        typer.echo(f"Live at {server.url} (Ctrl-C to stop)")
        server.serve_forever()
