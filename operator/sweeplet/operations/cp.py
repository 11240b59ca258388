"""`cp`: copy trials' files to this machine."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rich.filesize import decimal

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import Checkpoint, Trial
from sweeplet.formatting import format_count
from sweeplet.operations.archive.store import ArchiveStore
from sweeplet.operations.arguments import expand_home
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import (
    find_experiment,
    find_trial,
    list_trials,
)
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.errors import Missing, SeveralErrors, SweepletError
from sweeplet.operations.rerun import build_rerun, format_copy_command
from sweeplet.operations.stores import (
    Store,
    format_store_flag,
    has_files,
    name_store,
    open_store,
    save_files,
)
from sweeplet.workload.storage import locate

_FOLDERS_SHOWN = 20


@dataclass(frozen=True)
class _Copy:
    name: str
    place: Checkpoint
    target: Path
    trial: Trial | None = None


def copy_files(
    caller: Caller,
    trial: str,
    experiment: str | None,
    folder: str,
    *,
    claim: str | None,
    url: str | None,
    image: str | None,
    user: int | None,
) -> Path:
    """Copy one trial's files, or with `all` every trial's, and return the folder.

    With a claim or a URL and no archive, `trial` is a folder of that store. Whatever can be copied
    is copied before an error is raised.
    """
    named, target = name_store(claim, url), expand_home(folder)
    if named and caller.archive is None:
        owner, copies = None, [_Copy(trial, locate(named, trial.rstrip("/")), target)]
    else:
        owner, copies = _find_copies(caller, trial, experiment, target)
    source = caller.source if named is None else caller.session if claim else None
    by_store, problems = defaultdict(list), list[str]()
    for copy in copies:
        by_store[locate(named or copy.place, "")].append(copy)
    for place, group in by_store.items():
        with open_store(
            source, place, experiment=owner, trial=group[-1].trial, image=image, user=user
        ) as store:
            problems += filter(None, (_copy(caller, store, copy) for copy in group))
    if problems:
        raise SeveralErrors(problems)
    return target


def _find_copies(
    caller: Caller, reference: str, experiment: str | None, folder: Path
) -> tuple[Experiment, list[_Copy]]:
    source = caller.source
    try:
        single = None if reference == "all" else find_trial(source, reference, experiment)
        owner = find_experiment(source, single.spec.experiment if single else experiment)
    except Missing as error:
        if found := _find_deleted_best(source, reference, experiment, folder):
            return found
        fix = "For the files of one that was deleted, use --claim or --url"
        raise Missing(f"{error}. {fix}") from None
    copies = [
        _Copy(name, each.status.checkpoint, folder if single else folder / name, each)
        for each in ([single] if single else list_trials(source, owner))
        if each.status.checkpoint and has_files(each) and (name := each.metadata.name)
    ]
    if not copies:
        why = "nothing has run yet" if owner.spec.checkpoints else "set spec.checkpoints"
        if single and single.status.files_deleted_at:
            again = f"sweeplet rerun {owner.metadata.name} {single.spec.number} --seeds 1"
            name = build_rerun(owner, single, 1)["metadata"]["name"]
            why = (
                "clean-up has deleted them. To train its point again, in an Experiment of its own, "
                f"and copy from that: {again}{caller.cluster_flags} && "
            ) + format_copy_command(caller, owner.spec, name, str(folder))
        raise SweepletError(f"{(single or owner).metadata.name} has no files: {why}")
    return owner, copies


def _find_deleted_best(
    source: Source, reference: str, name: str | None, folder: Path
) -> tuple[Experiment, list[_Copy]] | None:
    """Return the files that `status.best` names, if the missing Trial is that one."""
    try:
        owner = find_experiment(source, reference.rpartition("-")[0] or name)
    except Missing:
        return None
    best = owner.status.best
    if best is None or reference not in ("best", best.trial, best.trial.rpartition("-")[2]):
        return None
    if best.checkpoint is None:
        raise SweepletError(f"the best trial, {best.trial}, was deleted, and had no files")
    return owner, [_Copy(best.trial, best.checkpoint, folder)]


def _copy(caller: Caller, store: Store, copy: _Copy) -> str | None:
    """Copy one folder. Return the problem, if there is one."""
    place = copy.place
    try:
        saved = save_files(store.read_folder(place.path), copy.target)
    except Missing as error:
        if isinstance(store, ArchiveStore):
            return f"{error}, or add {format_store_flag(place)}"
        fix = ". Only what a trial writes to ${trial.checkpointDir} is kept"
        return f"{error}{fix if copy.trial else _suggest_folders(store, place.path)}"
    except SweepletError as error:
        return f"cannot copy {copy.name}: {error}"
    amount = f"{format_count(saved.files, 'file')}, {decimal(saved.size)}"
    caller.say(f"{copy.name}: {amount}, in {copy.target}")
    if saved.skipped:
        caller.warn(saved.describe_skipped())
    return None


def _suggest_folders(store: Store, path: str) -> str:
    """Name the folders beside a missing one, or else beside the nearest folder above it."""
    while path:
        path = path.rpartition("/")[0]
        if names := [f"{path}/{name}".lstrip("/") for name in store.list_folders(path)]:
            more = len(names) - _FOLDERS_SHOWN
            rest = f" and {more:,} more" if more > 0 else ""
            return f". The folders are: {', '.join(names[:_FOLDERS_SHOWN])}{rest}"
    return ""
