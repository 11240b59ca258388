"""The one launch path: a first run, a recovery and a retry all open the next attempt."""

from datetime import datetime
from enum import Enum, auto

from sweeplet.api import migration
from sweeplet.api.attempt import Attempt, Rank, StopCause, WorkerUse
from sweeplet.api.experiment import Experiment
from sweeplet.api.fingerprint import fingerprint, hash_objectives
from sweeplet.api.names import job_name, worker_name
from sweeplet.api.outcomes import RETRIABLE
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import (
    MAX_ATTEMPTS_KEPT,
    MAX_REQUEST_LENGTH,
    Overrides,
    RepeatPurpose,
    Trial,
    TrialStatus,
)
from sweeplet.formatting import as_text, format_display_parameters
from sweeplet.logs import ReportedMetrics, resume
from sweeplet.plan.experiment.version_images import find_current, must_pull, note_image
from sweeplet.plan.observed.worker import Worker
from sweeplet.results.reported_metrics import load_reports, store_reports
from sweeplet.results.versions import Provenance, Versions
from sweeplet.search_space import build_scheduler, build_space
from sweeplet.workload.manifest import template_hash
from sweeplet.workload.observed.pod import Pod
from sweeplet.workload.storage import locate_logs, locate_new_checkpoint
from sweeplet.workload.unused_inputs import passes_fidelity


class Slot(Enum):
    """Room for a new pod. The other kind of slot is room in a worker's queue."""

    OWN_POD = auto()
    NEW_WORKER = auto()


def start_attempt(
    trial: Trial, experiment: Experiment, *, now: datetime, slot: Slot | Worker = Slot.OWN_POD
) -> TrialStatus:
    """Return a waiting trial's status with a new open attempt. It is stored before its Job."""
    spec, status = experiment.spec, trial.status
    waiting = status.waiting_attempt
    assert waiting is not None
    number = status.counters.attempts + 1
    overrides = status.overrides or Overrides()
    # Every attempt on record has its own copy.
    env_fits = len(as_text(overrides.env).encode()) <= MAX_REQUEST_LENGTH
    current = find_current(experiment)
    attempt = Attempt(
        number=number,
        trigger=waiting.trigger,
        request=waiting.request,
        job=job_name(trial.metadata.name, number),
        seed=trial.spec.seed if overrides.seed is None else overrides.seed,
        fidelity=status.fidelity,
        template_hash=template_hash(spec),
        version=current.id,
        expected_version=current.term,
        pulls=(isinstance(slot, Slot) and must_pull(trial, experiment)) or None,
        objectives_hash=hash_objectives(spec),
        code=spec.code_name,
        image=overrides.image,
        env=overrides.env if env_fits else None,
        ranks=(Rank(),) * spec.pods if spec.pods > 1 else None,
        opened_at=now,
        unplaced_since=_find_unplaced_since(status),
    )
    attempt = _place(attempt, trial, slot)
    if _must_start_afresh(status, spec) or _has_the_wrong_version(trial, experiment):
        status = forget_training(status)
        trial = trial.but(status=status)
    # Until something has run there are no files, and a misspelt claim can still be corrected.
    first = ReportedMetrics(step=trial.spec.inherited_fidelity or None)
    resumes = status.checkpoint is not None and (status.step != first.step or _has_run(status))
    reports = resume(load_reports(status)) if resumes else first
    parameters = build_space(spec).complete(trial.spec.parameters)
    shown = format_display_parameters(
        parameters, experiment=experiment.metadata.name, repeat_of=trial.spec.repeat_of
    )
    is_same_template = any(a.template_hash == attempt.template_hash for a in status.attempts[-1:])
    attempt = attempt.but(
        resumes=resumes or None, builds_on_earlier=_rests_on_earlier(trial, resumes=resumes) or None
    )
    status = status.but(
        message=describe_start(attempt),
        attempts=(*_drop_oldest_attempt(status.attempts), attempt),
        version=status.version if attempt.builds_on_earlier else attempt.version,
        next_attempt=None,
        files_deleted_at=None,
        warnings=status.warnings if is_same_template else (),
        counters=status.counters.but(attempts=number),
        checkpoint=status.checkpoint if resumes else locate_new_checkpoint(experiment, trial),
        display=status.display.but(parameters=shown),
    )
    if spec.keeps_logs and status.checkpoint:
        status = status.but(logs=locate_logs(status.checkpoint, trial.spec.number))
    return store_reports(note_image(status, experiment), reports, spec)


def forget_training(status: TrialStatus) -> TrialStatus:
    """Make the next attempt train from the start, with nothing that earlier ones reported."""
    return discard_checkpoint(status).but(rungs=(), reinstated_under=None)


def _has_the_wrong_version(trial: Trial, experiment: Experiment) -> bool:
    """Whether its training so far is outdated, or is not of the version that it is to check."""
    versions, own = Versions(experiment.status.versions), trial.status.version
    if trial.spec.repeat_for is RepeatPurpose.VERSION_CHECK:
        current = find_current(experiment).id
        return own not in (None, current) and not versions.is_same(own, current)
    return versions.outdates(Provenance.of(trial))


def _rests_on_earlier(trial: Trial, *, resumes: bool) -> bool:
    """Whether the next attempt builds on a parent, a rung or a checkpoint.

    A script that only ever failed before its first report is taken to have saved nothing.
    """
    status = trial.status
    if trial.spec.parent and trial.spec.repeat_for is not RepeatPurpose.VERSION_CHECK:
        return bool(status.version or status.attempts)
    has_trained = status.step is not None or any(
        each.outcome not in RETRIABLE for each in status.attempts
    )
    return bool(status.rungs) or (resumes and has_trained)


def _must_start_afresh(status: TrialStatus, spec: ExperimentSpec) -> bool:
    """Whether resuming from the last attempt's files and reports could give a wrong value.

    That is so if the objectives have changed. It is also so for a PBT member that is not told where
    to stop: its script trains for one interval from whatever it finds, and would train too far.
    """
    if not status.attempts:
        return False
    last, uses_helper = status.attempts[-1], status.reading and status.reading.uses_helper
    if migration.had_other_objectives(last.objectives_hash, hash_objectives(spec)):
        return True
    if build_scheduler(spec).extends_trials or not last.may_have_run:
        return False
    return not (uses_helper or passes_fidelity(spec))


def _place(attempt: Attempt, trial: Trial, slot: Slot | Worker) -> Attempt:
    """Return the attempt with the Job or the worker that it will run in."""
    if slot is Slot.OWN_POD:
        return attempt
    if slot is Slot.NEW_WORKER:
        name = worker_name(trial.spec.experiment, fingerprint(trial.metadata.uid, attempt.number))
        return attempt.but(job=name, worker=WorkerUse.NEW)
    job, pod = slot.job, slot.pod
    assert pod is not None
    return note_pod(attempt, pod).but(job=job.name, job_uid=job.uid, worker=WorkerUse.REUSED)


def _find_unplaced_since(status: TrialStatus) -> datetime | None:
    last = status.attempts[-1] if status.attempts else None
    if last is None or last.stop_cause is not StopCause.PARTLY_PLACED:
        return None
    return last.unplaced_since or last.opened_at


def note_pod(attempt: Attempt, pod: Pod) -> Attempt:
    return attempt.but(
        pod=pod.name,
        node=pod.node or attempt.node,
        resources=pod.resources,
        image_id=pod.image_id or attempt.image_id,
    )


def describe_start(attempt: Attempt) -> str:
    return f"Queued on {attempt.job}" if attempt.worker is WorkerUse.REUSED else "Starting"


def continue_in_job(trial: Trial, experiment: Experiment, *, now: datetime) -> TrialStatus:
    """Open the next attempt in the last one's Job, which keeps its slot and its place in a queue.

    A new Job would also escape a queue's time limit, or the deactivation of its Workload.
    """
    if _must_start_afresh(trial.status, experiment.spec) or _has_the_wrong_version(
        trial, experiment
    ):
        return trial.status  # That Job mounts the old directory, so the trial waits for a new one.
    last, status = trial.status.attempts[-1], start_attempt(trial, experiment, now=now)
    attempt = status.attempts[-1].but(
        job=last.job,
        job_uid=last.job_uid,
        template_hash=last.template_hash,
        version=last.version,
        expected_version=last.expected_version,
        pulls=last.pulls,
        avoids=last.avoids,
        code=last.code,
        bare=last.bare,
        worker=last.worker and WorkerUse.NEW,
        ranks=last.ranks and (Rank(),) * len(last.ranks),
    )
    before = trial.status
    return status.with_last_attempt(attempt).but(
        checkpoint=before.checkpoint, version=before.version
    )


def discard_checkpoint(status: TrialStatus) -> TrialStatus:
    """Make the next attempt use a new directory. The old one is not deleted."""
    if status.checkpoint is None:
        return status
    count = status.counters.discarded_checkpoints + 1
    return status.but(checkpoint=None, counters=status.counters.but(discarded_checkpoints=count))


def _has_run(status: TrialStatus) -> bool:
    """Whether an attempt may have run with this directory, as one may have whose log was lost."""
    if not (attempts := status.attempts):
        return False
    has_gap = bool(status.reading and status.reading.unsure)
    return has_gap or attempts[-1].may_have_run or migration.infer_resumes(attempts)


def _drop_oldest_attempt(attempts: tuple[Attempt, ...]) -> tuple[Attempt, ...]:
    """Drop the oldest try for room, or else the oldest attempt that is not the first failure."""
    if len(attempts) < MAX_ATTEMPTS_KEPT:
        return attempts
    tries = (i for i, each in enumerate(attempts) if each.stop_cause is StopCause.PARTLY_PLACED)
    index = next(tries, 1 if attempts[0].outcome in RETRIABLE else 0)
    return (*attempts[:index], *attempts[index + 1 :])
