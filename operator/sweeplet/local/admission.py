"""What the API server would refuse of an Experiment, and what only a cluster can do."""

from collections.abc import Iterator
from typing import Any

from sweeplet.api.model import FieldError, Json
from sweeplet.api.rules import find_broken_edit_rule
from sweeplet.api.spec import ExperimentSpec
from sweeplet.kube.api import Invalid
from sweeplet.local.gpus import GPU, count_wanted_gpus, list_gpus
from sweeplet.manifests.schema import SchemaError, load_crd_schema, parse_experiment

# Beside what a process has, these say where and as whom a pod runs. They are kept for a restore.
_POD_FIELDS = frozenset(
    """containers restartPolicy terminationGracePeriodSeconds affinity automountServiceAccountToken
    enableServiceLinks imagePullSecrets nodeName nodeSelector priorityClassName runtimeClassName
    schedulerName securityContext serviceAccountName tolerations topologySpreadConstraints
    """.split()  # noqa: SIM905
)
_CONTAINER_FIELDS = frozenset(
    """name command args env workingDir resources terminationMessagePath terminationMessagePolicy
    image imagePullPolicy securityContext
    """.split()  # noqa: SIM905
)
_NEEDS_A_CLUSTER = "this needs a cluster. Remove it, or drop --local"


def admit_experiment(body: Json, old: Json | None) -> Json:
    """Return the Experiment with its defaults filled in, or raise Invalid."""
    try:
        errors = list(find_local_errors(parse_experiment(body).spec))
    except SchemaError as error:
        errors = error.problems
    if not errors:
        body = _fill_defaults(body, load_crd_schema())
        errors = list(_check_edit(body, old, load_crd_schema(), "")) if old else []
    if errors:
        raise Invalid(f"{body['metadata'].get('name')} is invalid: {'; '.join(map(str, errors))}")
    return body


def find_local_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    """Yield each field that a search cannot have without a cluster."""
    pod, at = spec.template["spec"], "spec.template.spec"
    first, own = pod["containers"][0], f"{at}.containers[0]"
    paths = [f"{at}.{key}" for key in pod if pod[key] and key not in _POD_FIELDS]
    paths += [f"{at}.containers[{index}]" for index in range(1, len(pod["containers"]))]
    paths += [f"{own}.{key}" for key in first if first[key] and key not in _CONTAINER_FIELDS]
    paths += [
        f"{own}.env[{index}].valueFrom"
        for index, entry in enumerate(first.get("env") or ())
        if isinstance(entry, dict) and set(entry.get("valueFrom") or ()) - {"fieldRef"}
    ]
    paths += ["spec.podsPerTrial"] if spec.pods_per_trial else []
    paths += ["spec.notify"] if spec.notify else []
    paths += ["spec.timeouts.schedule"] if spec.timeouts.schedule else []
    yield from (FieldError(path, _NEEDS_A_CLUSTER) for path in paths)
    if not first.get("command"):
        yield FieldError(f"{own}.command", "is required, since a local search uses no image")
    if (wanted := count_wanted_gpus(first)) and wanted > (found := len(list_gpus())):
        yield FieldError(
            f"{own}.resources.limits.{GPU}",
            f"each trial asks for {wanted}, and this machine has {found}. Lower --gpus, or list "
            "the devices in CUDA_VISIBLE_DEVICES",
        )


def _fill_defaults(value: Any, schema: Json) -> Any:
    if isinstance(value, list) and "items" in schema:
        return [_fill_defaults(each, schema["items"]) for each in value]
    if not (isinstance(value, dict) and (known := schema.get("properties"))):
        return value
    defaults = {key: each["default"] for key, each in known.items() if "default" in each}
    given = {k: v for k, v in value.items() if v is not None or known.get(k, {}).get("nullable")}
    return {key: _fill_defaults(v, known.get(key, {})) for key, v in (defaults | given).items()}


def _check_edit(new: Any, old: Any, schema: Json, path: str) -> Iterator[FieldError]:
    if new == old:
        return
    if message := find_broken_edit_rule(schema.get("x-kubernetes-validations", ()), new, old):
        yield FieldError(path, message)
    for key, child in schema.get("properties", {}).items():
        if key in new and key in old:
            yield from _check_edit(new[key], old[key], child, f"{path}.{key}".lstrip("."))
