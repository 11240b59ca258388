"""ConfigMaps that an Experiment owns. Each is named by its content, and so never changes."""

import json

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.ownership import build_owned_metadata

TEMPLATE_KEY = "template.json"


def build_config_map(experiment: Experiment, name: str, data: dict[str, str]) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": build_owned_metadata(experiment, name),
        "immutable": True,
        "data": data,
    }


def template_config_map_name(experiment: Experiment, template_hash: str) -> str:
    return f"{experiment.metadata.name}-template-{template_hash}"


def build_template_config_map(experiment: Experiment, template_hash: str) -> Json:
    """Return the ConfigMap that records a version of the template, for `sweeplet reproduce`."""
    spec = experiment.spec
    fields: Json = {"template": spec.template, "parameterFormat": spec.parameter_format}
    if spec.pods_per_trial:
        fields["podsPerTrial"] = spec.pods_per_trial
    if spec.metrics.file:
        fields["metrics"] = {"file": spec.metrics.file}
    if spec.code:
        fields["code"] = {"configMap": spec.code.config_map}
    if spec.requirements:
        fields["code"]["requirements"] = spec.requirements
    if spec.checkpoints:
        store = spec.checkpoints.to_json()
        fields["checkpoints"] = {key: store[key] for key in ("claimName", "url") if key in store}
    name = template_config_map_name(experiment, template_hash)
    return build_config_map(experiment, name, {TEMPLATE_KEY: json.dumps(fields, sort_keys=True)})
