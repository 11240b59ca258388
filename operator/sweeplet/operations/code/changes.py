"""Why the same `sweeplet run` has started a new search: the files that have changed since."""

import io
import tarfile
import zlib
from collections.abc import Mapping
from contextlib import suppress

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.kube.api import EXPERIMENT
from sweeplet.operations.cluster.lookup import parse_object
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.code.bundle import Bundle
from sweeplet.operations.code.shipping import read_bundle
from sweeplet.operations.code.tar_file import begin_checksum
from sweeplet.operations.errors import SweepletError


def find_earlier_search(
    session: Session, new: Experiment, bundle: Bundle | None
) -> tuple[Experiment, list[str]] | None:
    """Return the newest search that differs only in its code, and the files that differ."""
    if bundle is None:
        return None
    stem = new.metadata.name.rpartition("-")[0]
    # The new search has started, so what cannot be read of an old one must not end the command.
    with suppress(SweepletError, tarfile.TarError, zlib.error, EOFError, OSError):
        bodies = [b for b in session.list(EXPERIMENT) if b["metadata"]["name"].startswith(stem)]
        bodies.sort(key=lambda body: body["metadata"]["creationTimestamp"], reverse=True)
        for other in (parse_object(Experiment, body) for body in bodies):
            is_another = other.metadata.uid != new.metadata.uid
            if is_another and other.spec.code_name and _describe(other) == _describe(new):
                earlier = _read_checksums(read_bundle(session, other.spec.code_name))
                differences = earlier.items() ^ bundle.checksums.items() if earlier else set()
                return other, sorted({name for name, _ in differences})
    return None


def _describe(experiment: Experiment) -> tuple[object, ...]:
    spec = experiment.spec
    container: Json = next(iter(spec.template.get("spec", {}).get("containers", ())), {})
    trial = (container.get(key) for key in ("image", "command", "args", "env"))
    steps = spec.fidelity and (spec.fidelity.name, spec.fidelity.min)
    return spec.objectives, spec.parameters, spec.search.scheduler, steps, *trial


def _read_checksums(bundle: Bundle) -> Mapping[str, int]:
    if bundle.is_stored:
        return bundle.checksums
    with tarfile.open(fileobj=io.BytesIO(bundle.archive)) as tar:
        files = ((each, tar.extractfile(each) if each.isfile() else None) for each in tar)
        return {m.name: zlib.crc32(f.read() if f else b"", begin_checksum(m)) for m, f in files}
