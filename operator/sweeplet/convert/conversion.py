"""Converts each object by its format, and validates the result as `sweeplet check` does."""

import re
from dataclasses import dataclass

from sweeplet.api.model import FieldError, Json
from sweeplet.api.names import API_VERSION
from sweeplet.convert.fields import ConversionError, Diagnostics, Fields
from sweeplet.convert.katib import experiment as katib
from sweeplet.convert.wandb import sweep as wandb
from sweeplet.manifests import Document, Source, parse_documents
from sweeplet.manifests.schema import find_manifest_errors

_ORDER = ("objectives", "parameters", "fidelity", "search", "budget", "parallelism", "podsPerTrial")


@dataclass(frozen=True)
class Conversion:
    manifests: list[Json]
    warnings: list[str]
    """One for each change of meaning, and for each key that was left out."""


def convert(source: Source, *, name: str | None = None, image: str | None = None) -> Conversion:
    documents = parse_documents(source)
    if not any(katib.is_experiment(document.body) for document in documents):
        documents = parse_documents(source, as_python=True)
    count = sum(map(_is_search, documents))
    if count == 0:
        raise ConversionError(
            "found no Katib Experiment (apiVersion: kubeflow.org/v1beta1) and no W&B sweep "
            "(with method and parameters)"
        )
    if name and count > 1:
        raise ConversionError(f"--name fits one experiment, and there are {count}. Split the file")
    manifests, warnings, errors = [], [], []
    for document in documents:
        place = f"the object at line {document.line}"
        if not _is_search(document):
            warnings.append(f"{place} is not an experiment, and was left out")
            continue
        prefix, diagnostics = (
            f"{place}: " if count > 1 else "",
            Diagnostics(list(document.warnings)),
        )
        try:
            manifests.append(_convert_document(document.body, diagnostics, name=name, image=image))
        except ConversionError as error:
            errors += [prefix + reason for reason in error.reasons]
        warnings += [prefix + warning for warning in diagnostics.warnings]
    if errors:
        raise ConversionError(*dict.fromkeys(errors))
    return Conversion(manifests, warnings)


def _is_search(document: Document) -> bool:
    return katib.is_experiment(document.body) or wandb.is_sweep(document.body)


def _convert_document(
    body: Json, diagnostics: Diagnostics, *, name: str | None, image: str | None
) -> Json:
    root = Fields(body, diagnostics)
    tool = katib if katib.is_experiment(body) else wandb
    metadata, spec = tool.translate(root, name=name, image=image)
    if diagnostics.errors:
        raise ConversionError(*diagnostics.errors)
    diagnostics.warnings += [
        f"{path}: has no equivalent, and was left out" for path in root.list_unread()
    ]
    keys = [*_ORDER, *sorted(spec.keys() - {*_ORDER, "template"}), "template"]
    manifest = {
        "apiVersion": API_VERSION,
        "kind": "Experiment",
        "metadata": metadata,
        "spec": {key: spec[key] for key in keys if spec.get(key) not in (None, {}, [])},
    }
    if errors := find_manifest_errors(manifest):
        raise ConversionError(*(_explain(error, tool.INPUT_KEYS) for error in errors))
    return manifest


def _explain(error: FieldError, input_keys: dict[str, str]) -> str:
    """Describe an error in the result by the keys of the input, which the user can edit."""
    text = f"{error}. Give another with --name" if error.path == "metadata.name" else str(error)
    for field, key in input_keys.items():
        text = re.sub(rf"\b(?:spec\.)?{re.escape(field)}\b", key, text)
    return f"the result would be invalid: {text}"
