"""Making sure that a restored Trial's directory holds what its status says, and is its alone.

The original may have run on after the backup, and may still run. So before the Trials are adopted,
a Job looks at each directory that came with one. A directory that has changed since is given up.
One that has not is kept, or copied if the original may still reach it.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from sweeplet.api.experiment import Experiment
from sweeplet.api.identity import find_identity
from sweeplet.api.names import RESTORE_DONE_ANNOTATION, SAVED_STATUS_ANNOTATION
from sweeplet.api.restore import FilesChecked, locate_own_copy, may_share_store
from sweeplet.api.search import Take
from sweeplet.api.trial import ENDED, Checkpoint, Phase, Trial
from sweeplet.plan.actions import Action, CreateJob, DeleteJob, MarkTrial, WriteStatus
from sweeplet.plan.cleanup.helper_job import (
    HelperJob,
)
from sweeplet.plan.observed.orphan import Orphan
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.restore.arrival import build_restore_done_command, is_annotated, is_from_velero
from sweeplet.plan.trial.start_attempt import discard_checkpoint
from sweeplet.protocol.restore_check import CHANGED, COPIED, MISSING, Question
from sweeplet.results.unneeded_files import list_own_paths
from sweeplet.search_space import build_scheduler
from sweeplet.terminal_text import one_line
from sweeplet.workload.helper_jobs import HelperTask, build_check_job, parse_check_answers
from sweeplet.workload.storage import experiment_folder, locate, locate_new_checkpoint

# The answers for this many must fit in a termination message.
_PER_JOB = 200
_AFTER_A_DISRUPTION = timedelta(seconds=30)
_CHECKING = "Checking that its Trials' files are as they were at the time of the backup"


class Check(NamedTuple):
    actions: tuple[Action, ...] = ()
    message: str = _CHECKING


def plan_check(snapshot: Snapshot) -> Check | None:
    """Return the check's next step, or None once it is complete and its Job is gone."""
    experiment = snapshot.experiment
    trials = list(islice(_list_unchecked(snapshot), _PER_JOB))
    helper = HelperJob.find(snapshot, HelperTask.CHECK)
    if helper is None:
        return Check((_create_check_job(experiment, trials),)) if trials else None
    job, pod = helper.job, helper.pod
    if job.deleting:
        return Check() if trials else None
    if not trials or helper.is_in_old_queue(experiment.spec):
        return Check((DeleteJob(job),))
    if failure := helper.failure:
        return _give_up(snapshot, trials, failure)
    if helper.has_succeeded and pod and pod.exit:
        answers = parse_check_answers(pod.exit.message)
        if not answers:
            return _give_up(snapshot, trials, "its Job gave no answer")
        answered = (trial for trial in trials if trial.spec.number in answers)
        actions = tuple(_apply_answer(snapshot, t, answers[t.spec.number]) for t in answered)
        return Check(actions or (DeleteJob(job),))
    if job.succeeded or job.failure:  # The cluster has taken its pod away.
        is_due = snapshot.now >= job.created_at + _AFTER_A_DISRUPTION
        return Check((DeleteJob(job),) if is_due else ())
    if why := helper.explain_slow_start(snapshot.now):
        return _wait_for_start(snapshot, trials, f"Job {job.name} has not started: {why}")
    return Check()


def mark_checked(orphan: Orphan, snapshot: Snapshot) -> dict[str, str]:
    """Return the annotation that records, at a Trial's adoption, when its files were checked."""
    summary = snapshot.index.get(orphan.number)
    if not (summary and summary.checkpoint_path and _is_restored(orphan)):
        return {}
    return FilesChecked(uid=orphan.metadata.uid, at=snapshot.now).to_annotations()


def _is_restored(orphan: Orphan) -> bool:
    """Whether the Trial was restored from a backup.

    One that only lost its owner needs no check, since no other Trial has used its files.
    """
    metadata = orphan.metadata
    created, opened = metadata.creation_timestamp, orphan.busy[-1][0] if orphan.busy else None
    is_newer = created is not None and opened is not None and created >= opened
    checked = FilesChecked.read(metadata)
    is_adopted = checked is not None and checked.uid == metadata.uid
    is_saved = is_annotated(metadata, SAVED_STATUS_ANNOTATION)
    return is_saved or (is_from_velero(metadata) and is_newer and not is_adopted)


def _list_unchecked(snapshot: Snapshot) -> Iterator[Trial]:
    experiment, spec = snapshot.experiment, snapshot.experiment.spec
    store, moved = spec.checkpoints, find_identity(experiment).moved
    # With no fidelity, a trial that has succeeded never runs again.
    is_success_final = not (spec.fidelity or store is None or may_share_store(store, moved=moved))
    for orphan in sorted(snapshot.orphans, key=lambda orphan: orphan.number):
        summary = snapshot.index.get(orphan.number)
        if not (summary and summary.checkpoint_path) or orphan.number in snapshot.unreadable:
            continue
        if is_success_final and summary.phase is Phase.SUCCEEDED:
            continue
        checked = FilesChecked.read(orphan.metadata)
        is_checked = checked and checked.uid in (orphan.metadata.uid, experiment.metadata.uid)
        is_own = summary.checkpoint_path.endswith(f"-{experiment.metadata.uid[:8]}")
        if _is_restored(orphan) and not (is_checked or is_own):
            trial = snapshot.trial(orphan.number)
            if trial.status.attempts and list_own_paths(
                experiment, orphan.number, _get_checkpoint(trial)
            ):
                yield trial


def _get_checkpoint(trial: Trial) -> Checkpoint:
    assert trial.status.checkpoint is not None
    return trial.status.checkpoint


def _create_check_job(experiment: Experiment, trials: Sequence[Trial]) -> Action:
    """Create the Job that checks the directories in the first trial's store."""
    name = experiment_folder(experiment)
    folder = locate(_get_checkpoint(trials[0]), name)
    asked = (trial for trial in trials if locate(_get_checkpoint(trial), name) == folder)
    questions = [_build_question(experiment, trial) for trial in asked]
    return CreateJob(None, *build_check_job(experiment, trials[0], folder, questions))


def _build_question(experiment: Experiment, trial: Trial) -> Question:
    place = _get_checkpoint(trial)
    is_shared = may_share_store(place, moved=find_identity(experiment).moved)
    return Question(
        name=place.path.partition("/")[2],
        attempts=trial.status.counters.attempts,
        newest=_find_newest_time(experiment, trial),
        copy=locate_own_copy(place, experiment).path.partition("/")[2] if is_shared else "",
    )


def _find_newest_time(experiment: Experiment, trial: Trial) -> int:
    """Return the time after which a file means that the original ran on, or 0 for no limit.

    There is no limit if the trial had no further to go than it was going. A later file is then like
    one that an evicted attempt leaves. With rungs or `take: Best` there is one, since the reports
    on the way count too.
    """
    spec, status = experiment.spec, trial.status
    if status.phase is Phase.SUCCEEDED and not spec.fidelity:
        return 0
    is_only_grant = not build_scheduler(spec).extends_trials
    is_last_leg = not spec.fidelity or is_only_grant or status.fidelity == spec.fidelity.max
    takes_best = any(objective.take is Take.BEST for objective in spec.objectives)
    needs_every_report = takes_best or (spec.scheduler and not spec.pauses)
    if status.open_attempt and is_last_leg and not needs_every_report:
        return 0
    last, checked = status.attempts[-1], FilesChecked.read(trial.metadata)
    times = (last.opened_at, last.reported_at, last.finished_at, checked.at if checked else None)
    # Each clock cuts off the fraction of its second.
    return int(max(filter(None, times)).timestamp()) + 1


def _apply_answer(snapshot: Snapshot, trial: Trial, answer: str) -> Action:
    experiment = snapshot.experiment
    if answer == COPIED:
        copy = locate_own_copy(_get_checkpoint(trial), experiment)
        return WriteStatus(trial, trial.status.but(checkpoint=copy))
    if answer == CHANGED:
        return _discard_files(experiment, trial, "changed after the backup")
    if answer == MISSING and trial.status.phase not in ENDED:
        return _discard_files(experiment, trial, "are missing")
    return _keep_files(snapshot, trial)


def _keep_files(snapshot: Snapshot, trial: Trial) -> Action:
    checked = FilesChecked(uid=snapshot.experiment.metadata.uid, at=snapshot.now)
    return MarkTrial(trial.metadata, checked.to_annotations())


def _discard_files(experiment: Experiment, trial: Trial, why: str) -> Action:
    """Stop using a trial's files, without deleting them. A rerun trains from the start for free."""
    said = f"Its files in {_get_checkpoint(trial).path} {why}, so they are not used"
    status = discard_checkpoint(trial.status)
    if (attempt := status.open_attempt) and not attempt.job_uid:  # Its Job is yet to be made.
        status = status.but(checkpoint=locate_new_checkpoint(experiment, trial.but(status=status)))
    return WriteStatus(trial, status.but(message=". ".join(filter(None, [status.message, said]))))


def _give_up(snapshot: Snapshot, trials: Sequence[Trial], why: str) -> Check:
    """Go on without the check. Only trials that have succeeded keep their files, to copy out."""
    why = f"could not be checked after the restore ({one_line(why, 200)})"
    return Check(
        tuple(
            _keep_files(snapshot, trial)
            if trial.status.phase is Phase.SUCCEEDED
            else _discard_files(snapshot.experiment, trial, why)
            for trial in trials
        )
    )


def _wait_for_start(snapshot: Snapshot, trials: Sequence[Trial], why: str) -> Check:
    """Wait for a Job that does not start, unless the search is over or the user says to go on."""
    metadata = snapshot.experiment.metadata
    is_over = all(each.phase in ENDED for each in snapshot.index.summaries)
    if is_over or is_annotated(metadata, RESTORE_DONE_ANNOTATION):
        return _give_up(snapshot, trials, why)
    return Check(
        message=f"{_CHECKING}. {one_line(why, 512)}. To train the unfinished trials from the start "
        f"instead: {build_restore_done_command(metadata)}"
    )
