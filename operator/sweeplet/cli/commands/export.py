"""`sweeplet export`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sweeplet.cli.options import (
    ArchiveFile,
    ClaimImage,
    ClaimUser,
    Context,
    Kubeconfig,
    Name,
    Namespace,
    fail,
    interrupt_on_termination,
    open_session,
    open_source,
    option,
    show_progress,
    warn,
)

if TYPE_CHECKING:
    from sweeplet.operations.cluster.source import Source
    from sweeplet.operations.export import Tracker


def export(
    name: Name = None,
    output: Annotated[
        str | None,
        option(
            "PLACE",
            "A file (NAME.tar.gz), MLflow's URI ($MLFLOW_TRACKING_URI) or a folder (runs).",
            "--output",
            "-o",
        ),
    ] = None,
    to: Annotated[
        Literal["archive", "mlflow", "tensorboard"], typer.Option(help="What to export to.")
    ] = "archive",
    logs: Annotated[
        bool | None,
        typer.Option("--logs/--no-logs", help="Include the logs, as is the default."),
    ] = None,
    files: Annotated[
        Literal["best", "all", "none"] | None,
        typer.Option(help="Include these trials' files. By default the best's."),
    ] = None,
    image: ClaimImage = None,
    user: ClaimUser = None,
    archive: ArchiveFile = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Write a search to one archive, or to MLflow or TensorBoard.

    An archive can be read with no cluster, or restored.
    """
    if to != "archive":
        if logs or files in ("best", "all") or image or user is not None:
            fail(
                f"--logs, --files, --image and --user are for archives. Drop them, or --to {to}", 2
            )
        with open_source(archive, kubeconfig, context, namespace) as source:
            _export_to_tracker(source, name, to, output)
        return
    if archive is not None:
        fail("that is an archive already. Add --to mlflow or --to tensorboard", 2)
    if output in ("", "-", "json", "csv", "yaml"):
        fail("here -o names a file, such as search.tar.gz. For data, use `sweeplet results`", 2)

    from rich.filesize import decimal

    from sweeplet.formatting import format_count
    from sweeplet.operations.cluster.lookup import find_experiment
    from sweeplet.operations.export import archive as exporting
    from sweeplet.operations.export.files import Wanted
    from sweeplet.operations.paths import expand_home

    wanted = Wanted(logs=logs, files=files, image=image, user=user)
    with open_session(kubeconfig, context, namespace) as session, interrupt_on_termination():
        name = find_experiment(session, name).metadata.name
        path = expand_home(output or f"{name}.tar.gz")
        with show_progress() as progress:
            done = exporting.export(session, name, path, wanted, progress)
    parts = [format_count(done.trials, "trial")]
    parts += [f"the logs of {done.copied.logs}"] * (logs is not False)
    parts += [f"the files of {done.copied.files}"] * (files != "none")
    typer.echo(f"Wrote {path} ({decimal(path.stat().st_size)}): {name}, {', '.join(parts)}")
    for warning in done.list_warnings(wanted):
        warn(warning)


def _export_to_tracker(
    source: "Source", name: str | None, to: "Tracker", place: str | None
) -> None:
    from sweeplet.formatting import format_count
    from sweeplet.operations.cluster.lookup import find_experiment
    from sweeplet.operations.export import export_to_tracker
    from sweeplet.terminal_text import one_line

    experiment = find_experiment(source, name)
    with show_progress() as progress:
        done = export_to_tracker(source, experiment, to, place, progress)
    counts = [f"{count:,} {change}" for change, count in sorted(done.trials.items())]
    trials = ", ".join([format_count(done.trials.total(), "trial"), *counts])
    typer.echo(one_line(f"Exported {experiment.metadata.name} to {done.place}: {trials}", 2000))
