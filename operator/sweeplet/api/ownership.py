"""Owner references. An owner is matched by UID, since a deleted name can be used again."""

from collections.abc import Mapping
from typing import Any

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import EXPERIMENT_LABEL
from sweeplet.api.trial import Trial


def owner_reference(owner: Experiment | Trial) -> Json:
    return {
        "apiVersion": owner.api_version,
        "kind": owner.kind,
        "name": owner.metadata.name,
        "uid": owner.metadata.uid,
        "controller": True,
    }


def build_owned_metadata(experiment: Experiment, name: str) -> Json:
    """Return the metadata of an object that is labelled as the Experiment's, and goes with it."""
    return {
        "name": name,
        "namespace": experiment.metadata.namespace,
        "labels": {EXPERIMENT_LABEL: experiment.metadata.name},
        "ownerReferences": [owner_reference(experiment)],
    }


def owner_uid(body: Mapping[str, Any]) -> str | None:
    owners = body["metadata"].get("ownerReferences") or ()
    return next((owner["uid"] for owner in owners if owner.get("controller")), None)
