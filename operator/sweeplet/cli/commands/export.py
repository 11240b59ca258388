"""`sweeplet export`."""

from typing import Annotated, Literal

import typer

from sweeplet.cli.caller import in_cluster_or_archive, interrupt_on_termination
from sweeplet.cli.messages import fail
from sweeplet.cli.options import ClaimImage, ClaimUser, Name, option
from sweeplet.operations.caller import Caller
from sweeplet.operations.export import Destination, export
from sweeplet.operations.export.files import Wanted


@in_cluster_or_archive
def command(
    caller: Caller,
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
    to: Annotated[Destination, typer.Option(help="What to export to.")] = "archive",
    logs: Annotated[
        bool | None,
        typer.Option("--logs/--no-logs", help="Include the logs, as is the default."),
    ] = None,
    files: Annotated[
        Literal["best", "all", "none"] | None,
        typer.Option(help="Include these trials' files. By default the best's, and those in use."),
    ] = None,
    image: ClaimImage = None,
    user: ClaimUser = None,
    mlflow_experiment: Annotated[
        str | None, option("NAME", "MLflow's experiment. Databricks needs /Users/YOU/NAME.")
    ] = None,
) -> None:
    """An archive can be read with no cluster, or restored."""
    if to == "archive" and output in ("", "-", "json", "csv", "yaml"):
        fail("here -o names a file, such as search.tar.gz. For data, use `sweeplet results`", 2)
    with interrupt_on_termination():
        wanted = Wanted(logs=logs, files=files, image=image, user=user)
        export(caller, name, output, to, wanted, mlflow_experiment=mlflow_experiment)
