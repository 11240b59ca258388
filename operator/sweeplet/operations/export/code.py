"""Copying the code that is too large for a ConfigMap from the store into an archive."""

import os
from collections.abc import Sequence

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import Trial
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.archive.writer import ArchiveWriter
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.code import stored
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.export.files import Wanted
from sweeplet.operations.stores import Entry
from sweeplet.protocol.code_bundle import KEY, name_code_folder, name_upload, read_stored_digest


def copy_stored_code(
    session: Session,
    experiment: Experiment,
    trials: Sequence[Trial],
    archive: ArchiveWriter,
    wanted: Wanted,
    progress: Progress,
) -> list[str]:
    """Copy each version that the spec or an attempt names, and return warnings of any left out."""
    digests, warnings = stored.list_stored_digests(experiment, trials), []
    if digests and wanted.files == "none":
        return ["the code is in the store, so --files none has left it out"]
    for digest in digests:
        try:
            with stored.fetch(
                session, experiment, digest, progress, image=wanted.image, user=wanted.user
            ) as file:
                size, _ = file.seek(0, os.SEEK_END), file.seek(0)
                path = f"{name_code_folder(digest)}/{name_upload(size)}/{KEY}"
                archive.add_entry(Entry(path, size, file))
        except SweepletError as error:
            is_current = digest == read_stored_digest(experiment.spec.code_name)
            if is_current and not isinstance(error, Missing):
                raise
            warnings.append(f"{'the' if is_current else 'earlier'} code was left out: {error}")
    return warnings
