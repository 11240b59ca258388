"""`sweeplet check`: validates and previews an Experiment without a cluster."""

import json
from enum import StrEnum
from typing import Annotated, Any

import typer

from sweeplet.cli.options import fail

Json = dict[str, Any]

_UNCHECKED = (
    "Only a cluster can check labels, the rest of the pod template, the image, claims, Secrets, "
    "quotas, your rights, and changes to an Experiment that exists."
)


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def check(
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
        typer.Option(metavar="FILE", help="A sample of metrics.file: show what would be read."),
    ] = None,
    output: Annotated[Format, typer.Option("--output", "-o", help="How to print.")] = Format.TEXT,
) -> None:
    """Validate an Experiment and preview its first trial, without a cluster."""
    from sweeplet.cli.commands.check.findings import check_experiment, describe_object
    from sweeplet.cli.commands.check.output import print_findings
    from sweeplet.cli.commands.check.sample_file import SampleFile
    from sweeplet.cli.commands.check.sample_log import SampleLog
    from sweeplet.manifests import ManifestError, parse_documents, read_source

    if filename == log == "-":
        fail("only one of --filename and --log can be standard input. Save the other to a file")
    try:
        source = read_source(filename)
        documents = parse_documents(source)
    except ManifestError as error:
        fail(error)
    sample = None if log is None else SampleLog(log)
    file = None if metrics_file is None else SampleFile(metrics_file)
    experiments = [
        check_experiment(each, sample, file) for each in documents if _is_experiment(each.body)
    ]
    if not experiments:
        fail(
            f"{source.name}: found no Experiment with apiVersion: sweeplet.dev/v1alpha1. "
            "For a Katib or W&B file, run: sweeplet import FILE"
        )
    result = {
        "ok": not any(e["errors"] or e.get("log", {}).get("errors") for e in experiments),
        "experiments": experiments,
        "warnings": [warning for document in documents for warning in document.warnings],
        "passedOver": [
            describe_object(each) for each in documents if not _is_experiment(each.body)
        ],
        "unchecked": _UNCHECKED,
    }
    if output is Format.JSON:
        typer.echo(json.dumps(result, indent=2))
    else:
        print_findings(result, source.name)
    raise typer.Exit(0 if result["ok"] else 1)


def _is_experiment(body: Json) -> bool:
    """Matches loosely, so that a typo in apiVersion or kind is reported instead of skipped."""
    version, kind = str(body.get("apiVersion", "")), str(body.get("kind", ""))
    if "sweeplet" in version.lower():
        return kind != "Trial"
    return kind.lower() == "experiment" and "." not in version
