"""Putting an archive's logs and files back, beside whatever the original has left in the store.

No checkpoint directory that exists is written to, since the original may have run on in it, and may
still. The archive's files then go to a new one. The operator checks those that the archive lacks.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from sweeplet.api.experiment import Experiment
from sweeplet.api.identity import find_identity, is_folder_of
from sweeplet.api.restore import locate_own_copy, may_share_store
from sweeplet.api.spec import Checkpoints
from sweeplet.api.trial import ENDED, Checkpoint, Trial
from sweeplet.formatting import format_ranges
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.restore.layouts import convert_for_claim, convert_for_url
from sweeplet.operations.stores import Entry, Store, has_files, open_store
from sweeplet.operations.stores.files import read_chunks
from sweeplet.workload.storage import CHECKPOINT_NAME, LOGS_FOLDER, locate


@dataclass
class Placement:
    checked: set[int] = field(default_factory=set)
    """The trials whose directories the operator need not look at."""
    paths: dict[str, str] = field(default_factory=dict)
    """The new path of each directory that has one."""


class Stores(ExitStack):
    """The stores for which the archive has something, or `instead`, open for writing."""

    def __init__(
        self,
        session: Session,
        archive: Archive,
        trials: Sequence[Trial],
        instead: Checkpoints | None,
    ) -> None:
        super().__init__()
        self._session, self._archive, self._trials = session, archive, trials
        self._instead = instead
        self._stores: dict[Checkpoint, Store] = {}
        self._held: dict[Checkpoint, dict[str, Trial]] = defaultdict(dict)
        for trial in trials:
            number, status = trial.spec.number, trial.status
            for place, pattern in (
                (status.checkpoint, f"(?={number}-){CHECKPOINT_NAME.pattern}"),
                (status.logs, f"{LOGS_FOLDER}/{number}"),
            ):
                if place and archive.store.holds(place.path):
                    _check_place(archive, trial, place, pattern)
                    self._held[locate(instead or place, "")][place.path] = trial

    def open(self, experiment: Experiment, image: str | None, user: int | None) -> None:
        for root, folders in self._held.items():
            opened = open_store(
                self._session,
                root,
                experiment=experiment,
                trial=next(reversed(folders.values())),
                writable=True,
                image=image,
                user=user,
            )
            self._stores[root] = self.enter_context(opened)

    def hold_the_original(self) -> bool:
        """Tell whether any store has files of the search. Ask before the restore writes any."""
        folder = find_identity(self._archive.experiment).folder
        return any(store.list_folders(folder) for store in self._stores.values())

    def put_back(self, restored: Experiment, progress: Progress) -> Placement:
        """Nothing is written but the trials' own folders. A second call writes the same ones."""
        placement, is_used = Placement(), find_identity(restored).found_files
        moved = restored.metadata.namespace != self._archive.namespace
        for root, store in self._stores.items():
            held, targets, kept = self._held[root], dict[str, str](), dict[str, int]()
            there = store.measure(held)
            for done, (path, trial) in enumerate(held.items()):
                progress("Comparing files", done, len(held))
                if path.split("/")[1] == LOGS_FOLDER:
                    targets[path] = path
                    kept |= _measure_files(store, path) if path in there else {}
                    continue
                placement.checked.add(trial.spec.number)
                if not is_used:
                    targets[path] = path
                elif (
                    may_share_store(root, moved=moved)
                    or path not in there
                    or _digest_folder(store, path) != _digest_folder(self._archive.store, path)
                ):
                    copy = locate_own_copy(locate(root, path), restored)
                    targets[path] = placement.paths[path] = copy.path
            store.write_files("", self._list_entries(root, targets, kept, progress))
        for trial in () if is_used else self._trials:
            place = trial.status.checkpoint
            if (
                place
                and locate(self._instead or place, "") in self._stores
                and trial.status.phase in ENDED
            ):
                placement.checked.add(trial.spec.number)
        return placement

    def _list_entries(
        self, root: Checkpoint, targets: dict[str, str], kept: dict[str, int], progress: Progress
    ) -> Iterator[Entry]:
        """Yield the files to write. A log only grows, so only a longer replaces one in `kept`."""
        logged = {"/".join(path.split("/")[:3]) for path in kept}
        for done, (source, target) in enumerate(targets.items()):
            progress("Putting back files", done, len(targets))
            if target not in logged:
                yield Entry(target, is_folder=True)
            for entry in self._read_folder(root, source):
                if entry.size > kept.get(path := f"{target}/{entry.path}", -1):
                    yield replace(entry, path=path)

    def _read_folder(self, root: Checkpoint, path: str) -> Iterator[Entry]:
        """Yield what the archive has there, laid out for this kind of store."""
        trial, entries = self._held[root][path], self._archive.store.read_folder(path)
        old = trial.status.checkpoint
        if old is None or old.path != path or bool(old.url) == bool(root.url):
            return entries
        convert = convert_for_url if root.url else convert_for_claim
        return convert(entries, has_parent=trial.spec.parent is not None)


def warn_of_absent_files(archive: Archive, trials: Sequence[Trial]) -> list[str]:
    numbers = {
        trial.spec.number
        for trial in trials
        if trial.status.phase not in ENDED and has_files(trial)
        if (place := trial.status.checkpoint) and not archive.store.holds(place.path)
    }
    risk = "has no files in the archive. If its folder is gone or has changed, it trains afresh"
    return [f"trial {format_ranges(numbers):.200} {risk}"] if numbers else []


def _check_place(archive: Archive, trial: Trial, place: Checkpoint, pattern: str) -> None:
    """The archive chooses these, and must not choose another search's files, or a home folder."""
    folder, _, own = place.path.partition("/")
    try:
        Checkpoints(claim_name=place.claim_name, url=place.url)
    except ValueError:
        own = ""
    if not (is_folder_of(folder, archive.experiment.metadata.name) and re.fullmatch(pattern, own)):
        raise SweepletError(
            f"{archive.place} is damaged: {place.address!r:.200} is not a folder of "
            f"{trial.metadata.name}. Write another with sweeplet export"
        )


def _measure_files(store: Store, folder: str) -> dict[str, int]:
    return {f"{folder}/{entry.path}": entry.size for entry in store.read_folder(folder)}


def _digest_folder(store: Store, folder: str) -> dict[str, object]:
    digests: dict[str, object] = {}
    for entry in (each for each in store.read_folder(folder) if each.can_be_copied):
        digest = hashlib.sha256()
        for chunk in read_chunks(entry):
            digest.update(chunk)
        digests[entry.path] = entry.is_folder, entry.link, digest.digest()
    return digests
