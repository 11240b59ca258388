"""`sweeplet import`."""

from typing import Annotated

import typer

from sweeplet.cli.messages import warn
from sweeplet.manifests import to_yaml
from sweeplet.operations.import_ import import_file


def command(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="YAML or JSON, or - for standard input.")
    ],
    image: Annotated[
        str | None,
        typer.Option("--image", metavar="IMAGE", help="The trial's image. A W&B sweep needs it."),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", metavar="NAME", help="The Experiment's name. By default the file's own."
        ),
    ] = None,
) -> None:
    conversion = import_file(file, name=name, image=image)
    for warning in conversion.warnings:
        warn(warning)
    typer.echo(to_yaml(conversion.manifests), nl=False)
