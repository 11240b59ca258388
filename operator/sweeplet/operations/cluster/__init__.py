"""Reaching a cluster, and finding and changing the Experiments and Trials in it."""

from pathlib import Path
from typing import NamedTuple

from sweeplet.formatting import format_cluster_flags


class Cluster(NamedTuple):
    """A cluster and a namespace, as the user named them. None stands for kubectl's default."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    local: Path | None = None
    """The folder whose searches run without a cluster, in place of all the above."""

    @property
    def flags(self) -> str:
        """The flags that a suggested command needs in order to reach the same place."""
        if self.local:
            return " --local"
        return format_cluster_flags(self.kubeconfig, self.context, self.namespace)
