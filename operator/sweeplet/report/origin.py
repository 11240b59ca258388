"""Where a page's data came from, so that the commands it suggests work from anywhere."""

import shlex
from typing import NamedTuple

from sweeplet.api.names import format_namespace_flag


class Origin(NamedTuple):
    """Where the page's Experiments were read from."""

    cluster_flags: str = ""
    archive: str | None = None

    def flags_for_writing(self, namespace: str) -> str:
        """Return the flags for a command that changes something, and so needs the cluster."""
        return f"{format_namespace_flag(namespace)}{self.cluster_flags}"

    def flags_for_reading(self, namespace: str) -> str:
        """Return the flags for a command that reads the same cluster or archive as the page did."""
        if self.archive is None:
            return self.flags_for_writing(namespace)
        return f" --archive {shlex.quote(self.archive)}"

    def restore(self, namespace: str) -> str | None:
        """Return the command that brings an archive's Experiment back to a cluster."""
        if self.archive is None:
            return None
        return f"sweeplet restore {shlex.quote(self.archive)}{self.flags_for_writing(namespace)}"
