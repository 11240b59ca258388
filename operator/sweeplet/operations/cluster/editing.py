"""Creating an Experiment, and changing its spec."""

import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

from sweeplet.api.experiment import Experiment, ExperimentPhase
from sweeplet.api.model import Json
from sweeplet.api.names import API_VERSION, STARTED_BY_ANNOTATION
from sweeplet.kube.api import EXPERIMENT
from sweeplet.kube.merge_patch import merge
from sweeplet.operations.cluster.lookup import find_experiment, parse_object
from sweeplet.operations.cluster.session import Session, check_name
from sweeplet.operations.cluster.started_by import create_experiment
from sweeplet.operations.errors import Changed, Missing, SweepletError

# With kubectl's own record, either tool can remove a field that the other one applied.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_TRIES = 20


class Applied(StrEnum):
    """What applying a manifest did, in kubectl's words."""

    CREATED = "created"
    CONFIGURED = "configured"
    UNCHANGED = "unchanged"


def apply(
    session: Session, manifest: Mapping[str, Any], *, code: Json | None = None
) -> tuple[Experiment, Applied]:
    """Create or update an Experiment as `kubectl apply` does. `code` is its `spec.code`."""
    body = prepare_manifest(manifest, session.namespace)
    if code and isinstance(body.get("spec"), Mapping):
        # It is not in the record of what was applied, so the same manifest alone leaves it be.
        given = body["spec"].get("code")
        own = {k: v for k, v in given.items() if k not in code} if isinstance(given, dict) else {}
        body["spec"] = {**body["spec"], "code": own | {k: v for k, v in code.items() if v}}
    try:
        live = session.get(EXPERIMENT, body["metadata"]["name"])
    except Missing:
        created = create_experiment(session, body)
        return parse_object(Experiment, created), Applied.CREATED
    if "deletionTimestamp" in live["metadata"]:
        raise SweepletError(f"{live['metadata']['name']} is being deleted. Wait until it is gone")
    patch = _build_merge_patch(body, read_last_applied(live))
    if code and "code" in patch.get("spec", ()):
        stored = live["spec"].get("code") or {}
        patch["spec"]["code"] |= {k: v for k, v in code.items() if v or k in stored}
    after = session.run(session.api.patch(EXPERIMENT, patch, strict=True))
    same = after["metadata"]["generation"] == live["metadata"]["generation"]
    return parse_object(Experiment, after), Applied.UNCHANGED if same else Applied.CONFIGURED


def preview(session: Session, manifest: Mapping[str, Any]) -> Experiment:
    """Return the Experiment as `apply` would leave it, and write nothing."""
    body = prepare_manifest(manifest, session.namespace)
    try:
        live = session.get(EXPERIMENT, body["metadata"]["name"])
    except Missing:
        created = session.run(session.api.create(EXPERIMENT, body, dry_run=True))
        return parse_object(Experiment, created)
    return parse_object(Experiment, merge(live, _build_merge_patch(body, read_last_applied(live))))


def edit(session: Session, name: str | None, change: Callable[[Experiment], Json]) -> Experiment:
    """Patch the spec with `change(experiment)`. On a conflict, read it again and retry."""
    for _ in range(_TRIES):
        experiment = find_experiment(session, name)
        name = experiment.metadata.name
        metadata = {
            "name": name,
            "namespace": session.namespace,
            "resourceVersion": experiment.metadata.resource_version,
        }
        patch = {"metadata": metadata, "spec": change(experiment)}
        try:
            return parse_object(Experiment, session.run(session.api.patch(EXPERIMENT, patch)))
        except Changed:
            continue
    raise SweepletError(f"{name} changed {_TRIES} times while it was being edited. Try again")


def explain_hold(experiment: Experiment) -> str | None:
    """Say what keeps a search from starting trials, whatever its budget and its queue."""
    if experiment.spec.suspend:
        return "the search is suspended. Use sweeplet resume"
    if experiment.status.phase is ExperimentPhase.HALTED:
        return "the search is halted. Retry or stop its failed trials"
    return None


def time_spent(experiment: Experiment) -> timedelta:
    return experiment.status.clock.spent(datetime.now(UTC))


def prepare_manifest(manifest: Mapping[str, Any], namespace: str) -> Json:
    if (manifest.get("apiVersion"), manifest.get("kind")) != (API_VERSION, EXPERIMENT.name):
        raise SweepletError(
            f"this is not an Experiment of {API_VERSION}. Check apiVersion and kind"
        )
    given = manifest.get("metadata")
    if not isinstance(given, Mapping) or "name" not in given:
        raise SweepletError("metadata.name is missing. Give the Experiment a name")
    if (wanted := given.get("namespace") or namespace) != namespace:
        raise SweepletError(f"the Experiment is for namespace {wanted}, not {namespace}. Drop one")
    annotations = given.get("annotations") or {}
    if not isinstance(annotations, Mapping):
        raise SweepletError("metadata.annotations must map names to text")
    recorded = (LAST_APPLIED, STARTED_BY_ANNOTATION)
    annotations = {key: value for key, value in annotations.items() if key not in recorded}
    servers_own = {"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"}
    metadata = {key: value for key, value in given.items() if key not in servers_own} | {
        "name": check_name(given["name"], "a name"),
        "namespace": namespace,
        "annotations": annotations,
    }
    body = {key: value for key, value in manifest.items() if key != "status"}
    body["metadata"] = metadata
    try:
        annotations[LAST_APPLIED] = json.dumps(body, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise SweepletError(f"the Experiment must be plain JSON data: {error}") from None
    return body


def read_last_applied(live: Json) -> Any:
    try:
        return json.loads(live["metadata"]["annotations"][LAST_APPLIED])
    except (KeyError, ValueError):
        return None


def _build_merge_patch(new: Any, old: object) -> Any:
    if not (isinstance(new, dict) and isinstance(old, dict)):
        return new
    return dict.fromkeys(old) | {key: _build_merge_patch(new[key], old.get(key)) for key in new}
