"""The real cluster, through the operator's own client, does what the simulation assumes."""

import asyncio

import pytest

from sweeplet.kube.client import connect
from sweeplet.kube.credentials import Credentials
from tests.contract.suite import Contract, call
from tests.e2e.kubectl import cluster_environment


class Site:
    def __init__(self, kubectl, pod_states):
        self.namespace, self.evict, self.pod_states = kubectl.namespace, kubectl.evict, pod_states
        self._kubectl = kubectl

    def call(self, *args, **options):
        async def connected():
            async with connect(Credentials(kubeconfig=cluster_environment()["KUBECONFIG"])) as api:
                try:
                    return await call(api, *args, **options)
                finally:  # One that waits for the server to end TLS would outlive the loop.
                    for transport in list(asyncio.get_running_loop()._transports.values()):
                        transport.abort()

        return asyncio.run(connected())

    def until(self, predicate):
        return self._kubectl.until(predicate, "the cluster")


@pytest.fixture
def site(kubectl):
    with kubectl.watch("pods") as pod_states:
        yield Site(kubectl, pod_states)


class TestReal(Contract):
    pass
