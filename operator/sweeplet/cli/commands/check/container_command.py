"""A container's command line, as the kubelet expands it."""

from sweeplet.api.model import Json
from sweeplet.protocol.references import expand


def expand_command(container: Json) -> list[str]:
    """Its command and args, with `$(VAR)` and `$$` expanded as far as the manifest can tell."""
    known: dict[str, str] = {}
    for variable in container.get("env") or ():
        if "valueFrom" not in variable:
            known[variable["name"]] = expand(variable.get("value") or "", known)
    words = [word for field in ("command", "args") for word in container.get(field) or ()]
    return [expand(word or "", known) for word in words]
