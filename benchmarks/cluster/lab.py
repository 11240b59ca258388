"""A namespace to measure in. Waiting is by watch, so that it costs the cluster next to nothing."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from sweeplet.kube.api import EXPERIMENT, Api, Kind
from sweeplet.kube.client import connect
from sweeplet.kube.credentials import Credentials
from tests.e2e.kubectl import OPERATOR_PODS, Kubectl, Object, cluster_environment, operator_metrics


class Row(NamedTuple):
    work: str
    measured: str
    baseline: str
    target: str
    met: bool | None
    """None for a figure that has no target."""


class Usage(NamedTuple):
    """The operator's, since it started."""

    cpu: float
    megabytes: float
    writes: float


@dataclass
class Lab:
    api: Api
    kubectl: Kubectl

    async def create(self, kind: Kind, manifest: Object) -> Object:
        metadata = manifest["metadata"] | {"namespace": self.kubectl.namespace}
        typed = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
        return await self.api.create(kind, manifest | typed)

    async def edit(self, name: str, **spec: Any) -> None:
        metadata = {"name": name, "namespace": self.kubectl.namespace}
        await self.api.patch(EXPERIMENT, {"metadata": metadata, "spec": spec})

    async def watch(self, kind: Kind) -> AsyncIterator[Object]:
        """Every object as it is now, and then each change."""
        root = "apis" if "/" in kind.api_version else "api"
        path = f"/{root}/{kind.api_version}/namespaces/{self.kubectl.namespace}/{kind.plural}"
        process = await asyncio.create_subprocess_exec(
            *("kubectl", "get", "--raw", f"{path}?watch=true&timeoutSeconds=3600"),
            stdout=asyncio.subprocess.PIPE,
            env=cluster_environment(),
            limit=2**22,
        )
        try:
            async for line in process.stdout:
                yield json.loads(line)["object"]
            raise RuntimeError(f"the watch on {kind.plural} ended")
        finally:
            if process.returncode is None:
                process.kill()
            await process.communicate()

    async def until(self, kind: Kind, predicate: Callable[[Object], object]) -> Object:
        async with asyncio.timeout(900), aclosing(self.watch(kind)) as states:
            return await anext(body async for body in states if predicate(body))

    async def finished(self, name: str = "exp") -> Object:
        def is_finished(body: Object) -> bool:
            return body["metadata"]["name"] == name and any(
                (c["type"], c["status"], c["observedGeneration"])
                == ("Finished", "True", body["metadata"]["generation"])
                for c in body["status"].get("conditions", ())
            )

        return await self.until(EXPERIMENT, is_finished)

    def clear(self) -> None:
        """By collection: the garbage collector would take minutes, and disturb what follows."""
        space = f"namespaces/{self.kubectl.namespace}"
        ours = "/apis/sweeplet.dev/v1alpha1"
        for path in (f"{ours}/{space}/trials", f"{ours}/{space}/experiments"):
            # A large delete outlasts its request.
            while json.loads(self.kubectl.run("get", "--raw", f"{path}?limit=1"))["items"]:
                self.kubectl.run("delete", "--raw", f"{path}?limit=2000", check=False)
        self.kubectl.run("delete", "--raw", f"/apis/batch/v1/{space}/jobs")
        self.kubectl.run("delete", "--raw", f"/api/v1/{space}/pods")
        self.kubectl.until(lambda: not self.kubectl.list("pods"), "the pods to go", 300)


def usage() -> Usage:
    metrics = Kubectl("sweeplet").until(operator_metrics, "the operator's metrics")
    writes = (
        count
        for name, count in metrics.items()
        if name.startswith("sweeplet_api_calls") and "Lease" not in name
        if any(f'"{verb}"' in name for verb in ("create", "update", "patch", "delete"))
    )
    memory = metrics["process_resident_memory_bytes"] / 1e6
    return Usage(metrics["process_cpu_seconds_total"], memory, sum(writes))


def restart_operator() -> None:
    """Returns once the old one is gone."""
    Kubectl("sweeplet").run("delete", "pods", OPERATOR_PODS)


@asynccontextmanager
async def lab(name: str) -> AsyncIterator[Lab]:
    kubectl = Kubectl(f"bench-{name}-{secrets.token_hex(3)}")
    kubectl.run("create", "namespace", kubectl.namespace)
    kubectl.until(lambda: kubectl.get("serviceaccount", "default"), "the default service account")
    async with connect(Credentials(kubeconfig=cluster_environment()["KUBECONFIG"])) as api:
        site = Lab(api, kubectl)
        try:
            yield site
        finally:
            site.clear()
            kubectl.run("delete", "namespace", kubectl.namespace)
