"""A bound on the requests that the operator has under way, however many Experiments there are.

API Priority and Fairness queues all of one account's requests together, and charges a page of a
list for the size of the whole collection. Whatever the operator sends at once is therefore ahead of
its own Lease, so requests wait here instead. The Lease does not come through here.
"""

import asyncio
import heapq
import itertools
import math
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from sweeplet.api.model import Json
from sweeplet.kube.api import TRIAL, Api, Kind, Page

# Four times what one Experiment may write at once, so that its slow webhook holds up no other.
_CALLS_AT_ONCE = 64
_PAGES_AT_ONCE = 2
_HURRY_SECONDS = 30


class _PrioritySemaphore:
    """A semaphore that serves the highest priority first, and equal ones in order of arrival."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    @asynccontextmanager
    async def turn(self, priority: float) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (-priority, next(self._arrivals), granted))
        self._grant()
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                self._free += 1
                self._grant()

    def _grant(self) -> None:
        while self._free and self._waiting:
            *_, granted = heapq.heappop(self._waiting)
            if not granted.cancelled():
                self._free -= 1
                granted.set_result(None)


class RequestQueues:
    """The queues that all of the process's requests wait in."""

    def __init__(self) -> None:
        self.calls = _PrioritySemaphore(_CALLS_AT_ONCE)
        # Lists of Trials are the slow ones, and a running trial must not wait for them.
        self.trial_pages = _PrioritySemaphore(_PAGES_AT_ONCE)
        self.other_pages = _PrioritySemaphore(_PAGES_AT_ONCE)


class BoundedApi:
    """One caller's `Api`, whose calls take turns with those of all the others."""

    def __init__(self, api: Api, queues: RequestQueues) -> None:
        self._api, self._queues = api, queues
        self._hurried_at = -math.inf

    def hurry(self) -> None:
        """Go ahead of the others for a while, since a user waits. The latest to ask goes first."""
        self._hurried_at = asyncio.get_running_loop().time()

    async def get(self, kind: Kind, namespace: str, name: str) -> Json:
        async with self._turn(self._queues.calls):
            return await self._api.get(kind, namespace, name)

    async def list(
        self, kind: Kind, namespace: str | None, *, labels: str = "", fields: str = ""
    ) -> AsyncIterator[Page]:
        """Each page takes a turn of its own, so that a short list passes a long one."""
        pages = self._api.list(kind, namespace, labels=labels, fields=fields)
        queue = self._queues.trial_pages if kind == TRIAL else self._queues.other_pages
        while True:
            async with self._turn(queue):
                page = await anext(pages, None)
            if page is None:
                return
            yield page

    async def create(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        async with self._turn(self._queues.calls):
            return await self._api.create(kind, body, dry_run=dry_run)

    async def replace(self, kind: Kind, body: Json, *, status: bool = False) -> Json:
        async with self._turn(self._queues.calls):
            return await self._api.replace(kind, body, status=status)

    async def patch(self, kind: Kind, body: Json) -> Json:
        async with self._turn(self._queues.calls):
            return await self._api.patch(kind, body)

    async def delete(self, kind: Kind, namespace: str, name: str, *, uid: str) -> None:
        async with self._turn(self._queues.calls):
            await self._api.delete(kind, namespace, name, uid=uid)

    def log(
        self,
        namespace: str,
        pod: str,
        container: str,
        *,
        since: str | None,
        follow: bool,
        last_lines: int | None = None,
    ) -> AsyncGenerator[bytes]:
        """A log takes no turn: the API server does not queue it, and a dead node never answers."""
        return self._api.log(
            namespace, pod, container, since=since, follow=follow, last_lines=last_lines
        )

    def _turn(self, queue: _PrioritySemaphore) -> AbstractAsyncContextManager[None]:
        is_recent = asyncio.get_running_loop().time() < self._hurried_at + _HURRY_SECONDS
        return queue.turn(self._hurried_at if is_recent else -math.inf)
