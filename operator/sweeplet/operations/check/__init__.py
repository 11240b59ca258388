"""`check`: validate an Experiment and preview its first trial, without a cluster."""

from sweeplet.api.model import Json
from sweeplet.manifests import ManifestError, Source, parse_documents, read_source
from sweeplet.operations.archive.layout import Progress, ignore_progress
from sweeplet.operations.check.findings import check_experiment, describe_object
from sweeplet.operations.check.samples import SampleFile, SampleLog
from sweeplet.operations.errors import SweepletError

_UNCHECKED = (
    "Only a cluster can check labels, the rest of the pod template, the image, claims, Secrets, "
    "quotas, your rights, and changes to an Experiment that exists."
)


def check(
    manifest: str | Source,
    *,
    log: str | None,
    metrics_file: str | None,
    local: bool = False,
    progress: Progress = ignore_progress,
) -> Json:
    """Check a text or a file, and return what `sweeplet check -o json` prints."""
    if manifest == log == "-":
        raise SweepletError(
            "only one of --filename and --log can be standard input. Save the other to a file"
        )
    try:
        source = read_source(manifest) if isinstance(manifest, str) else manifest
        documents = parse_documents(source)
    except ManifestError as error:
        raise SweepletError(str(error)) from None
    sample = None if log is None else SampleLog(log, progress)
    file = None if metrics_file is None else SampleFile(metrics_file)
    experiments = [
        check_experiment(each, sample, file, local=local)
        for each in documents
        if _is_experiment(each.body)
    ]
    if not experiments:
        raise SweepletError(
            f"{source.name}: found no Experiment with apiVersion: sweeplet.dev/v1alpha1. "
            "For a Katib or W&B file, run: sweeplet import FILE"
        )
    return {
        "ok": not any(e["errors"] or e.get("log", {}).get("errors") for e in experiments),
        "experiments": experiments,
        "warnings": [warning for document in documents for warning in document.warnings],
        "passedOver": [
            describe_object(each) for each in documents if not _is_experiment(each.body)
        ],
        "unchecked": _UNCHECKED,
    }


def _is_experiment(body: Json) -> bool:
    """Match loosely, so that a typo in apiVersion or kind is reported instead of skipped."""
    version, kind = str(body.get("apiVersion", "")), str(body.get("kind", ""))
    if "sweeplet" in version.lower():
        return kind != "Trial"
    return kind.lower() == "experiment" and "." not in version
