"""Who created an Experiment. Kubernetes does not record that, so it is an annotation.

Its value always comes from the API server: the chart's mutating policy writes it where the cluster
has those, and Sweeplet's own client asks the server for its name.
"""

import getpass
from contextlib import suppress

from sweeplet.api.model import Json
from sweeplet.api.names import STARTED_BY_ANNOTATION
from sweeplet.kube.api import EXPERIMENT, Kind
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError

_REVIEW = Kind("authentication.k8s.io/v1", "SelfSubjectReview")
_OWN_MANAGER = "sweeplet"
"""What the API server calls this client in `managedFields`, after its user agent."""


def create_experiment(session: Session, body: Json) -> Json:
    """Create an Experiment in the caller's name, in place of any name that the body carries."""
    annotations = dict(body["metadata"].get("annotations") or {})
    annotations.pop(STARTED_BY_ANNOTATION, None)
    if user := _ask_user(session):
        annotations[STARTED_BY_ANNOTATION] = user
    signed = body | {"metadata": body["metadata"] | {"annotations": annotations}}
    return session.run(session.api.create(EXPERIMENT, signed))


def read_started_by(body: Json) -> str | None:
    """Return the name, unless another tool wrote it, as kubectl does when it applies a copy."""
    metadata = body["metadata"]
    writers = {
        entry.get("manager")
        for entry in metadata.get("managedFields") or ()
        if f"f:{STARTED_BY_ANNOTATION}"
        in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:annotations", ())
    }
    name: str | None = (metadata.get("annotations") or {}).get(STARTED_BY_ANNOTATION)
    return name if not writers or _OWN_MANAGER in writers else None


def _ask_user(session: Session) -> str | None:
    """Return the caller's name, or None if it cannot be had. A search starts either way."""
    with suppress(SweepletError, KeyError, OSError):
        if session.site:
            return getpass.getuser()
        review = {"apiVersion": _REVIEW.api_version, "kind": _REVIEW.name}
        answer = session.run(session.api.create(_REVIEW, review | {"metadata": {"namespace": ""}}))
        return str(answer["status"]["userInfo"]["username"])
    return None
