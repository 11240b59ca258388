"""Copying trials' logs and files into an archive, while the trials may be writing them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import IO, Literal, NamedTuple

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import ENDED, INACTIVE, Checkpoint, Trial
from sweeplet.formatting import format_ranges
from sweeplet.masking import mask_stream
from sweeplet.operations.archive import layout
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.archive.writer import ArchiveWriter
from sweeplet.operations.cluster.lookup import find_trial
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.stores import Entry, Store, has_files, open_store
from sweeplet.operations.stores.files import CHUNK_BYTES, read_chunks
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.terminal_text import one_line

_TRIES = 3


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What an archive is to hold. By default, the logs and the files that are best or in use."""

    logs: bool | None = None
    files: Literal["best", "all", "none"] | None = None
    image: str | None = None
    user: int | None = None


@dataclass
class Copied:
    files: int = 0
    logs: int = 0
    """Both count trials."""
    gaps: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each thing that was left out and why, the trials' numbers."""
    without_logs: set[int] = field(default_factory=set)
    """The trials that kept no log, and whose pods had gone."""

    def describe_gaps(self) -> list[str]:
        return [f"trial {format_ranges(numbers):.200}: {why}" for why, numbers in self.gaps.items()]


class _Folder(NamedTuple):
    trial: Trial
    place: Checkpoint
    what: Literal["files", "logs"]


def copy_folders(
    session: Session,
    experiment: Experiment,
    trials: Sequence[Trial],
    archive: ArchiveWriter,
    wanted: Wanted,
    progress: Progress,
) -> Copied:
    by_store: dict[Checkpoint, list[_Folder]] = defaultdict(list)
    in_use = _find_in_use(experiment, trials) if wanted.files is None else set()
    for trial in trials:
        is_wanted = wanted.files == "all" or trial.spec.number in in_use
        for folder in _choose_folders(experiment, trial, wanted, is_wanted=is_wanted):
            by_store[folder.place.but(path="")].append(folder)
    copied, done, total = Copied(), 0, sum(map(len, by_store.values()))
    for place, folders in by_store.items():
        progress("Copying files", done, total)
        with open_store(
            session,
            place,
            experiment=experiment,
            trial=folders[-1].trial,
            image=wanted.image,
            user=wanted.user,
        ) as store:
            for folder in folders:
                _copy_folder(session, store, folder, archive, copied)
                progress("Copying files", done := done + 1, total)
    return copied


def _find_in_use(experiment: Experiment, trials: Sequence[Trial]) -> set[int]:
    """Return the trials whose files are needed to go on: the unfinished, and PBT's parents."""
    spec = experiment.spec
    numbers = {trial.spec.number for trial in trials if trial.status.phase not in ENDED}
    if spec.breeds:
        index = TrialIndex(spec, (TrialSummary.of(trial, spec, b"") for trial in trials))
        numbers |= index.scheduler.find_needed_checkpoints(index.scheduler_history)
    return numbers


def _choose_folders(
    experiment: Experiment, trial: Trial, wanted: Wanted, *, is_wanted: bool
) -> Iterable[_Folder]:
    status, place = experiment.status, trial.status.checkpoint
    best = (each.trial for each in (status.best, *status.pareto_front) if each)
    is_wanted |= wanted.files != "none" and trial.metadata.name in best
    if place and is_wanted and has_files(trial):
        yield _Folder(trial, place, "files")
    has_run = any(attempt.started_at for attempt in trial.status.attempts)
    if wanted.logs is not False and trial.status.logs and has_run:
        yield _Folder(trial, trial.status.logs, "logs")


def _copy_folder(
    session: Session, store: Store, folder: _Folder, archive: ArchiveWriter, copied: Copied
) -> None:
    """Whole or not at all, so it is spooled: what is in a tar cannot be taken back."""
    trial, path, what = folder.trial, folder.place.path, folder.what
    with archive.open_spool() as spool:
        try:
            entries = _spool_folder(store, path, spool)
        except Missing:
            copied.gaps[f"no {what} were found"].add(trial.spec.number)
            return
        except SweepletError as error:
            if trial.status.phase in INACTIVE and not _has_moved_on(session, trial):
                raise SweepletError(
                    f"cannot read the {what} of {trial.metadata.name}: {error}"
                ) from None
            why = f"{what} were left out, since they could not be read while it ran ({error})"
            copied.gaps[why].add(trial.spec.number)
            return
        # Restored, it would resume from a checkpoint that its status has not reached.
        if what == "files" and _has_moved_on(session, trial):
            why = "files were left out, since it began another attempt. Suspend, and export again"
            copied.gaps[why].add(trial.spec.number)
            return
        if what == "logs":
            entries = _mask_segments(entries, spool)
        archive.add_entry(Entry(path, is_folder=True))
        left_out = []
        # Oldest first: an object store can be given back only the order of the times.
        for entry, offset in sorted(entries, key=lambda each: each[0].modified or 0):
            inner = f"{path}/{entry.path}"
            if entry.can_be_copied and layout.is_safe_path(f"{layout.FILES}/{inner}"):
                spool.seek(offset)
                archive.add_entry(replace(entry, path=inner, content=entry.content and spool))
            else:
                left_out.append(entry.path)
        if left_out:
            names = one_line(", ".join(sorted(left_out)), 200)
            why = "left out, as links that leave the folder, special files or unsafe names"
            copied.gaps[f"{why}: {names}"].add(trial.spec.number)
    copied.files += what == "files"
    copied.logs += what == "logs"


def _spool_folder(store: Store, path: str, spool: IO[bytes]) -> list[tuple[Entry, int]]:
    """Each entry, with where its content begins. A save in the meantime can make a read fail."""
    tries_left = _TRIES
    while True:
        entries = []
        spool.truncate(spool.seek(0))
        try:
            for entry in store.read_folder(path):
                entries.append((entry, spool.tell()))
                spool.writelines(read_chunks(entry))
        except SweepletError as error:
            tries_left -= 1
            if not tries_left or (isinstance(error, Missing) and not entries):
                raise
        else:
            return entries


def _mask_segments(entries: list[tuple[Entry, int]], spool: IO[bytes]) -> list[tuple[Entry, int]]:
    """Append a masked copy to the spool. It is read in order, as a secret may span two segments."""
    entries = sorted(entries, key=lambda each: each[0].path)

    def read() -> Iterator[bytes]:
        for entry, offset in (each for each in entries if each[0].content):
            for start in range(offset, offset + entry.size, CHUNK_BYTES):
                spool.seek(start)
                yield spool.read(min(CHUNK_BYTES, offset + entry.size - start))

    sizes = (entry.size if entry.content else 0 for entry, _ in entries)
    offsets = accumulate(sizes, initial=spool.seek(0, os.SEEK_END))
    for chunk in mask_stream(read()):
        spool.seek(0, os.SEEK_END)
        spool.write(chunk)
    return [(entry, offset) for (entry, _), offset in zip(entries, offsets, strict=False)]


def _has_moved_on(session: Session, trial: Trial) -> bool:
    try:
        now = find_trial(session, trial.metadata.name, None)
    except Missing:
        return False
    return now.status.counters.attempts > trial.status.counters.attempts
