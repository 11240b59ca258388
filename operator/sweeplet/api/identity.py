"""The facts about an Experiment that must survive a restore, which changes its UID.

They are an annotation on the Experiment and on each Trial, because a copy of an object keeps its
annotations and loses its status.
"""

import json
import re
from typing import Annotated

from pydantic import Field, ValidationError

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Metadata, Model
from sweeplet.api.names import IDENTITY_ANNOTATION, VELERO_STATUS_ANNOTATION
from sweeplet.api.search import MAX_SEED
from sweeplet.api.spec import ExperimentSpec


class Identity(Model):
    folder: str
    """The folder of the Experiment's files, in its claim or under its URL."""
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] | None = None
    """The Experiment's seed. Absent if it was not known yet."""
    objectives: tuple[str, ...] = ()
    """What the values of the Trials mean."""
    sampler: str | None = None
    """On a Trial, the Experiment's sampler when this was written."""
    uid: str = ""
    """On an Experiment, its UID when this was written. Any other UID shows a copy."""
    restored: bool = False
    """On an Experiment, that it has taken over from an earlier one."""
    trials: int | None = None
    """On an Experiment that `sweeplet restore` has made, how many Trials are to come."""
    found_files: bool = False
    """On an Experiment that `sweeplet restore` has made, that its folder was there already."""
    namespace: str = ""
    """The Experiment's namespace when this was written."""
    moved: bool = False
    """The Experiment that this one took over from was in another namespace."""

    def to_annotations(self) -> dict[str, str]:
        text = json.dumps(self.to_json(), separators=(",", ":"))
        return {IDENTITY_ANNOTATION: text, VELERO_STATUS_ANNOTATION: "true"}


def read_identity(metadata: Metadata, experiment: str) -> Identity | None:
    """Return the identity in the annotation, if it is valid for an Experiment of this name.

    The name is checked so that an annotation cannot point at another Experiment's folder.
    """
    if (text := (metadata.annotations or {}).get(IDENTITY_ANNOTATION)) is None:
        return None
    try:
        identity = Identity.model_validate_json(text, extra="ignore")
    except ValidationError:
        return None
    return identity if is_folder_of(identity.folder, experiment) else None


def find_identity(experiment: Experiment) -> Identity:
    """Return the recorded identity, or else the one that follows from the Experiment's UID."""
    return read_identity(experiment.metadata, experiment.metadata.name) or new_identity(experiment)


def new_identity(experiment: Experiment) -> Identity:
    metadata = experiment.metadata
    return Identity(
        folder=f"{metadata.name}-{metadata.uid[:8]}",
        objectives=describe_objectives(experiment.spec),
        uid=metadata.uid,
        namespace=metadata.namespace,
    )


def is_folder_of(folder: str, experiment: str) -> bool:
    return re.fullmatch(f"{re.escape(experiment)}-[0-9a-f]{{8}}", folder) is not None


def describe_objectives(spec: ExperimentSpec) -> tuple[str, ...]:
    return tuple(f"{objective.direction} {objective.metric}" for objective in spec.objectives)
