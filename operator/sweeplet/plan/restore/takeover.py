"""The plan while a restore may be under way. It takes the place of the usual one.

Each step is stored before the next is planned:

1. Move saved statuses into place, delete strays, and wait for what has yet to arrive.
2. Make the Experiment's status agree with the Trials.
3. Record on the Experiment the identity that it takes over.
4. Check the Trials' directories, which the original may have used since.
5. Adopt the Trials.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from pydantic import ValidationError

from sweeplet.api.experiment import Experiment, ExperimentReason, ExperimentStatus
from sweeplet.api.identity import Identity, find_identity, new_identity, read_identity
from sweeplet.api.model import Metadata
from sweeplet.api.names import (
    RESTORE_DONE_ANNOTATION,
    SAVED_STATUS_ANNOTATION,
    VELERO_STATUS_ANNOTATION,
)
from sweeplet.api.ownership import owner_reference
from sweeplet.api.restore import read_saved_status
from sweeplet.api.skew import read_leniently
from sweeplet.plan.actions import Action, ExperimentPlan, MarkExperiment, MarkTrial, RestoreStatus
from sweeplet.plan.cleanup.stranded_pods import delete_stranded_pods
from sweeplet.plan.observed.orphan import Orphan, find_trial_identity, is_blank
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.restore.arrival import (
    BETWEEN_CALLS,
    Wait,
    build_restore_done_command,
    find_wait,
    has_status,
    is_annotated,
    is_from_velero,
)
from sweeplet.plan.restore.directories import mark_checked, plan_check
from sweeplet.plan.restore.rebuild_status import rebuild_clock, rebuild_status
from sweeplet.plan.restore.strays import delete_strays, is_a_stray_running
from sweeplet.plan.status.conditions import build_conditions
from sweeplet.plan.status.phase import PhaseSummary
from sweeplet.workload.new_trial import build_trial_annotations, experiment_seed

_AT_ONCE = 100
_ADOPTING = "Adopting its Trials"


def plan_restore(snapshot: Snapshot) -> ExperimentPlan | None:
    """Return the plan for a restore, or None if there is nothing to take over."""
    metadata = snapshot.experiment.metadata
    identity = read_identity(metadata, metadata.name)
    has_taken_over = identity is not None and identity.uid == metadata.uid
    if not snapshot.orphans and (has_taken_over or not (identity or _is_unmarked_copy(snapshot))):
        return None
    plan = _plan_next_step(snapshot, has_taken_over=has_taken_over)
    stranded = (step.action for step in delete_stranded_pods(snapshot) if step.action)
    return replace(plan, actions=(*plan.actions, *delete_strays(snapshot), *stranded))


def _is_unmarked_copy(snapshot: Snapshot) -> bool:
    """Whether it is a copy with no identity annotation, which `kubectl replace` can drop."""
    experiment, recorded = snapshot.experiment, _find_first_trials_identity(snapshot)
    differs = recorded is not None and recorded.folder != new_identity(experiment).folder
    return differs or is_from_velero(experiment.metadata)


def _plan_next_step(snapshot: Snapshot, *, has_taken_over: bool) -> ExperimentPlan:
    now, experiment, orphans = snapshot.now, snapshot.experiment, snapshot.orphans
    metadata, status = experiment.metadata, experiment.status
    if saved := _read_saved_status(experiment):
        saved = saved.but(conditions=status.conditions or saved.conditions)
        return ExperimentPlan(status=_with_message(snapshot, saved, _ADOPTING))
    if moves := _move_saved_statuses(orphans):
        return ExperimentPlan(status=_with_message(snapshot, status, _ADOPTING), actions=moves)
    if not is_annotated(metadata, RESTORE_DONE_ANNOTATION):
        wait = find_wait(snapshot, has_taken_over=has_taken_over)
        if wait is None and not has_taken_over and is_a_stray_running(snapshot):
            wait = Wait("the pods that the restore made to stop")
        if wait:
            said = _with_message(snapshot, status, _describe_wait(wait, metadata))
            # A write now could make Velero's own, of the status, fail with a conflict.
            is_new = now < (metadata.creation_timestamp or now) + BETWEEN_CALLS
            return ExperimentPlan(
                status=status if is_new and not has_status(experiment) else said,
                requeue_at=min(wait.until or now + BETWEEN_CALLS, now + BETWEEN_CALLS),
            )
    rebuilt = rebuild_status(snapshot)
    if not has_taken_over:
        # The generations of the original say nothing here: the first is the spec that it had seen.
        seen = min(status.observed_generation, 1)
        rebuilt = rebuilt.but(clock=rebuild_clock(status.clock, orphans), observed_generation=seen)
    check = plan_check(snapshot) if has_taken_over else None
    rebuilt = _with_message(snapshot, rebuilt, check.message if check else _ADOPTING)
    if rebuilt.but(message=status.message) != status:
        return ExperimentPlan(status=rebuilt)
    unsaved, owner = {SAVED_STATUS_ANNOTATION: None}, owner_reference(experiment)
    if not has_taken_over:
        annotations = _inherit_identity(snapshot).to_annotations() | unsaved
        return ExperimentPlan(
            status=rebuilt, actions=(MarkExperiment(metadata, annotations, owner),)
        )
    if check:
        return ExperimentPlan(status=rebuilt, actions=check.actions, requeue_at=now + BETWEEN_CALLS)
    annotations = build_trial_annotations(experiment) | unsaved
    adoptions = (
        MarkTrial(each.metadata, {**annotations, **mark_checked(each, snapshot)}, owner)
        for each in orphans[:_AT_ONCE]
    )
    return ExperimentPlan(status=rebuilt, actions=tuple(adoptions))


def _read_saved_status(experiment: Experiment) -> ExperimentStatus | None:
    """Return the status that the backup saved in an annotation, until it has been stored.

    If it is unreadable, the status is rebuilt from the Trials instead.
    """
    # Conditions alone do not show that: a pass that fails writes some too.
    is_in_place = has_status(experiment) or experiment.status.reason == ExperimentReason.RESTORING
    if not is_in_place and (saved := read_saved_status(experiment.metadata)):
        with suppress(ValidationError):
            return read_leniently(ExperimentStatus, saved)
    return None


def _move_saved_statuses(orphans: Sequence[Orphan]) -> tuple[Action, ...]:
    saved = ((o.metadata, read_saved_status(o.metadata)) for o in orphans if not o.has_status)
    moves = (RestoreStatus(m, status) for m, status in saved if status and not is_blank(status))
    return tuple(islice(moves, _AT_ONCE))


def _inherit_identity(snapshot: Snapshot) -> Identity:
    """Return the original's identity: its folder and its seed.

    An Experiment with no status and no Trials gets a new one, since it was applied from saved YAML.
    """
    experiment, metadata = snapshot.experiment, snapshot.experiment.metadata
    fresh = new_identity(experiment)
    if not (has_status(experiment) or snapshot.index):
        return fresh
    recorded = [
        *(orphan.identity for orphan in sorted(snapshot.orphans, key=lambda orphan: orphan.number)),
        _find_first_trials_identity(snapshot),
        read_identity(metadata, metadata.name),
        fresh,
    ]
    found = list(filter(None, recorded))
    seed = next((each.seed for each in found if each.seed is not None), experiment.status.seed)
    moved = any(each.namespace not in ("", metadata.namespace) for each in found)
    return fresh.but(folder=found[0].folder, seed=seed, restored=True, moved=moved)


def _find_first_trials_identity(snapshot: Snapshot) -> Identity | None:
    first = snapshot.index.summaries[:1]
    return find_trial_identity(snapshot.trial(first[0].number)) if first else None


def _describe_wait(wait: Wait, metadata: Metadata) -> str:
    briefly = " briefly" if wait.until else ""
    return (
        f"A restore may be under way, so nothing starts. Waiting{briefly} for {wait.what}. "
        f"To go on with what has arrived: {build_restore_done_command(metadata)}"
    )


def _with_message(snapshot: Snapshot, status: ExperimentStatus, message: str) -> ExperimentStatus:
    """Return the status with this message. The phase stays, so a finished search stays finished."""
    summary = PhaseSummary(phase=status.phase, reason=ExperimentReason.RESTORING, message=message)
    conditions = build_conditions(status, summary, snapshot.experiment.metadata, snapshot.now)
    return status.but(message=message, conditions=conditions)


def keep_restorable(snapshot: Snapshot) -> Iterator[Action]:
    """Yield the annotations that a later restore will need, and delete a past one's strays."""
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
