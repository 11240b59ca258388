"""Deleting trials' files: record it in each Trial, delete in a Job, then record that it is done.

A Trial forgets its directory with the first record, so no later attempt can race with the Job.
"""

from collections.abc import Iterator, Set
from datetime import datetime, timedelta
from itertools import chain, islice

from pydantic import ValidationError

from sweeplet.api.experiment import Experiment
from sweeplet.api.names import CLEAN_ANNOTATION
from sweeplet.api.requests import MAX_FOLDERS, CleanRequest
from sweeplet.api.trial import ENDED, Phase, StatusWarning, Trial, TrialStatus, WarningReason
from sweeplet.plan.actions import CreateJob, DeleteJob, TrialPlan, WriteStatus
from sweeplet.plan.cleanup.helper_job import (
    SLOW_START,
    HelperJob,
)
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.trial.start_attempt import discard_checkpoint
from sweeplet.results.unneeded_files import find_unneeded, list_own_paths
from sweeplet.terminal_text import one_line
from sweeplet.workload.helper_jobs import HelperTask, build_clean_job
from sweeplet.workload.storage import experiment_folder, locate

_WRITES_AT_ONCE = 100
# One Job then serves many trials.
_GATHER = timedelta(seconds=30)
_RETRY_AFTER = timedelta(minutes=15)
# The way to change a running trial is to stop it, and then to retry it.
_TIME_TO_RETRY = timedelta(hours=1)


def plan_file_cleanup(
    snapshot: Snapshot, state: ExperimentState, *, busy: Set[int]
) -> Iterator[TrialPlan]:
    """Yield the next steps of deleting files.

    It leaves alone the `busy` trials, which the rest of this plan writes to or promotes.
    """
    if state.spec_error:
        return
    busy = busy | snapshot.unreadable
    if not state.versions.is_in_doubt:  # The trials that seem best may be about to be outdated.
        marks = _mark_files_for_deletion(snapshot, busy | snapshot.index.being_cleaned)
        yield from islice(marks, _WRITES_AT_ONCE)
    helper = HelperJob.find(snapshot, HelperTask.CLEAN)
    if helper is None:
        yield from _start_job(snapshot, state)
    elif helper.has_succeeded:
        done = list(islice(_list_waiting(snapshot, among=helper.job.deletes), _WRITES_AT_ONCE))
        for trial in (each for each in done if each.spec.number not in busy):
            yield TrialPlan(WriteStatus(trial, _record_deletion(trial.status)))
        if not (done or helper.job.deleting):
            yield TrialPlan(DeleteJob(helper.job))
    elif not helper.job.deleting:
        yield _wait_or_replace(helper, snapshot)


def find_cleanup_warnings(snapshot: Snapshot) -> Iterator[StatusWarning]:
    warn = WarningReason.CLEANUP_FAILED.warn
    experiment, helper = snapshot.experiment, HelperJob.find(snapshot, HelperTask.CLEAN)
    if CLEAN_ANNOTATION in (experiment.metadata.annotations or {}) and not _read_request(
        experiment
    ):
        yield warn(f"Cannot read the annotation {CLEAN_ANNOTATION}. Remove it: use sweeplet clean")
    if helper and helper.job.suspended:
        if snapshot.now >= helper.job.created_at + _RETRY_AFTER:
            yield warn(
                f"Files are not deleted yet. {one_line(helper.job.explain_suspension(), 512)}"
            )
    elif helper and (why := _explain_failure(helper, snapshot.now)):
        yield warn(
            f"Job {helper.job.name} cannot delete files: {one_line(why, 512)}. "
            "It runs again every 15 minutes, or at once if you delete it"
        )


def _mark_files_for_deletion(snapshot: Snapshot, busy: Set[int]) -> Iterator[TrialPlan]:
    """Record in each Trial whose files are no longer needed that they are to be deleted."""
    experiment, now = snapshot.experiment, snapshot.now
    request, checkpoints = _read_request(experiment), experiment.spec.checkpoints
    due: set[int] = set()
    later: list[datetime] = []
    if checkpoints and checkpoints.keep is not None:
        for each in find_unneeded(experiment, snapshot.index, keep=checkpoints.keep):
            stopped_at = each.ended_at if each.phase is Phase.CANCELLED else None
            if stopped_at and now < stopped_at + _TIME_TO_RETRY:
                later.append(stopped_at + _TIME_TO_RETRY)
            else:
                due.add(each.number)
    if request:
        for each in find_unneeded(experiment, snapshot.index, keep=request.keep):
            if each.checkpoint_path in request.paths:
                due.add(each.number)
    yield TrialPlan(requeue_at=min(later, default=None))
    for trial in map(snapshot.trial, sorted(due - busy)):
        place = trial.status.checkpoint
        if list_own_paths(experiment, trial.spec.number, place):
            status = discard_checkpoint(trial.status)
            yield TrialPlan(
                WriteStatus(trial, status.but(files_deleted_at=now, files_to_delete=place))
            )


def _record_deletion(status: TrialStatus) -> TrialStatus:
    """Record that the files are gone. The message says so unless the trial runs again."""
    if status.files_deleted_at and status.phase in ENDED:
        message = ". ".join(filter(None, [status.message, "Its files were cleaned up"]))
        status = status.but(message=message)
    return status.but(files_to_delete=None)


def _start_job(snapshot: Snapshot, state: ExperimentState) -> Iterator[TrialPlan]:
    """Create one Job for the marked files of one store, once enough have gathered."""
    experiment, now = snapshot.experiment, snapshot.now
    waiting = _list_waiting(snapshot)
    if (first := next(waiting, None)) is None:
        return
    start_at = (first.status.files_deleted_at or first.status.attempts[-1].opened_at) + _GATHER
    if now < start_at and not (state.search_is_over or _read_request(experiment)):
        yield TrialPlan(requeue_at=start_at)
        return
    store, paths = first.status.files_to_delete, list[str]()
    assert store is not None
    for trial in chain([first], waiting):
        place = trial.status.files_to_delete
        if place and locate(place, store.path) == store:
            paths += list_own_paths(experiment, trial.spec.number, place)
        if len(paths) >= MAX_FOLDERS:
            break
    folder = locate(store, experiment_folder(experiment))
    yield TrialPlan(CreateJob(None, *build_clean_job(experiment, first, folder, paths)))


def _wait_or_replace(helper: HelperJob, snapshot: Snapshot) -> TrialPlan:
    job = helper.job
    if helper.is_in_old_queue(snapshot.experiment.spec):
        return TrialPlan(DeleteJob(job))
    if job.suspended:  # A new one would go to the back of the queue.
        warn_at = job.created_at + _RETRY_AFTER
        return TrialPlan(requeue_at=warn_at if warn_at > snapshot.now else None)
    if _explain_failure(helper, snapshot.now):
        replace_at = job.created_at + _RETRY_AFTER
    elif job.failure:  # The cluster has taken its pod away.
        replace_at = job.created_at + _GATHER
    else:
        slow_at = job.created_at + SLOW_START
        return TrialPlan(requeue_at=slow_at if slow_at > snapshot.now else None)
    return (
        TrialPlan(requeue_at=replace_at) if snapshot.now < replace_at else TrialPlan(DeleteJob(job))
    )


def _list_waiting(snapshot: Snapshot, *, among: Set[str] | None = None) -> Iterator[Trial]:
    """Yield the trials whose files are marked for deletion, and may still exist."""
    for number in sorted(snapshot.index.being_cleaned - snapshot.unreadable):
        summary = snapshot.index.get(number)
        if not summary or (among is not None and summary.path_to_delete not in among):
            continue
        trial = snapshot.trial(number)
        paths = list_own_paths(snapshot.experiment, number, trial.status.files_to_delete)
        if paths and trial.status.attempts and summary.checkpoint_path not in paths:
            yield trial


def _read_request(experiment: Experiment) -> CleanRequest | None:
    text = (experiment.metadata.annotations or {}).get(CLEAN_ANNOTATION)
    try:
        return CleanRequest.model_validate_json(text) if text else None
    except ValidationError:
        return None


def _explain_failure(helper: HelperJob, now: datetime) -> str | None:
    return helper.failure or helper.explain_slow_start(now)
