"""Opening the store that a claim or a URL names. A new kind of store is chosen here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic import ValidationError

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import describe_error
from sweeplet.api.spec import Checkpoints
from sweeplet.api.trial import Checkpoint, Trial
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError, UsageError
from sweeplet.operations.stores.claim import ClaimStore
from sweeplet.operations.stores.claim_pod import run_claim_pod
from sweeplet.operations.stores.object_store import ObjectStore
from sweeplet.operations.stores.store import Store
from sweeplet.workload.helper_pod import ClaimAccess

if TYPE_CHECKING:
    from sweeplet.operations.archive.reader import Archive


def has_files(trial: Trial) -> bool:
    return bool(trial.status.checkpoint) and any(a.started_at for a in trial.status.attempts)


def name_store(claim: str | None, url: str | None) -> Checkpoints | None:
    """Return the store that a user names by a claim or a URL, or None if they name none."""
    if claim is not None and url is not None:
        raise UsageError("give --claim or --url, not both")
    try:
        return None if claim is None and url is None else Checkpoints(claim_name=claim, url=url)
    except ValidationError as error:
        raise UsageError(describe_error(error)) from None


def format_store_flag(store: Checkpoints | Checkpoint) -> str:
    return f"--url {store.url}" if store.url else f"--claim {store.claim_name}"


@contextmanager
def open_store(
    source: "Session | Archive | None",
    place: Checkpoints | Checkpoint,
    *,
    experiment: Experiment | None = None,
    trial: Trial | None = None,
    writable: bool = False,
    image: str | None = None,
    user: int | None = None,
) -> Iterator[Store]:
    """The whole store that `place` is in. Only a claim needs the other arguments.

    Its pod takes its image, user and placement from the Experiment and the Trial, if they are
    given. They need not be in the cluster. An archive gives its own copy of the store.
    """
    if not isinstance(source, Session | None):
        yield source.store
        return
    if place.url:
        yield ObjectStore(place.url)
        return
    if source is None or place.claim_name is None:
        raise SweepletError(f"the files are on claim {place.claim_name}, which needs its cluster")
    if source.site:
        yield ObjectStore(str(source.site.folder.claims / place.claim_name))
        return
    access = ClaimAccess(place.claim_name, experiment, trial, writable, image, user)
    with run_claim_pod(source, access) as pod:
        yield ClaimStore(source, place.claim_name, pod)
