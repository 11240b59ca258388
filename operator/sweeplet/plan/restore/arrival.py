"""Whether all of a restore has arrived. Until then, a gap in the numbers is not a deletion."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeplet.api.experiment import Experiment
from sweeplet.api.identity import find_identity, read_identity
from sweeplet.api.model import Metadata
from sweeplet.api.names import (
    RESTORE_DONE_ANNOTATION,
    SAVED_STATUS_ANNOTATION,
    VELERO_RESTORE_LABEL,
)
from sweeplet.formatting import format_count, format_ranges
from sweeplet.plan.observed.orphan import Orphan
from sweeplet.plan.observed.snapshot import Snapshot

BETWEEN_CALLS = timedelta(seconds=5)
"""How soon a restore that is under way makes its next call."""
_IN_DOUBT = timedelta(minutes=1)


class Wait(NamedTuple):
    what: str
    until: datetime | None = None
    """None if something is known to be missing. Only the user can then give up on it."""


def has_status(experiment: Experiment) -> bool:
    """Whether the Experiment has a status that an operator wrote."""
    return experiment.status.seed is not None or experiment.status.last_trial_number > 0


def is_from_velero(metadata: Metadata) -> bool:
    return VELERO_RESTORE_LABEL in (metadata.labels or {})


def is_annotated(metadata: Metadata, annotation: str) -> bool:
    return annotation in (metadata.annotations or {})


def list_blank(snapshot: Snapshot) -> list[Orphan]:
    """Return the Trials with neither a status nor a saved one. Imported ones need none."""
    return [
        orphan
        for orphan in snapshot.orphans
        if orphan.number
        and not (orphan.has_status or is_annotated(orphan.metadata, SAVED_STATUS_ANNOTATION))
    ]


def find_wait(snapshot: Snapshot, *, has_taken_over: bool) -> Wait | None:
    """Return what a restore may still bring, or None if it is safe to go on."""
    now, experiment, orphans = snapshot.now, snapshot.experiment, snapshot.orphans
    blank = list_blank(snapshot)
    arrivals = [orphan.metadata for orphan in orphans] or [experiment.metadata]
    latest = max(each.creation_timestamp or now for each in arrivals)
    if now < latest + BETWEEN_CALLS:
        return Wait("more Trials", latest + BETWEEN_CALLS)
    if not has_taken_over and (missing := _find_missing(snapshot, blank)):
        return Wait(missing)
    if now < latest + _IN_DOUBT:
        if blank:
            return Wait(_describe_blank(blank), latest + _IN_DOUBT)
        if not (has_taken_over or has_status(experiment) or _looks_whole(snapshot)):
            return Wait("any Trials that are still to come", latest + _IN_DOUBT)
    return None


def _find_missing(snapshot: Snapshot, blank: Sequence[Orphan]) -> str | None:
    """Describe what the backup is known to hold and has not arrived."""
    experiment, index = snapshot.experiment, snapshot.index
    status, expected = experiment.status, find_identity(experiment).trials
    if not has_status(experiment) and expected is None:
        if is_from_velero(experiment.metadata):
            return "the Experiment's status"
        return _describe_blank(blank) if any(is_from_velero(o.metadata) for o in blank) else None
    # Trials that are newer than the Experiment's status make up for none that it counted.
    counted = index.between(1, status.last_trial_number)
    if expected is None:
        lacking = status.last_trial_number - status.trials.deleted - len(counted)
    else:
        lacking = expected - len(index.summaries) - len(index.imported)
    if lacking > 0:
        return f"{format_count(lacking, 'more Trial')} of the backup"
    # A newer one may have been backed up just after its creation, and have no status to come.
    overdue = [orphan for orphan in blank if orphan.number <= status.last_trial_number]
    return _describe_blank(overdue) if overdue else None


def _looks_whole(snapshot: Snapshot) -> bool:
    """Whether the Trials have no gaps and seem to be left by `delete --cascade=orphan`.

    Nothing then records how many there were.
    """
    metadata = snapshot.experiment.metadata
    return (
        0 < len(snapshot.index) == snapshot.index.last_number
        and read_identity(metadata, metadata.name) is None
        and not any(is_from_velero(orphan.metadata) for orphan in snapshot.orphans)
    )


def _describe_blank(blank: Sequence[Orphan]) -> str:
    numbers = sorted(orphan.number for orphan in blank)
    more = f" and {len(numbers) - 20} more" if len(numbers) > 20 else ""
    return f"the status of trial {format_ranges(numbers[:20])}{more}"


def build_restore_done_command(metadata: Metadata) -> str:
    """Return the command with which a user ends the wait for a restore."""
    annotation = f"{RESTORE_DONE_ANNOTATION}=true"
    return f"kubectl annotate swexp {metadata.name} -n {metadata.namespace} {annotation}"
