"""What a container is to its pod, in a template and in a pod that exists."""

from sweeplet.api.model import Json


def is_sidecar(init_container: Json) -> bool:
    """Whether it runs beside the others. Any other `restartPolicy` leaves it an init container."""
    return init_container.get("restartPolicy") == "Always"
