"""The ConfigMaps that hold an Experiment's code.

Another client may be deleting unused copies at any time. It lists them before it reads the spec,
and deletes only one that is unchanged since. So a copy is written once more after the spec names
it: either that makes the delete fail, or it finds the copy gone and creates it again.
"""

import base64
import os
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import EXPERIMENT_LABEL, UPLOAD_ANNOTATION
from sweeplet.api.ownership import owner_reference, owner_uid
from sweeplet.api.restore import is_restoring
from sweeplet.kube.api import CONFIG_MAP
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import Applied, apply, edit, prepare_manifest
from sweeplet.operations.cluster.lookup import find_experiment, list_trial_bodies
from sweeplet.operations.cluster.polling import Poll
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.code.bundle import Bundle, compute_digest, pack
from sweeplet.operations.errors import Changed, Missing, Outage, SweepletError
from sweeplet.protocol.code_bundle import KEY, CannotUnpack, unpack
from sweeplet.workload.code import with_code
from sweeplet.workload.validation.template import find_template_errors

_PATIENCE = 30.0
_PATIENCE_TO_DELETE = 3.0


def pack_code(caller: Caller, folder: str | None) -> Bundle | None:
    """Pack the folder, if one is given, and warn of the files that are left out."""
    bundle = None if folder is None else pack(folder)
    for line in bundle.describe_left_out() if bundle else ():
        caller.warn(line)
    return bundle


def note_sent(caller: Caller, bundle: Bundle, experiment: Experiment) -> None:
    name, namespace = experiment.spec.code_name, experiment.metadata.namespace
    caller.note(f"Sent {bundle.describe_contents()}")
    caller.note(
        f"It is in the ConfigMap {name}. Whoever reads ConfigMaps in {namespace} can read it."
    )


def apply_with_code(
    session: Session, manifest: Mapping[str, Any], bundle: Bundle | None
) -> tuple[Experiment, Applied]:
    """Apply a manifest and send its code. With no bundle, an Experiment keeps its own."""
    if bundle is None:
        return apply(session, manifest)
    name = prepare_manifest(manifest, session.namespace)["metadata"]["name"]
    code = bundle.describe_for_spec(name)
    return _ship(session, name, bundle, lambda: apply(session, manifest, code=code))


def replace_code(session: Session, experiment: Experiment, bundle: Bundle) -> Experiment:
    """Send new code, and wait until the operator has seen it, so that no retry runs the old."""
    name = experiment.metadata.name
    code = bundle.config_map_name(name)
    if error := next(find_template_errors(with_code(experiment, code)), None):
        raise SweepletError(f"{name} cannot run shipped code. {error}")
    patch = {"code": bundle.describe_for_spec(name)}
    _ship(session, name, bundle, lambda: (edit(session, name, lambda _: patch), Applied.CONFIGURED))
    if seen := _await_operator(session, name, _PATIENCE):
        return seen
    raise SweepletError(
        f"{name} has the new code, but the operator has yet to see it, so nothing was retried. "
        "Check that it is running, and try again"
    )


def read_bundle(source: Source, name: str) -> Bundle:
    """Return the code that the ConfigMap of that name holds."""
    try:
        archive = base64.b64decode(source.get(CONFIG_MAP, name)["binaryData"][KEY])
    except Missing:
        raise Missing(f"the code {name} is no longer in {source.place}") from None
    except (KeyError, TypeError, ValueError):
        raise SweepletError(f"the ConfigMap {name} holds no {KEY}") from None
    return Bundle(archive, compute_digest(archive))


def download(source: Source, name: str, target: str | os.PathLike[str]) -> None:
    """Unpack the ConfigMap of that name, as in `attempts[].code`. No file is overwritten."""
    try:
        unpack(read_bundle(source, name).archive, Path(target))
    except CannotUnpack as error:
        raise SweepletError(f"cannot unpack the code {name}: {error}") from None


def _ship(
    session: Session,
    name: str,
    bundle: Bundle,
    write_spec: Callable[[], tuple[Experiment, Applied]],
) -> tuple[Experiment, Applied]:
    owner = None
    with suppress(Missing):
        owner = find_experiment(session, name)
    created = _store(session, name, bundle, owner)
    try:
        experiment, verb = write_spec()
    except SweepletError as error:
        if created and owner is None and not isinstance(error, Outage | Changed):
            _delete(session, created)  # Nothing else would.
        raise
    _store(session, name, bundle, experiment)
    with suppress(SweepletError):  # What is left goes with the Experiment.
        _delete_unused(session, experiment)
    return experiment, verb


def _store(session: Session, name: str, bundle: Bundle, owner: Experiment | None) -> Json | None:
    """Create the ConfigMap and return it, or take over one that exists and return None."""
    metadata = {
        "name": bundle.config_map_name(name),
        "namespace": session.namespace,
        "labels": {EXPERIMENT_LABEL: name},
        "annotations": {UPLOAD_ANNOTATION: str(uuid.uuid4())},
        "ownerReferences": [owner_reference(owner)] if owner else [],
    }
    with suppress(Missing):
        session.run(session.api.patch(CONFIG_MAP, {"metadata": metadata}))
        return None
    body = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata,
        "immutable": True,
        "binaryData": {KEY: base64.b64encode(bundle.archive).decode()},
    }
    with suppress(Changed):
        return session.run(session.api.create(CONFIG_MAP, body))
    return None  # Another client has just created it.


def _delete_unused(session: Session, experiment: Experiment) -> None:
    name = experiment.metadata.name
    unused = {
        body["metadata"]["name"]: {"metadata": body["metadata"]}
        for body in session.list(CONFIG_MAP, labels=f"{EXPERIMENT_LABEL}={name}")
        if KEY in body.get("binaryData", ()) and owner_uid(body) == experiment.metadata.uid
    }
    unused.pop(experiment.spec.code_name, None)
    # Until the operator has seen the spec, it may open an attempt with earlier code.
    live = _await_operator(session, name, _PATIENCE_TO_DELETE) if unused else None
    if live is None or is_restoring(live):
        return
    unused.pop(live.spec.code_name, None)
    for trial in list_trial_bodies(session, live):
        for attempt in trial.get("status", {}).get("attempts", ()):
            unused.pop(attempt.get("code"), None)
        if not unused:
            return
    for body in unused.values():
        _delete(session, body)


def _delete(session: Session, body: Json) -> None:
    name, uid, version = (body["metadata"][key] for key in ("name", "uid", "resourceVersion"))
    with suppress(SweepletError):
        session.run(
            session.api.delete(CONFIG_MAP, session.namespace, name, uid=uid, version=version)
        )


def _await_operator(session: Session, name: str, seconds: float) -> Experiment | None:
    for _ in Poll(seconds):
        live = find_experiment(session, name)
        if live.status.observed_generation == live.metadata.generation:
            return live
    return None
