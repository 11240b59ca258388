"""The commands that a page suggests. It is read elsewhere and later, so they say where to look."""

import shlex
from typing import NamedTuple


class Origin(NamedTuple):
    """Where the page's Experiments were read from."""

    cluster_flags: str = ""
    archive: str | None = None

    def reach_cluster(self, namespace: str) -> str:
        """The flags of a command that changes something, which only a cluster can."""
        return f" -n {namespace}{self.cluster_flags}"

    def reach_source(self, namespace: str) -> str:
        """The flags of a command that reads what the page has read."""
        if self.archive is None:
            return self.reach_cluster(namespace)
        return f" --archive {shlex.quote(self.archive)}"

    def restore(self, namespace: str) -> str | None:
        """The command that brings an archive's Experiment back to a cluster."""
        if self.archive is None:
            return None
        return f"sweeplet restore {shlex.quote(self.archive)}{self.reach_cluster(namespace)}"
