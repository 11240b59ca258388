"""The processes of one distributed run, which wait for each other as those of PyTorch do."""

import asyncio

from sweeplet.kube.api import SERVICE

BROKEN = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.7]:4711"
TIMED_OUT = "RuntimeError: [gloo/transport/tcp/unbound_buffer.cc:81] Timed out waiting for recv"
NOBODY_CAME = "torch.distributed.DistStoreError: Timed out after 601 seconds waiting for clients"


class PeerError(Exception):
    """A process that does not catch it prints a traceback, and exits with 1."""


class Network:
    def __init__(self, cluster):
        self.cluster = cluster
        self.join_seconds = 600
        self.timeout_seconds = 60
        self.resets_connections = True
        """Otherwise the end of a peer shows only by the timeout, as with NCCL."""
        self._groups = {}

    async def meet(self, process):
        """Wait until every rank has come this far."""
        is_joining = process.group is None
        if is_joining:
            self._join(process)
        process.meetings += 1
        waited, limit = 0, self.join_seconds if is_joining else self.timeout_seconds
        while True:
            heard = [peer for peer in process.group.values() if self._connects(process, peer)]
            behind = [peer for peer in heard if peer.meetings < process.meetings]
            if len(heard) == process.pods and not behind:
                return
            if self.resets_connections and any(peer.ended for peer in behind):
                raise PeerError(BROKEN)
            if waited >= limit:
                raise PeerError(NOBODY_CAME if is_joining else TIMED_OUT)
            await asyncio.sleep(pause := min(0.05 + waited / 4, 1))
            waited += pause

    def _join(self, process):
        host, _, service = process.env["SWEEPLET_LEADER"].partition(".")
        spec, metadata = process.pod["spec"], process.pod["metadata"]
        assert (host, service) == (spec["hostname"].rpartition("-")[0] + "-0", spec["subdomain"])
        if not self.cluster.store.find(SERVICE, metadata["namespace"], service):
            raise PeerError("socket.gaierror: [Errno -2] Name or service not known")
        group = self._groups.get(host, {})
        if process.rank in group or any(peer.ended for peer in group.values()):
            group = {}
        group[process.rank] = process
        self._groups[host] = process.group = group

    def _connects(self, one, other):
        nodes = [self.cluster.nodes.get(process.node) for process in (one, other)]
        return one.node == other.node or all(node and node.reachable.is_set() for node in nodes)
