"""The ConfigMaps that hold an Experiment's code.

Another client may be deleting unused copies at any time. It lists them before it reads the spec,
and deletes only one that is unchanged since. So a copy is written once more after the spec names
it: either that makes the delete fail, or it finds the copy gone and creates it again.

Code that is too large for one goes to the store first, and its ConfigMap only lists its files.
"""

import base64
import io
import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import EXPERIMENT_LABEL, FOLDER_ANNOTATION, UPLOAD_ANNOTATION
from sweeplet.api.ownership import owner_reference, owner_uid
from sweeplet.api.restore import is_restoring
from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT
from sweeplet.operations.archive.layout import Progress, ignore_progress
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import Applied, apply, edit, prepare_manifest, preview
from sweeplet.operations.cluster.lookup import find_experiment, list_trial_bodies, parse_object
from sweeplet.operations.cluster.polling import Poll
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.code import stored
from sweeplet.operations.code.bundle import (
    MAX_PACKED_BYTES,
    Bundle,
    compute_digest,
    find_folder,
    pack,
)
from sweeplet.operations.code.selection import IGNORE_FILE
from sweeplet.operations.code.unsent import list_unsent_files
from sweeplet.operations.errors import Changed, Missing, Outage, SweepletError
from sweeplet.protocol.code_bundle import KEY, CannotUnpack, read_stored_digest, unpack
from sweeplet.workload.code import with_code
from sweeplet.workload.validation import find_spec_error
from sweeplet.workload.validation.template import find_template_errors

_CHECKSUMS_KEY = "checksums.json"
_PATIENCE = 30.0
_PATIENCE_TO_DELETE = 3.0


def pack_code(caller: Caller, folder: str | None, *, snapshot: bool = False) -> Bundle | None:
    """Pack the folder, if one is given. Unless it is a snapshot, warn of what is left out."""
    if folder is None:
        return None
    with caller.progress() as progress:
        bundle = pack(folder, snapshot=snapshot or bool(caller.local_folder), progress=progress)
    if caller.local_folder:
        root = find_folder(folder)
        return replace(bundle, folder=root, unsent=list_unsent_files(root, set(bundle.files)))
    for line in () if snapshot else bundle.describe_left_out():
        caller.warn(line)
    return bundle


def note_sent(caller: Caller, bundle: Bundle, experiment: Experiment) -> None:
    name, namespace = experiment.spec.code_name, experiment.metadata.namespace
    if caller.local_folder:
        caller.note(f"Took a new snapshot of {bundle.describe_contents()}")
        return
    if bundle.is_stored and (place := experiment.spec.checkpoints):
        caller.note(f"The code has {bundle.describe_contents()}")
        caller.note(f"It is in {stored.describe_store(place)}. Whoever reads that can read it.")
        return
    caller.note(f"Sent {bundle.describe_contents()}")
    caller.note(
        f"It is in the ConfigMap {name}. Whoever reads ConfigMaps in {namespace} can read it."
    )


def require_store(bundle: Bundle | None, *, has_store: bool) -> None:
    """Refuse code that is too large for a ConfigMap, unless there is a store for it."""
    if bundle is None or has_store or not bundle.is_stored:
        return
    less = f" Or list what trials do not need in {IGNORE_FILE}. {bundle.describe_largest()}"
    raise SweepletError(
        "the code is too large for a ConfigMap, which holds 1 MiB, so it needs a store. Name one "
        "with --claim NAME or --url URL, or in a manifest with spec.checkpoints."
        + (less if bundle.sizes else "")
    )


def apply_with_code(
    caller: Caller,
    manifest: Mapping[str, Any],
    bundle: Bundle | None,
    *,
    origin: Experiment | None = None,
) -> tuple[Experiment, Applied]:
    """Apply a manifest and send its code. With no bundle, an Experiment keeps its own.

    `origin` is the Experiment that the bundle was read from, if it was not packed.
    """
    session = caller.session
    name = prepare_manifest(manifest, session.namespace)["metadata"]["name"]
    if bundle is None:
        with _moving_stored_code(caller, name, manifest):
            return apply(session, manifest)
    code = bundle.describe_for_spec(name)
    target = preview(session, manifest) if bundle.is_stored else None
    with _storing(caller, target, bundle, origin) if target else nullcontext():
        return _ship(session, name, bundle, lambda: apply(session, manifest, code=code))


def replace_code(caller: Caller, experiment: Experiment, bundle: Bundle) -> Experiment:
    """Send new code, and wait until the operator has seen it, so that no retry runs the old."""
    session, name = caller.session, experiment.metadata.name
    code = bundle.config_map_name(name)
    require_store(bundle, has_store=experiment.spec.checkpoints is not None)
    if error := next(find_template_errors(with_code(experiment, code)), None):
        raise SweepletError(f"{name} cannot run shipped code. {error}")
    patch = {"code": bundle.describe_for_spec(name)}

    def write_spec() -> tuple[Experiment, Applied]:
        return edit(session, name, lambda _: patch), Applied.CONFIGURED

    with _storing(caller, experiment, bundle, None) if bundle.is_stored else nullcontext():
        _ship(session, name, bundle, write_spec)
    if seen := _await_operator(session, name, _PATIENCE):
        return seen
    raise SweepletError(
        f"{name} has the new code, but the operator has yet to see it, so nothing was retried. "
        "Check that it is running, and try again"
    )


def read_bundle(source: Source, name: str) -> Bundle:
    """Return the code that the ConfigMap of that name holds, or stands for."""
    if digest := read_stored_digest(name):
        with suppress(Missing, KeyError, TypeError, ValueError):
            checksums = json.loads(source.get(CONFIG_MAP, name)["data"][_CHECKSUMS_KEY])
            return Bundle(b"", digest, checksums=dict(checksums))
        return Bundle(b"", digest)
    try:
        archive = base64.b64decode(source.get(CONFIG_MAP, name)["binaryData"][KEY])
    except Missing:
        raise Missing(f"the code {name} is no longer in {source.place}") from None
    except (KeyError, TypeError, ValueError):
        archive = b""
    if not archive:
        raise SweepletError(f"the ConfigMap {name} holds no {KEY}")
    return Bundle(archive, compute_digest(archive))


def download(
    source: Session | Archive,
    experiment: Experiment,
    name: str,
    target: str | os.PathLike[str],
    progress: Progress = ignore_progress,
) -> None:
    """Unpack the code of that name, as in `attempts[].code`. No file is overwritten."""
    bundle = read_bundle(source, name)
    try:
        with (
            stored.fetch(source, experiment, bundle.digest, progress)
            if bundle.is_stored
            else io.BytesIO(bundle.archive)
        ) as archive:
            unpack(archive, Path(target))
    except CannotUnpack as error:
        raise SweepletError(f"cannot unpack the code {name}: {error}") from None


@contextmanager
def _moving_stored_code(caller: Caller, name: str, manifest: Mapping[str, Any]) -> Iterator[None]:
    """Take the Experiment's code along, if the manifest gives it another store."""
    session, live = caller.session, None
    with suppress(Missing):
        live = session.get(EXPERIMENT, name)
    if live and read_stored_digest((live["spec"].get("code") or {}).get("configMap")):
        origin, target = parse_object(Experiment, live), preview(session, manifest)
        old, new = (e.spec.checkpoints for e in (origin, target))
        is_same = old and new and (old.claim_name, old.url) == (new.claim_name, new.url)
        if not is_same and (digest := read_stored_digest(target.spec.code_name)):
            with _storing(caller, target, Bundle(b"", digest), origin):
                yield
            return
    yield


@contextmanager
def _storing(
    caller: Caller, target: Experiment, bundle: Bundle, origin: Experiment | None
) -> Iterator[None]:
    """Have the code in the Experiment's store from before the block until after it."""
    require_store(bundle, has_store=target.spec.checkpoints is not None)
    target = with_code(target, bundle.config_map_name(target.metadata.name))
    if error := find_spec_error(target):
        raise SweepletError(f"the code was not sent, since the Experiment is invalid: {error}")
    with caller.progress() as progress:
        obtain = partial(stored.obtain, bundle, caller.session, origin or target, progress)
        with stored.providing(caller.session, target, bundle.digest, obtain, progress) as was_there:
            yield
    if was_there and bundle.tar and not caller.local_folder:
        caller.note("The code was not sent again, since the store has it.")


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
    annotations = {UPLOAD_ANNOTATION: str(uuid.uuid4())}
    if session.site and bundle.folder:
        annotations[FOLDER_ANNOTATION] = os.path.relpath(bundle.folder, session.site.folder.project)
    metadata = {
        "name": bundle.config_map_name(name),
        "namespace": session.namespace,
        "labels": {EXPERIMENT_LABEL: name},
        "annotations": annotations,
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
        **_build_content(bundle),
    }
    with suppress(Changed):
        return session.run(session.api.create(CONFIG_MAP, body))
    return None  # Another client has just created it.


def _build_content(bundle: Bundle) -> Json:
    if not bundle.is_stored:
        return {"binaryData": {KEY: base64.b64encode(bundle.archive).decode()}}
    checksums = json.dumps(bundle.checksums, separators=(",", ":"))
    return {"data": {_CHECKSUMS_KEY: checksums if len(checksums) < MAX_PACKED_BYTES / 2 else "{}"}}


def _delete_unused(session: Session, experiment: Experiment) -> None:
    name = experiment.metadata.name
    unused = {
        body["metadata"]["name"]: {"metadata": body["metadata"]}
        for body in session.list(CONFIG_MAP, labels=f"{EXPERIMENT_LABEL}={name}")
        if KEY in body.get("binaryData", ()) or read_stored_digest(body["metadata"]["name"])
        if owner_uid(body) == experiment.metadata.uid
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
