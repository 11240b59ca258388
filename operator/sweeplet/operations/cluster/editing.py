"""Creating an Experiment, and changing its spec."""

import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from sweeplet.api.experiment import Experiment, ExperimentPhase, ExperimentReason
from sweeplet.api.model import Json
from sweeplet.api.names import API_VERSION
from sweeplet.api.spec import MAX_TRIALS
from sweeplet.api.units import format_duration, is_duration, parse_duration
from sweeplet.kube.api import EXPERIMENT
from sweeplet.operations.cluster.lookup import find_experiment, parse_object
from sweeplet.operations.cluster.session import Session, check_name
from sweeplet.operations.errors import Changed, Missing, SweepletError, Warn

# With kubectl's own record, either tool can remove a field that the other one applied.
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_TRIES = 20
_NOT_ABOUT_BUDGET: dict[str, str] = {
    ExperimentReason.TARGET_REACHED: "the target was reached",
    ExperimentReason.SPACE_EXHAUSTED: "the search space is exhausted. Widen it",
    ExperimentReason.PATIENCE_SPENT: "budget.patience is spent. Raise or remove it in the manifest",
    ExperimentReason.LAST_GENERATION_ENDED: "the last generation has ended. Raise fidelity.max",
    ExperimentReason.INVALID_SPEC: "the spec is invalid. See sweeplet status",
    ExperimentReason.WARM_START_UNREAD: "search.warmStart cannot be read. See sweeplet status",
}


def apply(
    session: Session, manifest: Mapping[str, Any], *, code: str | None = None
) -> tuple[Experiment, str]:
    """Also says what happened: `created`, `configured` or `unchanged`."""
    body = prepare_manifest(manifest, session.namespace)
    if code and isinstance(body.get("spec"), Mapping):
        # It is not in the record of what was applied, so the same manifest alone leaves it be.
        body["spec"] = {**body["spec"], "code": {"configMap": code}}
    try:
        live = session.get(EXPERIMENT, body["metadata"]["name"])
    except Missing:
        return parse_object(
            Experiment, session.run(session.api.create(EXPERIMENT, body))
        ), "created"
    if "deletionTimestamp" in live["metadata"]:
        raise SweepletError(f"{live['metadata']['name']} is being deleted. Wait until it is gone")
    patch = _build_merge_patch(body, _read_last_applied(live))
    after = session.run(session.api.patch(EXPERIMENT, patch, strict=True))
    same = after["metadata"]["generation"] == live["metadata"]["generation"]
    return parse_object(Experiment, after), "unchanged" if same else "configured"


def edit(session: Session, name: str, change: Callable[[Experiment], Json]) -> Experiment:
    """Patch the spec with `change(experiment)`. On a conflict, read it again and retry."""
    for _ in range(_TRIES):
        experiment = find_experiment(session, name)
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


def suspend(session: Session, name: str) -> Experiment:
    return edit(session, name, lambda _: {"suspend": True})


def resume(session: Session, name: str, warn: Warn) -> Experiment:
    experiment = edit(session, name, lambda _: {"suspend": False})
    if experiment.status.phase is ExperimentPhase.HALTED:
        warn("it stays halted until its failures are retried or stopped")
    return experiment


def extend(
    session: Session,
    name: str,
    warn: Warn,
    *,
    trials: int | None,
    fidelity: int | None,
    duration: str | None,
) -> Experiment:
    change = partial(build_budget_patch, trials=trials, fidelity=fidelity, duration=duration)
    experiment = edit(session, name, change)
    why = explain_hold(experiment) or _explain_end(experiment, more_fidelity=fidelity is not None)
    if why:
        warn(f"no new trial will start, since {why}")
    return experiment


def explain_hold(experiment: Experiment) -> str | None:
    """Say what keeps a search from starting trials, whatever its budget and its queue."""
    if experiment.spec.suspend:
        return "the search is suspended. Use sweeplet resume"
    if experiment.status.phase is ExperimentPhase.HALTED:
        return "the search is halted. Retry or stop its failed trials"
    return None


def _explain_end(experiment: Experiment, *, more_fidelity: bool) -> str | None:
    """Say which limit still ends a search, from its new spec and its status before the edit."""
    spec, status, budget = experiment.spec, experiment.status, experiment.spec.budget
    reasons = [condition.reason for condition in status.conditions]
    if why := next(filter(None, map(_NOT_ABOUT_BUDGET.get, reasons)), None):
        return why
    if budget.trials is not None and status.last_trial_number >= budget.trials:
        return "budget.trials is spent. Add --trials"
    if budget.duration and time_spent(experiment) >= parse_duration(budget.duration):
        return "budget.duration is spent. Add --duration"
    if budget.fidelity is not None and spec.fidelity and status.fidelity:
        left, scheduler = budget.fidelity - status.fidelity.spent, spec.search.scheduler
        needed = (scheduler and scheduler.interval) or (
            spec.fidelity.min if spec.pauses else spec.fidelity.max
        )
        if left < needed or (ExperimentReason.FIDELITY_SPENT in reasons and not more_fidelity):
            return f"budget.fidelity has only {max(0, left)} left. Add more with --fidelity"
    return None


def build_budget_patch(
    experiment: Experiment, *, trials: int | None, fidelity: int | None, duration: str | None
) -> Json:
    """Adds to each limit. A limit that is overspent is counted from what was spent."""
    name, budget, status = experiment.metadata.name, experiment.spec.budget, experiment.status
    for field, more in {"trials": trials, "fidelity": fidelity, "duration": duration}.items():
        if more is not None and getattr(budget, field) is None:
            others = " or ".join(f"--{each}" for each in budget.to_json() if each != "patience")
            fix = f"Use {others}" if others else "It runs until every point is tried"
            if not others and (budget.patience or experiment.spec.breeds):
                fix = f"Raise {'budget.patience' if budget.patience else 'fidelity.max'} instead"
            raise SweepletError(f"{name} has no budget.{field} to extend. {fix}")
    changed: Json = {}
    if trials is not None:
        changed["trials"] = max(budget.trials or 0, status.last_trial_number) + trials
        if changed["trials"] > MAX_TRIALS:
            raise SweepletError(f"an Experiment holds at most {MAX_TRIALS} trials. Start another")
    if fidelity is not None:
        spent = status.fidelity.spent if status.fidelity else 0
        changed["fidelity"] = max(budget.fidelity or 0, spent) + fidelity
    if duration is not None:
        if not is_duration(duration):
            raise SweepletError(f"{duration[:40]!r} is not a duration. Write as in 90s, 15m or 2h")
        so_far = max(parse_duration(budget.duration or ""), time_spent(experiment))
        changed["duration"] = format_duration(so_far + parse_duration(duration))
    return {"budget": changed}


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
    annotations = {key: value for key, value in annotations.items() if key != _LAST_APPLIED}
    servers_own = {"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"}
    metadata = {key: value for key, value in given.items() if key not in servers_own} | {
        "name": check_name(given["name"], "a name"),
        "namespace": namespace,
        "annotations": annotations,
    }
    body = {key: value for key, value in manifest.items() if key != "status"}
    body["metadata"] = metadata
    try:
        annotations[_LAST_APPLIED] = json.dumps(body, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise SweepletError(f"the Experiment must be plain JSON data: {error}") from None
    return body


def _read_last_applied(live: Json) -> object:
    try:
        return json.loads(live["metadata"]["annotations"][_LAST_APPLIED])
    except (KeyError, ValueError):
        return None


def _build_merge_patch(new: Any, old: object) -> Any:
    if not (isinstance(new, dict) and isinstance(old, dict)):
        return new
    return dict.fromkeys(old) | {key: _build_merge_patch(new[key], old.get(key)) for key in new}
