"""Validates an Experiment against the CRD's schema, as strictly as the API server does."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sweeplet.api.crd import experiment_crd
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import FieldError, Json, field_path
from sweeplet.workload.validation import find_spec_errors

# Valid on any object, and of no concern to the models.
_OTHER_METADATA = frozenset(
    {
        "deletionGracePeriodSeconds",
        "finalizers",
        "generateName",
        "managedFields",
        "ownerReferences",
        "selfLink",
    }
)
_EXPECTED = {
    "bool_type": "true or false",
    "dict_type": "an object",
    "float_type": "a number",
    "int_type": "a whole number",
    "model_type": "an object",
    "string_type": "text",
    "tuple_type": "a list",
}
# What Optuna, Ray Tune, Katib, W&B, Ax and Hyperopt call our fields, without case or separators.
_SYNONYMS = {
    "min": "low lo lower lowerbound minimum minval minvalue start",
    "max": "high hi upper upperbound maximum maxval maxvalue stop end",
    "min and max": "bounds range feasiblespace",
    "values": "choices options categories list value",
    "step": "q quantization stepsize",
    "log": "logscale scale scaling",
    "type": "parametertype distribution kind",
    "direction": "mode goal minimize maximize",
    "metric": "name objectivemetricname",
    "parameters": "params paramspace searchspace space hyperparameters",
    "parallelism": "njobs concurrency maxconcurrent maxconcurrenttrials paralleltrialcount",
    "trials": "ntrials numtrials numsamples maxtrials maxtrialcount maxevals runcap count",
    "duration": "timeout timebudget timebudgets",
    "sampler": "algorithm method searchalg",
    "scheduler": "pruner earlystopping earlyterminate",
    "eta": "reductionfactor",
}


class SchemaError(Exception):
    def __init__(self, problems: list[FieldError]) -> None:
        super().__init__("; ".join(map(str, problems)))
        self.problems = problems


def parse_experiment(body: Json) -> Experiment:
    """Return the Experiment in a manifest, or raise SchemaError with all that is wrong."""
    body = {key: value for key, value in body.items() if key != "status"}  # dropped on create
    if isinstance(metadata := body.get("metadata"), dict):
        body["metadata"] = {k: v for k, v in metadata.items() if k not in _OTHER_METADATA}
        if isinstance(prefix := metadata.get("generateName"), str):
            body["metadata"].setdefault("name", f"{prefix}xxxxx")
    problems = [FieldError(key, "is required") for key in ("apiVersion", "kind") if key not in body]
    problems += _find_unknown_fields(body, load_crd_schema(), ())
    try:
        # In JSON mode, strictness still lets a list be a tuple and a string an enum's member.
        experiment = Experiment.model_validate_json(json.dumps(body), strict=True, by_name=False)
    except ValidationError as error:
        errors = error.errors()
        problems += [_explain_error(each) for each in errors if not _is_redundant(each, errors)]
    if problems:
        raise SchemaError(problems)
    return experiment


def find_manifest_errors(body: Json) -> list[FieldError]:
    """Return what the schema finds wrong with a manifest, or else what the operator would."""
    try:
        return find_spec_errors(parse_experiment(body))
    except SchemaError as error:
        return error.problems


@cache
def load_crd_schema() -> Json:
    schema: Json = experiment_crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return schema


def _find_unknown_fields(
    value: Any, schema: Json, place: tuple[str | int, ...]
) -> Iterator[FieldError]:
    """Find fields that the CRD lacks. Pydantic would ignore a field under its Python name."""
    if isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            yield from _find_unknown_fields(item, schema["items"], (*place, index))
    elif isinstance(value, dict) and (known := schema.get("properties")):
        for key, item in value.items():
            if key in known:
                yield from _find_unknown_fields(item, known[key], (*place, key))
            elif not schema.get("x-kubernetes-preserve-unknown-fields"):
                yield FieldError(
                    field_path((*place, key)), f"unknown field. {_suggest_field(key, known)}"
                )


def _suggest_field(key: str, known: Json) -> str:
    """Suggest the field that was meant. Synonyms come first, so that `low` is not `log`."""
    word = re.sub("[-_]", "", key.lower())
    meant = [
        field
        for field, synonyms in _SYNONYMS.items()
        if word in synonyms.split() and field.split()[0] in known
    ] or get_close_matches(key, known, n=1)
    return f"Did you mean {meant[0]}?" if meant else f"Known here: {', '.join(known)}"


def _is_redundant(error: ErrorDetails, errors: list[ErrorDetails]) -> bool:
    """Whether another error already reports the same mistake."""
    place = error["loc"]
    if error["type"] == "extra_forbidden":
        return place[0] != "metadata"
    return error["type"] == "too_short" and any(other["loc"][:-1] == place for other in errors)


def _explain_error(error: ErrorDetails) -> FieldError:
    kind, found = error["type"], error["input"]
    if kind in _EXPECTED:
        message = f"must be {_EXPECTED[kind]}, not {json.dumps(found, ensure_ascii=False)[:40]}"
        if kind == "string_type" and isinstance(found, int | float):
            message += ". Put it in quotes"
        elif isinstance(found, str) and re.fullmatch(r"[-+.\deE]+|true|false", found):
            message += ". Remove the quotes"
    else:
        message = {"missing": "is required", "extra_forbidden": "unknown field"}.get(kind) or (
            re.sub(r"^(Input|String|Tuple) should", "must", error["msg"])
            .removeprefix("Value error, ")
            .replace(" after validation", "")
        )
    return FieldError(field_path(error["loc"]) or "metadata.name", message)
