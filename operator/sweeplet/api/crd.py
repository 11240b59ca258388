"""CustomResourceDefinitions from the models.

Kubernetes takes only "structural" schemas: no references, no unions, and a type on every node.
"""

from typing import Any

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json, Model
from sweeplet.api.names import GROUP, VERSION
from sweeplet.api.trial import Trial

_AGE = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}


def _column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


def experiment_crd() -> Json:
    columns = [
        _column("Phase", ".status.phase"),
        _column("Progress", ".status.display.progress"),
        _column("Running", ".status.trials.running", "integer"),
        _column("Failed", ".status.trials.failed", "integer"),
        _column("Best", ".status.display.best"),
        _column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        _AGE,
        _column("Message", ".status.message", wide=True),
    ]
    return _crd(
        Experiment,
        short_name="swexp",
        first_status={"observedGeneration": -1, "phase": "Pending"},
        version={"additionalPrinterColumns": columns},
    )


def trial_crd() -> Json:
    columns = [
        _column("Phase", ".status.phase"),
        _column("Value", ".status.display.value"),
        _column("Withdrawn", ".status.withdrawn"),
        _column("Attempts", ".status.counters.attempts", "integer"),
        _column("Reason", ".status.failure.reason"),
        _column("Parameters", ".status.display.parameters"),
        _AGE,
        _column("Version", ".status.version", wide=True),
        _column("Step", ".status.step", "integer", wide=True),
        _column("Message", ".status.message", wide=True),
    ]
    selectable = [
        "spec.experiment",
        "status.phase",
        "status.version",
        "status.withdrawn",
        "status.failure.reason",
        "status.failure.cause",
    ]
    return _crd(
        Trial,
        short_name="swtrial",
        first_status={"phase": "Pending"},
        version={
            "additionalPrinterColumns": columns,
            "selectableFields": [{"jsonPath": f".{field}"} for field in selectable],
        },
    )


def _crd(model: type[Model], *, short_name: str, first_status: Json, version: Json) -> Json:
    kind = model.__name__
    source = model.model_json_schema()
    definitions = source.pop("$defs")
    spec, status = source["properties"]["spec"], source["properties"]["status"]
    schema = _structural(source | {"properties": {}}, definitions, defaults=False)
    schema["required"] = ["spec"]
    schema["properties"] = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        "spec": _structural(spec, definitions, defaults=True),
        "status": _structural(status, definitions, defaults=False) | {"default": first_status},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "singular": kind.lower(),
                "plural": f"{kind.lower()}s",
                "shortNames": [short_name],
                "categories": ["sweeplet"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    **version,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def _structural(node: Json, definitions: Json, *, defaults: bool) -> Json:
    """Return a pydantic schema as a structural one, with its defaults only if `defaults`."""

    def convert(child: Json) -> Json:
        return _structural(child, definitions, defaults=defaults)

    node = _resolved(node, definitions)
    if "type" not in node:
        return node | {"x-kubernetes-preserve-unknown-fields": True, "nullable": True}
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    if "const" in node:
        node["enum"] = [node.pop("const")]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in node:
            node |= {bound: node[exclusive], exclusive: True}
    if "items" in node:
        node["items"] = convert(node["items"])
    values: Any = node.pop("additionalProperties", None)
    if "properties" in node:
        node["properties"] = {name: convert(child) for name, child in node["properties"].items()}
    elif isinstance(values, dict) and "type" in values:
        node["additionalProperties"] = convert(values)
    elif values is not None:
        node["x-kubernetes-preserve-unknown-fields"] = True
    default = node.pop("default", None)
    if defaults and default is not None:
        # The API server fills in an object's fields from their own defaults.
        node["default"] = {} if "properties" in node else default
    return node


def _resolved(node: Json, definitions: Json) -> Json:
    """Return the node with its reference inlined, and `X | None` reduced to X."""
    node = {key: value for key, value in node.items() if key != "title"}
    if "$ref" in node:
        name = node.pop("$ref").rpartition("/")[2]
        return _resolved(definitions[name], definitions) | node
    if "anyOf" in node:
        (option,) = (each for each in node.pop("anyOf") if each.get("type") != "null")
        return _resolved(option, definitions) | node
    return node
