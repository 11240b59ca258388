"""Putting an archive's large code in the store that the restored search has."""

from collections.abc import Sequence
from functools import partial

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import Trial
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.code import stored
from sweeplet.operations.errors import Missing


def put_back_code(
    session: Session,
    archive: Archive,
    experiment: Experiment,
    trials: Sequence[Trial],
    progress: Progress,
    *,
    image: str | None,
    user: int | None,
) -> set[str]:
    """Upload the versions that the store lacks. Return the digests of those that neither has."""
    digests, place = stored.list_stored_digests(experiment, trials), experiment.spec.checkpoints
    if not (digests and place):
        return set(digests)
    missing = set()
    with stored.open_code_store(
        session, experiment, place, writable=True, image=image, user=user
    ) as store:
        for digest in digests:
            fetch = partial(stored.fetch, archive, experiment, digest, progress)
            try:
                stored.provide(store, digest, fetch, progress)
            except Missing:
                missing.add(digest)
    return missing
