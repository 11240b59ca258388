"""A Trial with no owner, which its Experiment is to adopt."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from sweeplet.api import migration
from sweeplet.api.identity import Identity, describe_objectives, is_folder_of, read_identity
from sweeplet.api.model import Metadata
from sweeplet.api.names import EXPERIMENT_LABEL
from sweeplet.api.spec import MAX_TRIALS, ExperimentSpec
from sweeplet.api.trial import WITH_RESULT, Trial
from sweeplet.search_space import build_space


@dataclass(frozen=True, kw_only=True, slots=True)
class Orphan:
    metadata: Metadata
    number: int
    has_status: bool
    identity: Identity | None
    busy: tuple[tuple[datetime, datetime], ...]
    """For each attempt, when it opened and when it was last heard of."""

    @classmethod
    def of(cls, trial: Trial, stored_status: object) -> Self:
        return cls(
            metadata=trial.metadata,
            number=trial.spec.number,
            has_status=not is_blank(stored_status),
            identity=find_trial_identity(trial),
            busy=tuple(
                (a.opened_at, a.finished_at or a.reported_at or a.opened_at)
                for a in trial.status.attempts
            ),
        )


def is_blank(status: object) -> bool:
    """Whether a stored status holds no more than the defaults of a new Trial."""
    return status in (None, {}, {"phase": "Pending"})


def find_trial_identity(trial: Trial) -> Identity | None:
    """Return the identity of the Experiment that made the Trial, if the Trial shows it."""
    name = trial.spec.experiment
    if identity := read_identity(trial.metadata, name):
        return identity
    folder = migration.infer_folder(trial)
    return Identity(folder=folder) if is_folder_of(folder, name) else None


def is_adoptable(trial: Trial, spec: ExperimentSpec) -> bool:
    """Whether an ownerless Trial has the label, and fits the space and the objectives."""
    name, status, space = trial.spec.experiment, trial.status, build_space(spec)
    if (trial.metadata.labels or {}).get(EXPERIMENT_LABEL) != name:
        return False
    if (trial.spec.repeat_of or trial.spec.number) > MAX_TRIALS:
        return False
    if not space.can_run(trial.spec.parameters):
        return False
    if identity := read_identity(trial.metadata, name):
        return identity.objectives == describe_objectives(spec)
    if status.phase not in WITH_RESULT or not status.metrics:
        return True
    return all(objective.metric in status.metrics for objective in spec.objectives)
