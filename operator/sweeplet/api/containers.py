"""What a container is to its pod, in a template and in a pod that exists."""

from collections.abc import Mapping
from typing import Any

from sweeplet.api.model import Json


def is_sidecar(init_container: Json) -> bool:
    """Whether it runs beside the others. Any other `restartPolicy` leaves it an init container."""
    return init_container.get("restartPolicy") == "Always"


def memory_of(resources: Mapping[str, Any] | None) -> str | None:
    """Return a container's memory limit, or else its request."""
    for kind in ("limits", "requests"):
        if amount := ((resources or {}).get(kind) or {}).get("memory"):
            return str(amount)
    return None


def find_resources(pod: Mapping[str, Any], container: Mapping[str, Any]) -> Json:
    """Return a container's resources, with the pod's own for each that it does not name."""
    own: Json = dict(container.get("resources") or {})
    limited = own.get("limits") or {}  # Its own limit stands in for its request too.
    for kind in ("requests", "limits"):
        of_pod = (pod.get("resources") or {}).get(kind) or {}
        if added := {name: amount for name, amount in of_pod.items() if name not in limited}:
            own[kind] = added | (own.get(kind) or {})
    return own
