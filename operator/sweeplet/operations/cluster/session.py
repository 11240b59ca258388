"""Blocking calls on one connection to the API server.

The connection lives on an event loop in a thread of its own. So it works where a loop already
runs, as in a notebook, any thread may use it, and Ctrl-C interrupts the caller and nothing else.
"""

import asyncio
import re
import threading
import time
import weakref
from collections.abc import AsyncGenerator, Coroutine, Generator, Sequence
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

from sweeplet.api.model import Json, Metadata
from sweeplet.kube.api import ApiError, Conflict, Kind
from sweeplet.operations.cluster import Cluster
from sweeplet.operations.errors import Missing, SweepletError, UsageError, translate_api_error

if TYPE_CHECKING:
    from sweeplet.kube.client import KubeClient
    from sweeplet.local.api import LocalApi
    from sweeplet.local.site import Site

T = TypeVar("T")

CREATED_AT_ONCE = 32


class Session:
    """One namespace of a cluster, or a local folder. Every operation reaches it through `api`."""

    def __init__(self, cluster: Cluster, *, is_program: bool = False) -> None:
        if cluster.local and any([cluster.kubeconfig, cluster.context, cluster.namespace]):
            raise UsageError("--local uses no cluster. Drop it, or -n, --context and --kubeconfig")
        self._loop, stack = asyncio.new_event_loop(), AsyncExitStack()
        thread = threading.Thread(target=_serve, args=(self._loop, stack), daemon=True)
        thread.start()
        self.close = weakref.finalize(self, _stop, self._loop, thread)
        self.site: Site | None = None
        """What runs the searches, if they are local."""
        self.api = self.run(self._connect(cluster, stack, is_program=is_program))
        self.namespace = check_name(cluster.namespace or self.api.namespace, "a namespace")

    async def _connect(
        self, cluster: Cluster, stack: AsyncExitStack, *, is_program: bool
    ) -> "KubeClient | LocalApi":
        """Import only the one that is needed, since each takes long."""
        if cluster.local:
            from sweeplet.local.site import open_site

            site = open_site(cluster.local, is_program=is_program)
            self.site = await stack.enter_async_context(site)
            return self.site.api
        from sweeplet.kube.client import connect
        from sweeplet.kube.credentials import Credentials

        credentials = Credentials(kubeconfig=cluster.kubeconfig, context=cluster.context)
        return await stack.enter_async_context(connect(credentials))

    @property
    def place(self) -> str:
        return str(self.site.folder.project) if self.site else f"namespace {self.namespace}"

    def now(self) -> datetime:
        return datetime.now(UTC)

    def run(self, call: Coroutine[Any, Any, T], *, timeout: float | None = None) -> T:
        async def awaited() -> T:
            async with asyncio.timeout(timeout):
                return await call

        if not self.close.alive:
            call.close()
            raise SweepletError("this client is closed. Create another")
        future = asyncio.run_coroutine_threadsafe(awaited(), self._loop)
        try:
            return future.result()
        except ApiError as error:
            raise translate_api_error(error) from None
        finally:
            future.cancel()

    def stream(self, source: AsyncGenerator[T], *, timeout: float | None = None) -> Generator[T]:
        """Yield the items, all within the timeout. The loop closes an unfinished source."""

        async def step() -> T:
            # Only a generator that is first advanced on the loop is known to it.
            return await anext(source)

        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            left = None if deadline is None else deadline - time.monotonic()
            try:
                yield self.run(step(), timeout=left)
            except StopAsyncIteration:
                return

    def get(self, kind: Kind, name: str) -> Json:
        return self.run(self.api.get(kind, self.namespace, check_name(name, "a name")))

    def annotate(self, kind: Kind, target: Metadata, key: str, value: str | None) -> None:
        """Set or remove an annotation, unless another object has taken the name."""
        self.annotate_all(kind, [target], key, value)

    def annotate_all(
        self, kind: Kind, targets: Sequence[Metadata], key: str, value: str | None
    ) -> None:
        async def annotate(target: Metadata) -> None:
            metadata = {"name": target.name, "namespace": self.namespace, "uid": target.uid}
            await self.api.patch(kind, {"metadata": metadata | {"annotations": {key: value}}})

        async def annotate_batch(start: int) -> None:
            await asyncio.gather(*map(annotate, targets[start : start + CREATED_AT_ONCE]))

        for start in range(0, len(targets), CREATED_AT_ONCE):
            self.run(annotate_batch(start))

    def create_missing(
        self, kind: Kind, manifests: Sequence[Json], *, dry_run: bool = False
    ) -> None:
        """Create these objects all at once, passing over those that exist."""

        async def create(manifest: Json) -> None:
            with suppress(Conflict):
                await self.api.create(kind, manifest, dry_run=dry_run)

        async def create_all() -> None:
            await asyncio.gather(*map(create, manifests))

        self.run(create_all())

    def delete(self, kind: Kind, name: str) -> None:
        """Remove an object that the client made for its own use, if it is there."""
        try:
            with suppress(Missing):
                uid = self.get(kind, name)["metadata"]["uid"]
                self.run(self.api.delete(kind, self.namespace, name, uid=uid))
        except SweepletError as error:
            raise SweepletError(f"{error}. If the {kind.name} {name} is left, delete it") from None

    def list(
        self,
        kind: Kind,
        *,
        labels: str = "",
        fields: str = "",
        timeout: float | None = None,
        all_namespaces: bool = False,
    ) -> Generator[Json]:
        namespace = None if all_namespaces else self.namespace

        async def pages() -> AsyncGenerator[list[Json]]:
            async for page in self.api.list(kind, namespace, labels=labels, fields=fields):
                yield page.items

        for items in self.stream(pages(), timeout=timeout):
            yield from items


def check_name(name: object, what: str) -> str:
    """Return a valid name. In a path or a selector, any other text could mean another object."""
    if isinstance(name, str) and re.fullmatch("[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?", name):
        return name
    raise SweepletError(f"{name!r:.60} is not {what}. Use lower-case letters, digits and dashes")


def _serve(loop: asyncio.AbstractEventLoop, stack: AsyncExitStack) -> None:
    # Leaving the runner cancels what is left, and closes the loop.
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
        runner.run(stack.aclose())


def _stop(loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    loop.call_soon_threadsafe(loop.stop)
    if thread is not threading.current_thread():
        thread.join(5)
