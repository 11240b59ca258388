"""The Store for a claim or a URL."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sweeplet.api.experiment import Experiment
from sweeplet.api.spec import Checkpoints
from sweeplet.api.trial import Checkpoint, Trial
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.stores.claim import ClaimStore
from sweeplet.operations.stores.claim_pod import run_claim_pod
from sweeplet.operations.stores.object_store import ObjectStore
from sweeplet.operations.stores.store import Store
from sweeplet.workload.helper_pod import ClaimAccess

if TYPE_CHECKING:
    from sweeplet.operations.archive.reader import Archive


def has_files(trial: Trial) -> bool:
    return bool(trial.status.checkpoint) and any(a.started_at for a in trial.status.attempts)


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
    access = ClaimAccess(place.claim_name, experiment, trial, writable, image, user)
    with run_claim_pod(source, access) as pod:
        yield ClaimStore(source, place.claim_name, pod)
