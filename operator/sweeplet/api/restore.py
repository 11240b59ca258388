"""The annotations by which a client restores a search, since users cannot write a status."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import AwareDatetime, ValidationError

from sweeplet.api.experiment import Experiment, ExperimentReason
from sweeplet.api.identity import find_identity
from sweeplet.api.model import Json, Metadata, Model
from sweeplet.api.names import (
    FILES_CHECKED_ANNOTATION,
    RESTORE_DONE_ANNOTATION,
    SAVED_STATUS_ANNOTATION,
)
from sweeplet.api.skew import read_leniently
from sweeplet.api.spec import Checkpoints
from sweeplet.api.trial import Checkpoint

Body = Mapping[str, Any]


def build_restored(
    body: Body, trials: Sequence[Body] | None = None, *, found_files: bool = False
) -> Json:
    """Return the manifest for a saved Experiment or Trial. Add `metadata.namespace` to it.

    With an Experiment, give all of its saved `trials`, since its status may have lagged them.

    Create the Experiment, its ConfigMaps (with no owner) and its Trials, and put back the files
    before the last of those. Any order works, with any pauses, and one that exists can be skipped.
    The status travels in an annotation, which the operator moves into place. The Experiment says
    how many Trials there are, and until all have arrived it is Restoring and nothing starts.
    """
    saved, status = body["metadata"], dict(body.get("status") or {})
    annotations = dict(saved.get("annotations") or {})
    annotations.pop(RESTORE_DONE_ANNOTATION, None)
    if body["kind"] == "Experiment":
        identity = find_identity(read_leniently(Experiment, body))
        annotations |= identity.but(
            trials=None if trials is None else len(trials),
            found_files=found_files,
            namespace=saved.get("namespace", ""),
        ).to_annotations()
        if status.get("observedGeneration") != saved.get("generation"):
            status["observedGeneration"] = -1
    annotations[SAVED_STATUS_ANNOTATION] = json.dumps(status, separators=(",", ":"))
    metadata = {"name": saved["name"], "annotations": annotations}
    if labels := saved.get("labels"):
        metadata["labels"] = labels
    return {key: body[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}


class FilesChecked(Model):
    """A Trial's annotation which says that a restore has written or checked its directory."""

    uid: str
    """The UID of the Trial, or of its Experiment. Another UID shows a later copy."""
    at: AwareDatetime

    def to_annotations(self) -> dict[str, str]:
        return {FILES_CHECKED_ANNOTATION: self.model_dump_json()}

    @classmethod
    def read(cls, metadata: Metadata) -> Self | None:
        text = (metadata.annotations or {}).get(FILES_CHECKED_ANNOTATION)
        try:
            return cls.model_validate_json(text, extra="ignore") if text else None
        except ValidationError:
            return None


def may_share_store(store: Checkpoint | Checkpoints, *, moved: bool) -> bool:
    """Whether the original search may still be using the store that a restore finds.

    A URL is always shared. A claim is shared only if the search has moved to another namespace,
    since two searches of one name cannot be in the same namespace.
    """
    return bool(store.url) or moved


def locate_own_copy(place: Checkpoint, experiment: Experiment) -> Checkpoint:
    """Return where a restored Experiment keeps its private copy of a checkpoint directory."""
    folder, _, name = place.path.partition("/")
    number_and_generation = "-".join(name.split("-")[:2])
    return place.but(path=f"{folder}/{number_and_generation}-{experiment.metadata.uid[:8]}")


def is_same_search(first: Experiment, second: Experiment) -> bool:
    """Whether one was restored from the other, or both from a third."""
    return find_identity(first).folder == find_identity(second).folder


def is_restoring(experiment: Experiment) -> bool:
    """Whether a restore is under way, so that Trials may be absent or lack their status."""
    is_saved = SAVED_STATUS_ANNOTATION in (experiment.metadata.annotations or {})
    return is_saved or experiment.status.reason == ExperimentReason.RESTORING


def read_saved_status(metadata: Metadata) -> Json | None:
    try:
        status = json.loads((metadata.annotations or {})[SAVED_STATUS_ANNOTATION])
    except (KeyError, ValueError, RecursionError):
        return None
    return status if isinstance(status, dict) else None
