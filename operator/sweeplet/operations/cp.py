"""Copying trials' files to this machine."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sweeplet.api.experiment import Experiment
from sweeplet.api.spec import Checkpoints
from sweeplet.api.trial import Checkpoint, Trial
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.cluster.lookup import find_experiment, find_trial, list_trials
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.errors import Missing, SweepletError, Warn
from sweeplet.operations.stores import Store, has_files, open_store, save_files
from sweeplet.workload.storage import locate


@dataclass(frozen=True)
class Copy:
    name: str
    place: Checkpoint
    target: Path
    trial: Trial | None = None


def find_copies(
    source: Source, reference: str, experiment: str | None, folder: Path
) -> tuple[Experiment, list[Copy]]:
    try:
        single = None if reference == "all" else find_trial(source, reference, experiment)
        owner = find_experiment(source, single.spec.experiment if single else experiment)
    except Missing as error:
        fix = "For the files of one that was deleted, use --claim or --url"
        raise Missing(f"{error}. {fix}") from None
    copies = [
        Copy(name, each.status.checkpoint, folder if single else folder / name, each)
        for each in ([single] if single else list_trials(source, owner))
        if each.status.checkpoint and has_files(each) and (name := each.metadata.name)
    ]
    if not copies:
        why = "nothing has run yet" if owner.spec.checkpoints else "set spec.checkpoints"
        if single and single.status.files_deleted_at:
            why = "clean-up has deleted them"
        raise SweepletError(f"{(single or owner).metadata.name} has no files: {why}")
    return owner, copies


def open_stores(
    source: Session | Archive | None,
    owner: Experiment | None,
    copies: Sequence[Copy],
    *,
    instead: Checkpoints | None = None,
    image: str | None,
    user: int | None,
) -> Generator[tuple[Store, Copy]]:
    """Each copy with its store, which is opened once. Close this to remove a claim's pod."""
    by_store = defaultdict(list)
    for copy in copies:
        by_store[locate(instead or copy.place, "")].append(copy)
    for place, group in by_store.items():
        with open_store(
            source, place, experiment=owner, trial=group[-1].trial, image=image, user=user
        ) as store:
            yield from ((store, copy) for copy in group)


def download(
    source: Session | Archive,
    name: str,
    reference: str,
    folder: Path,
    warn: Warn,
    *,
    image: str | None,
    user: int | None,
) -> None:
    """As `sweeplet cp`, it copies what it can before it fails."""
    owner, copies = find_copies(source, reference, name, folder)
    problems = []
    with closing(open_stores(source, owner, copies, image=image, user=user)) as opened:
        for store, copy in opened:
            try:
                saved = save_files(store.read_folder(copy.place.path), copy.target)
                if saved.skipped:
                    warn(saved.describe_skipped())
            except SweepletError as error:
                problems.append(f"cannot copy {copy.name}: {error}")
    if problems:
        raise SweepletError("; ".join(problems))
