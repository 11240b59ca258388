"""`clean`: choose the files that a search no longer needs, and ask the operator to delete them."""

from collections.abc import Sequence
from contextlib import suppress

from rich.filesize import decimal

from sweeplet.api.experiment import Experiment
from sweeplet.api.names import CLEAN_ANNOTATION
from sweeplet.api.requests import MAX_FOLDERS, CleanRequest
from sweeplet.api.trial import Checkpoint, Trial, WarningReason
from sweeplet.formatting import format_count, format_ranges
from sweeplet.kube.api import EXPERIMENT
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment, list_trials
from sweeplet.operations.cluster.polling import Poll
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError, TimedOut, suggest_command
from sweeplet.operations.stores import open_store
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.results.unneeded_files import find_unneeded, list_own_paths

RECORD_PATIENCE = 60.0
DELETE_PATIENCE = 600.0

Folders = dict[int, Checkpoint]
"""Checkpoint directories, by trial number."""


def clean(
    caller: Caller, name: str | None, *, keep: int, dry_run: bool, measure: bool
) -> list[int]:
    """Delete the unneeded files, but for the best `keep` trials', and return whose they were.

    With `measure` it also says how much that frees, which on a claim takes a pod.
    """
    session = caller.session
    experiment = find_experiment(session, name)
    if (versions := experiment.status.versions) and versions[-1].is_undecided:
        raise SweepletError(
            f"the best trials may be about to change, since {versions[-1].label} has yet to pass "
            f"its check. See: {suggest_command('status', experiment)}"
        )
    trials = list_trials(session, experiment)
    folders = _find_unneeded_folders(experiment, trials, keep)
    folders |= _find_waiting_folders(experiment, trials)
    with_files, sizes = {trial.spec.number for trial in trials if trial.status.checkpoint}, None
    if not folders:
        count = format_count(len(with_files), "trial")
        caller.say(f"Nothing to delete. {experiment.metadata.name} has the files of {count}")
        return []
    try:
        sizes = _measure_folders(session, experiment, trials, folders) if measure else None
    except SweepletError as error:  # The operator's Job may reach what this machine cannot.
        caller.warn(f"cannot measure the files: {error}")
    gone = set(folders) if dry_run else _delete_folders(session, experiment, folders, keep)
    listed = f" ({format_ranges(gone)})" if gone else ""
    freed = "" if sizes is None else f", freeing {decimal(sum(sizes[n] for n in gone))}"
    verb = "Would delete" if dry_run else "Deleted"
    caller.say(f"{verb} the files of {format_count(len(gone), 'trial')}{listed}{freed}")
    if kept := with_files - gone:
        verb = "Would keep" if dry_run else "Kept"
        caller.say(f"{verb} those of {format_count(len(kept), 'trial')} ({format_ranges(kept)})")
    return sorted(gone)


def _find_unneeded_folders(experiment: Experiment, trials: Sequence[Trial], keep: int) -> Folders:
    summaries = (TrialSummary.of(trial, experiment.spec, b"") for trial in trials)
    unneeded = find_unneeded(experiment, TrialIndex(experiment.spec, summaries), keep=keep)
    places = {trial.spec.number: trial.status.checkpoint for trial in trials}
    return _select_own(experiment, {each.number: places[each.number] for each in unneeded})


def _find_waiting_folders(experiment: Experiment, trials: Sequence[Trial]) -> Folders:
    """Return the folders that the operator has given up, and has yet to delete."""
    return _select_own(experiment, {t.spec.number: t.status.files_to_delete for t in trials})


def _measure_folders(
    session: Session, experiment: Experiment, trials: Sequence[Trial], folders: Folders
) -> dict[int, int]:
    """The bytes of each trial, with those in the directories that it discarded earlier."""
    by_number, sizes = {trial.spec.number: trial for trial in trials}, dict[int, int]()
    by_store: dict[tuple[str | None, str | None], Folders] = {}
    for number, place in folders.items():
        by_store.setdefault((place.claim_name, place.url), {})[number] = place
    for places in by_store.values():
        paths = {n: list_own_paths(experiment, n, place) for n, place in places.items()}
        last = max(places)
        with open_store(
            session, places[last], experiment=experiment, trial=by_number[last]
        ) as store:
            found = store.measure(path for each in paths.values() for path in each)
        sizes |= {n: sum(found.get(path, 0) for path in each) for n, each in paths.items()}
    return sizes


def _delete_folders(
    session: Session, experiment: Experiment, folders: Folders, keep: int
) -> set[int]:
    """Have them deleted, and return whose are gone. The rest have come to be needed meanwhile."""
    asked: CleanRequest | None = None
    left, poll = None, Poll(backs_off=True)
    try:
        for _ in poll:
            current = _read_again(session, experiment)
            trials = list_trials(session, current)
            unneeded = _match(folders, _find_unneeded_folders(current, trials, keep))
            waiting = _match(folders, _find_waiting_folders(current, trials))
            if not (unneeded or waiting):
                gone = (t.spec.number for t in trials if t.status.files_deleted_at)
                return folders.keys() & gone
            if left != (unneeded, waiting):
                left = unneeded, waiting
                poll.renew(DELETE_PATIENCE if waiting else RECORD_PATIENCE)
            paths = frozenset(folders[number].path for number in unneeded[:MAX_FOLDERS])
            if asked is None or not paths <= asked.paths:
                asked = CleanRequest(keep=keep, paths=paths)
                session.annotate(
                    EXPERIMENT, current.metadata, CLEAN_ANNOTATION, asked.model_dump_json()
                )
            if not unneeded:
                _raise_failure(current)
        raise TimedOut(_explain_wait(current, is_recorded=bool(waiting)))
    finally:
        if asked:
            with suppress(SweepletError):
                session.annotate(EXPERIMENT, experiment.metadata, CLEAN_ANNOTATION, None)


def _select_own(experiment: Experiment, places: dict[int, Checkpoint | None]) -> Folders:
    return {n: p for n, p in places.items() if p and list_own_paths(experiment, n, p)}


def _match(chosen: Folders, found: Folders) -> list[int]:
    return [number for number, place in found.items() if chosen.get(number) == place]


def _read_again(session: Session, experiment: Experiment) -> Experiment:
    current = find_experiment(session, experiment.metadata.name)
    if current.metadata.uid != experiment.metadata.uid:
        raise SweepletError(f"{experiment.metadata.name} was deleted and created again")
    return current


def _raise_failure(experiment: Experiment) -> None:
    for warning in experiment.status.warnings:
        if warning.reason == WarningReason.CLEANUP_FAILED:
            raise SweepletError(warning.message)


def _explain_wait(experiment: Experiment, *, is_recorded: bool) -> str:
    status = suggest_command("status", experiment)
    if is_recorded:
        return f"the files are not deleted yet, but the operator goes on. See: {status}"
    return (
        f"the operator has not answered in {RECORD_PATIENCE:g} s. "
        f"Check that it is running and up to date, and see: {status}"
    )
