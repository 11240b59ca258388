"""Code that is too large for a ConfigMap, in an Experiment's claim or at its URL.

It lies beside the Experiments' folders and is named by its content. So it is there before the
Experiment is, and all searches with the same code share one copy.
"""

import gzip
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import IO

from sweeplet.api.experiment import Experiment
from sweeplet.api.names import EXPERIMENT_LABEL
from sweeplet.api.spec import Checkpoints
from sweeplet.api.trial import Trial
from sweeplet.kube.api import CONFIG_MAP
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.code.bundle import Bundle
from sweeplet.operations.code.tar_file import explain_full_disk, open_spool, report_chunks
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.stores import Entry, Store, open_store
from sweeplet.operations.stores.files import open_chunks
from sweeplet.protocol.code_bundle import (
    KEY,
    CannotUnpack,
    find_whole_upload,
    name_code_folder,
    name_upload,
    read_stored_digest,
    verify,
)
from sweeplet.workload.config_maps import TEMPLATE_KEY
from sweeplet.workload.validation.sample_job import build_sample_trial


def list_stored_digests(experiment: Experiment, trials: Iterable[Trial]) -> list[str]:
    """Return the stored versions that the spec or an attempt names, the current one first."""
    names = [experiment.spec.code_name, *(a.code for t in trials for a in t.status.attempts)]
    return list(filter(None, map(read_stored_digest, dict.fromkeys(names))))


def describe_store(place: Checkpoints) -> str:
    return place.url or f"the claim {place.claim_name}"


def open_code_store(
    source: Session | Archive,
    experiment: Experiment,
    place: Checkpoints,
    *,
    writable: bool = False,
    image: str | None = None,
    user: int | None = None,
) -> AbstractContextManager[Store]:
    """Open the store with the identity of the Experiment's trials, though it may have none yet."""
    trial = build_sample_trial(experiment)
    return open_store(
        source, place, experiment=experiment, trial=trial, writable=writable, image=image, user=user
    )


def find_upload(store: Store, digest: str) -> tuple[str, int] | None:
    """Return the path and the size of a whole copy of the code, if the store has one."""
    top = name_code_folder(digest)
    found = store.measure(f"{top}/{each}" for each in store.list_folders(top))
    sizes = {f"{folder}/{KEY}": size for folder, size in found.items()}
    return (path, sizes[path]) if (path := find_whole_upload(sizes)) else None


@contextmanager
def providing(
    session: Session,
    experiment: Experiment,
    digest: str,
    get_archive: Callable[[], AbstractContextManager[IO[bytes]]],
    progress: Progress,
) -> Iterator[bool]:
    """Put the code in the Experiment's store unless it is there, and yield whether it was.

    The block is to make an object name it. Until then `sweeplet clean` may take it for unused, so
    it is looked for once more afterwards.
    """
    assert experiment.spec.checkpoints is not None
    progress("Opening the store", 0, 0)
    with open_code_store(session, experiment, experiment.spec.checkpoints, writable=True) as store:
        yield provide(store, digest, get_archive, progress)
        provide(store, digest, get_archive, progress)


def provide(
    store: Store,
    digest: str,
    get_archive: Callable[[], AbstractContextManager[IO[bytes]]],
    progress: Progress,
) -> bool:
    """Upload the code unless the store has it, and return whether it had."""
    if find_upload(store, digest):
        return True
    with get_archive() as archive:
        size = archive.seek(0, os.SEEK_END)
        folder = f"{name_code_folder(digest)}/{name_upload(size)}"
        content = open_chunks(report_chunks(archive, "Sending the code", progress))
        try:
            store.write_files(folder, [Entry(KEY, size, content, may_be_cut=True)])
        except BaseException:
            with suppress(SweepletError):  # A part is never read, but it may fill the store.
                if store.measure([folder]).get(folder, size) < size:
                    store.remove_folder(folder)
            raise
    if not find_upload(store, digest):
        raise SweepletError("the code did not arrive whole in the store. Try again")
    return False


@contextmanager
def obtain(
    bundle: Bundle, source: Session | Archive, origin: Experiment, progress: Progress
) -> Iterator[IO[bytes]]:
    """Yield the bundle's archive, from this machine or else from the stores of its origin."""
    with ExitStack() as stack:
        if bundle.tar:
            yield stack.enter_context(_compress(bundle.tar.file, progress))
            return
        try:
            archive = stack.enter_context(fetch(source, origin, bundle.digest, progress))
        except SweepletError as error:
            raise SweepletError(
                f"cannot copy the code of {origin.metadata.name}: {str(error).rstrip('.')}. "
                "Send it again with sweeplet run --code DIR"
            ) from None
        yield archive


@contextmanager
def _compress(tar: IO[bytes], progress: Progress) -> Iterator[IO[bytes]]:
    with open_spool() as spool:
        # A higher level takes several times as long, and data gains little by it.
        with explain_full_disk(), gzip.GzipFile("", "wb", 1, spool, mtime=0) as file:
            for chunk in report_chunks(tar, "Compressing the code", progress):
                file.write(chunk)
        with explain_full_disk():
            spool.flush()
        yield spool


@contextmanager
def fetch(
    source: Session | Archive,
    experiment: Experiment,
    digest: str,
    progress: Progress,
    *,
    image: str | None = None,
    user: int | None = None,
) -> Iterator[IO[bytes]]:
    """Yield a checked copy of the code, from any store that the Experiment has had.

    Raises Missing if none has it.
    """
    failures = []
    with open_spool() as spool:
        for place in _list_stores(source, experiment):
            progress("Looking for the code", 0, 0)
            try:
                with open_code_store(source, experiment, place, image=image, user=user) as store:
                    if _download(store, digest, spool, progress):
                        break
            except SweepletError as error:
                failures.append(error)
        else:
            where = source.place if isinstance(source, Archive) else "the store"
            raise next(iter(failures), Missing(f"{name_code_folder(digest)} is not in {where}"))
        yield spool


def _download(store: Store, digest: str, spool: IO[bytes], progress: Progress) -> bool:
    """Fill the spool with the code, and return whether the store had it."""
    if not (found := find_upload(store, digest)):
        return False
    spool.truncate(spool.seek(0))
    for chunk in store.read_file(found[0]):
        with explain_full_disk():
            spool.write(chunk)
            spool.flush()
        progress("Fetching the code", spool.tell(), found[1])
    spool.seek(0)
    try:
        verify(spool, digest)
    except CannotUnpack as error:
        raise SweepletError(f"cannot use {name_code_folder(digest)}: {error}") from None
    spool.seek(0)
    return True


def _list_stores(source: Session | Archive, experiment: Experiment) -> Iterator[Checkpoints]:
    """Yield today's store, and then those in the records of earlier templates."""
    seen = set()
    if today := experiment.spec.checkpoints:
        seen.add(describe_store(today))
        yield today
    for body in source.list(CONFIG_MAP, labels=f"{EXPERIMENT_LABEL}={experiment.metadata.name}"):
        try:
            place = Checkpoints.model_validate(
                json.loads(body["data"][TEMPLATE_KEY])["checkpoints"]
            )
        except (KeyError, TypeError, ValueError):
            continue
        if describe_store(place) not in seen:
            seen.add(describe_store(place))
            yield place
