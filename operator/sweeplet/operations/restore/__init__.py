"""`restore`: make a search again from its archive, with a user's ordinary rights.

The Experiment goes first, and starts nothing until all its Trials are there. The files come next
and the Trials last, so a second run can write the files again for as long as a Trial is missing.
"""

from collections.abc import Sequence
from contextlib import closing
from copy import deepcopy

from sweeplet.api.experiment import Experiment
from sweeplet.api.identity import find_identity
from sweeplet.api.model import Json
from sweeplet.api.names import EXPERIMENT_LABEL, LOCAL_IMAGE, SAVED_STATUS_ANNOTATION
from sweeplet.api.ownership import owner_uid
from sweeplet.api.restore import FilesChecked, build_restored, is_restoring, is_same_search
from sweeplet.api.trial import Trial
from sweeplet.formatting import format_count
from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT, TRIAL
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment, list_trial_bodies, parse_object
from sweeplet.operations.cluster.polling import Poll
from sweeplet.operations.cluster.session import CREATED_AT_ONCE, Session
from sweeplet.operations.cluster.started_by import create_experiment
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.restore.code import put_back_code
from sweeplet.operations.restore.files import Placement, Stores, warn_of_absent_files
from sweeplet.operations.restore.move import Move, get_image
from sweeplet.operations.stores import name_store
from sweeplet.protocol.code_bundle import read_stored_digest

_PATIENCE = 30.0
_ELSEWHERE = "restore into another namespace with -n"


def restore(
    caller: Caller,
    path: str,
    *,
    image: str | None,
    claim: str | None,
    url: str | None,
    copy_image: str | None,
    user: int | None,
) -> str:
    """Restore the search, or finish an interrupted restore of it. Return its name."""
    store = name_store(claim, url)
    with caller.progress() as progress, closing(Archive(path, progress)) as archive:
        move = Move.plan(archive.experiment, caller.session.namespace, image, store)
        warnings = _restore(caller.session, archive, move, progress, copy_image or image, user)
    name, place = archive.experiment.metadata.name, caller.session.place
    if warnings is None:
        caller.say(f"{name} is already in {place}, so nothing was changed.")
    else:
        caller.say(
            f"Restored {name} in {place}, with {format_count(archive.trial_count, 'trial')}."
        )
        old = get_image(archive.experiment)
        if move.image not in (None, old, LOCAL_IMAGE):
            caller.say(f"Its trials now run {move.image}, in place of {old}.")
        elif image not in (None, old, move.image):
            warnings.append(
                f"the trials still run {old}. With no --claim or --url, --image only names the "
                "image that copies files, as --copy-image does"
            )
    for warning in warnings or ():
        caller.warn(warning)
    return name


def _restore(
    session: Session,
    archive: Archive,
    move: Move,
    progress: Progress,
    image: str | None,
    user: int | None,
) -> list[str] | None:
    """Return the warnings, or None if the search was whole already."""
    name = archive.experiment.metadata.name
    saved = move.apply_to_experiment(archive.get(EXPERIMENT, name))
    experiment = parse_object(Experiment, saved)
    bodies = list(list_trial_bodies(archive, experiment))
    trials = [parse_object(Trial, body) for body in bodies]
    live = _find_earlier_restore(session, experiment, len(trials))
    if live:
        move.require_same(
            live, experiment, is_whole=(is_whole := find_identity(live).trials is None)
        )
        if is_whole:
            return None
    move.require_home(session, experiment)
    bodies = [move.apply_to_trial(body) for body in bodies]

    config_maps = [_place(session, _copy_config_map(b, name)) for b in archive.list(CONFIG_MAP)]
    _await_collection(session, name, live, progress)
    arrived = _find_arrived_trials(session, name, live, [build_restored(b) for b in bodies])
    absent = [body for body in bodies if body["metadata"]["name"] not in arrived]
    ran = [trial for trial in trials if not trial.is_imported]
    missing, lost_code = [], set[str]()
    if live is None or absent:
        with Stores(session, archive, ran, move.store) as stores:
            # A missing right, a refused spec or a missing store shows before anything is written.
            for kind, first in ((EXPERIMENT, [saved]), (TRIAL, absent[:1])):
                manifests = [_place(session, build_restored(body)) for body in first]
                session.create_missing(kind, manifests, dry_run=True)
            progress("Opening the store", 0, 0)
            stores.open(experiment, image, user)
            lost_code = put_back_code(
                session, archive, experiment, ran, progress, image=image, user=user
            )
            if live is None:
                manifest = build_restored(saved, bodies, found_files=stores.hold_the_original())
                created = create_experiment(session, _place(session, manifest))
                live = parse_object(Experiment, created)
            try:
                placement = stores.put_back(live, progress)
            except SweepletError as error:
                fix = f"{name} starts nothing until you run the restore again"
                raise SweepletError(f"{str(error).rstrip('.')}. {fix}") from None
        checked = FilesChecked(uid=live.metadata.uid, at=session.now())
        missing = [_place(session, _build_trial(body, placement, checked)) for body in absent]
    warnings = warn_of_absent_files(archive, ran)
    if read_stored_digest(code := experiment.spec.code_name) in lost_code:
        # Without its ConfigMap, trials wait for the code rather than fail for lack of it.
        config_maps = [body for body in config_maps if body["metadata"]["name"] != code]
        warnings.append(
            "neither the archive nor the store has the code, so no trial starts until you send it "
            "again with sweeplet run --code DIR"
        )
    session.create_missing(CONFIG_MAP, config_maps)
    for start in range(0, len(missing), CREATED_AT_ONCE):
        progress("Creating trials", len(arrived) + start, len(trials))
        session.create_missing(TRIAL, missing[start : start + CREATED_AT_ONCE])
    if waits := _await_operator(session, name, progress):
        warnings.append(waits)
    return warnings


def _build_trial(saved: Json, placement: Placement, checked: FilesChecked) -> Json:
    """Return a Trial's manifest, which names the directories that the files were put in."""
    body = deepcopy(saved)
    for place in filter(
        None, [body.get("status", {}).get("checkpoint"), body["spec"].get("parent")]
    ):
        place["path"] = placement.paths.get(place["path"], place["path"])
    manifest = build_restored(body)
    if body["spec"]["number"] in placement.checked:
        manifest["metadata"]["annotations"] |= checked.to_annotations()
    return manifest


def _find_earlier_restore(session: Session, saved: Experiment, trials: int) -> Experiment | None:
    name = saved.metadata.name
    try:
        live = find_experiment(session, name)
    except Missing:
        return None
    if live.metadata.deletion_timestamp:
        raise SweepletError(f"{name} is being deleted. Wait until it is gone")
    if not is_same_search(live, saved):
        raise SweepletError(
            f"{session.place} has another search named {name}. Leave it be, and {_ELSEWHERE}"
        )
    if find_identity(live).trials not in (None, trials):
        raise SweepletError(
            f"{name} is being restored from another copy. Finish that first, or {_ELSEWHERE}"
        )
    return live


def _await_collection(
    session: Session, name: str, live: Experiment | None, progress: Progress
) -> None:
    """Wait until what a deleted Experiment owned is gone, since it would pass for restored."""
    ours = (None, live and live.metadata.uid)
    fewest, most, poll = None, 0, Poll()
    for _ in poll:
        labels = f"{EXPERIMENT_LABEL}={name}"
        found = (b for kind in (TRIAL, CONFIG_MAP) for b in session.list(kind, labels=labels))
        if not (left := sum(owner_uid(body) not in ours for body in found)):
            return
        if fewest is None or left < fewest:
            fewest, most = left, max(most, left)
            poll.renew(_PATIENCE)
        progress(f"Waiting for the deleted {name} to go", most - left, most)
    raise SweepletError(
        f"{left} objects of a deleted {name} are still in {session.place}. "
        f"Try again when they are gone, or {_ELSEWHERE}"
    )


def _find_arrived_trials(
    session: Session, name: str, live: Experiment | None, manifests: Sequence[Json]
) -> set[str]:
    found = {
        b["metadata"]["name"]: b for b in session.list(TRIAL, fields=f"spec.experiment={name}")
    }
    expected = {each["metadata"]["name"]: _read_saved_status(each) for each in manifests}
    # With no Experiment, only those of an interrupted restore are known to fit this archive.
    if live is None and any(_read_saved_status(b) != expected.get(n, "") for n, b in found.items()):
        raise SweepletError(
            f"{session.place} has Trials of {name} that have no Experiment. Apply its manifest to "
            f"go on with those, or {_ELSEWHERE}"
        )
    return set(found)


def _read_saved_status(body: Json) -> str | None:
    annotations: dict[str, str] = body["metadata"].get("annotations") or {}
    return annotations.get(SAVED_STATUS_ANNOTATION)


def _copy_config_map(body: Json, experiment: str) -> Json:
    content: Json = {key: body[key] for key in ("immutable", "data", "binaryData") if key in body}
    metadata = {"name": body["metadata"]["name"], "labels": {EXPERIMENT_LABEL: experiment}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **content}


def _place(session: Session, manifest: Json) -> Json:
    return manifest | {"metadata": manifest["metadata"] | {"namespace": session.namespace}}


def _await_operator(session: Session, name: str, progress: Progress) -> str | None:
    """Wait until the operator has given the Trials their results. Warn if it is slow."""
    progress("Waiting for the operator", 0, 0)
    for _ in Poll(_PATIENCE):
        if not is_restoring(live := find_experiment(session, name)):
            return None
    why = live.status.message or "Check that it is running"
    return f"the operator has yet to take {name} over. {why}"
