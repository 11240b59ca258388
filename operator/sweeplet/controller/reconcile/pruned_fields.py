"""Status fields that the API server drops, because its CRDs are older than the operator."""

import logging
from collections.abc import Iterator

from sweeplet.api.model import Json
from sweeplet.api.trial import StatusWarning, WarningReason
from sweeplet.kube.api import Kind
from sweeplet.terminal_text import one_line

logger = logging.getLogger(__name__)


class PrunedFields:
    def __init__(self) -> None:
        self._paths: set[str] = set()

    def compare(self, kind: Kind, sent: Json, stored: Json) -> bool:
        """Note which fields a write has lost or stored again, and return whether it lost any."""
        if sent == stored and not self._paths:
            return False
        fields = list(_list_fields(sent, stored, f"{kind.name}.status"))
        lost = {path for path, is_stored in fields if not is_stored}
        if lost and not self._paths:
            logger.warning("The CRDs are older than the operator, and drop %s", min(lost))
        self._paths = self._paths - {path for path, _ in fields} | lost
        return bool(lost)

    @property
    def warning(self) -> StatusWarning | None:
        if not self._paths:
            return None
        return StatusWarning(
            reason=WarningReason.OUTDATED_CRD.value,
            message="The CRDs are older than the operator, so a restart of it loses "
            f"{one_line(', '.join(sorted(self._paths)), 300)}. "
            "Upgrade them with helm upgrade, or kubectl apply -f crds/",
        )


def _list_fields(sent: object, stored: object, path: str) -> Iterator[tuple[str, bool]]:
    """Yield the path of each field that was sent, and whether it was stored."""
    if isinstance(sent, list) and isinstance(stored, list):
        for pair in zip(sent, stored, strict=False):
            yield from _list_fields(*pair, path)
    elif isinstance(sent, dict) and isinstance(stored, dict):
        for name, value in sent.items():
            if value is not None:
                yield f"{path}.{name}", name in stored
                yield from _list_fields(value, stored.get(name), f"{path}.{name}")
