"""The annotations that let objects outlast their Experiment's UID."""

from collections.abc import Iterator

from sweeplet.api.experiment import Experiment
from sweeplet.api.identity import find_identity, read_identity
from sweeplet.api.names import (
    RESTORE_DONE_ANNOTATION,
    SAVED_STATUS_ANNOTATION,
    VELERO_STATUS_ANNOTATION,
)
from sweeplet.plan.actions import Action, MarkExperiment, MarkTrial
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.restore.arrival import is_annotated
from sweeplet.plan.restore.strays import delete_strays
from sweeplet.workload.new_trial import build_trial_annotations, experiment_seed


def keep_restorable(snapshot: Snapshot) -> Iterator[Action]:
    """The part of a plan that serves restores while none is under way."""
    experiment, metadata = snapshot.experiment, snapshot.experiment.metadata
    identity = find_identity(experiment)
    if not _is_marked(experiment):
        annotations = identity.but(seed=experiment_seed(experiment)).to_annotations()
        spent = dict.fromkeys([RESTORE_DONE_ANNOTATION, SAVED_STATUS_ANNOTATION])
        yield MarkExperiment(metadata, annotations | spent)
    for trial in snapshot.unmarked:
        yield MarkTrial(trial, build_trial_annotations(experiment))
    if identity.restored:
        yield from delete_strays(snapshot)


def _is_marked(experiment: Experiment) -> bool:
    metadata = experiment.metadata
    return (
        read_identity(metadata, metadata.name) is not None
        and is_annotated(metadata, VELERO_STATUS_ANNOTATION)
        and not is_annotated(metadata, RESTORE_DONE_ANNOTATION)
    )
