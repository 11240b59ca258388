"""The package versions that an Experiment's requirements have resolved to.

They are an annotation, because a copy of an object keeps its annotations and loses its status.
"""

import json
import re

from pydantic import TypeAdapter, ValidationError

from sweeplet.api.experiment import Experiment
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.names import PACKAGES_ANNOTATION
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.version import MAX_VERSIONS
from sweeplet.protocol.packages import Packages, parse_packages

_MAX_BYTES = 64 * 1024
_RECORD = TypeAdapter(list[tuple[str, list[str]]])
"""Each set of packages, with the ids of the installs that gave it. The latest is last."""


def find_packages(experiment: Experiment) -> Packages | None:
    """Return what is on record for the spec's requirements, code, image and variables."""
    if not experiment.spec.requirements:
        return None
    key = _identify_install(experiment.spec)
    return next((parse_packages(text) for text, keys in _read(experiment) if key in keys), None)


def find_latest_packages(experiment: Experiment) -> Packages | None:
    return next((parse_packages(text) for text, _ in _read(experiment)[-1:]), None)


def record_packages(experiment: Experiment, packages: Packages) -> dict[str, str]:
    """Return the annotation with these packages for the spec. The oldest make room."""
    key = _identify_install(experiment.spec)
    record = {text: [k for k in keys if k != key] for text, keys in _read(experiment)}
    record[packages.to_text()] = [*record.pop(packages.to_text(), ()), key][-MAX_VERSIONS:]
    entries = list(record.items())[-MAX_VERSIONS:]
    while len(text := json.dumps(entries, separators=(",", ":"))) > _MAX_BYTES:
        del entries[0]
    return {PACKAGES_ANNOTATION: text}


def with_packages(experiment: Experiment, packages: Packages | None) -> Experiment:
    """Return a copy of an Experiment, which installs what the original did."""
    if packages is None:
        return experiment
    annotations = (experiment.metadata.annotations or {}) | record_packages(experiment, packages)
    return experiment.but(metadata=experiment.metadata.but(annotations=annotations))


def find_python(spec: ExperimentSpec) -> str:
    """Return the Python to install for: the one that the command starts, or else `python3`."""
    program = str((spec.template["spec"]["containers"][0].get("command") or [""])[0])
    return program if re.fullmatch(r"([\w./-]*/)?python[\d.]*", program) else "python3"


def _identify_install(spec: ExperimentSpec) -> str:
    container = spec.template["spec"]["containers"][0]
    fields = [container.get(key) for key in ("image", "env", "envFrom")]
    return fingerprint(fields, find_python(spec), spec.code_name, spec.requirements)


def _read(experiment: Experiment) -> list[tuple[str, list[str]]]:
    text = (experiment.metadata.annotations or {}).get(PACKAGES_ANNOTATION)
    try:
        return _RECORD.validate_json(text) if text else []
    except ValidationError:
        return []
