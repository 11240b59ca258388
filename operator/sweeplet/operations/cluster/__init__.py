"""Reaching a cluster, and finding and changing the Experiments and Trials in it."""

from typing import NamedTuple

from sweeplet.formatting import format_cluster_flags


class Cluster(NamedTuple):
    """A cluster and a namespace, as the user named them. None stands for kubectl's default."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None

    @property
    def flags(self) -> str:
        """The flags that a suggested command needs in order to reach the same place."""
        return format_cluster_flags(*self)
