"""The operator of a folder. It runs in whichever process first has something for it to do.

It serves only the searches that are asked for or changed while it runs, so starting one does not
wake another that was abandoned. It gives up the folder's lock once they are all at rest.
"""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from sweeplet.api.experiment import Clock, ExperimentPhase
from sweeplet.api.model import Json
from sweeplet.controller.controller import Controller
from sweeplet.kube.api import EXPERIMENT, JOB, Kind, NotFound, Page
from sweeplet.kube.merge_patch import merge
from sweeplet.local.api import LocalApi
from sweeplet.local.folder import Folder
from sweeplet.local.node import Node
from sweeplet.local.store import Change, Store, name_search

_POLL_SECONDS = 0.1
"""How long a write by another process may go unseen."""
_QUIET_SECONDS = 0.3
_HEARTBEAT_SECONDS = 1
_SETTLING_SECONDS = 3


class _ScopedApi(LocalApi):
    """Hides from the controller's lists the Experiments that it is not to serve."""

    def __init__(self, folder: Folder, store: Store, served: set[str]) -> None:
        super().__init__(folder, store)
        self._served = served

    async def list(
        self, kind: Kind, namespace: str | None, *, labels: str = "", fields: str = ""
    ) -> AsyncIterator[Page]:
        async for page in super().list(kind, namespace, labels=labels, fields=fields):
            shown = (b for b in page.items if kind != EXPERIMENT or name_search(b) in self._served)
            yield page._replace(items=[*shown])


class LocalOperator:
    """One spell of work, under the folder's lock."""

    def __init__(self, folder: Folder, store: Store, inherit: Callable[[], dict[str, str]]) -> None:
        self._folder, self._store = folder, store
        self._served: set[str] = set()
        self._tasks = asyncio.TaskGroup()
        self._node = Node(folder, store, self._tasks, inherit)
        self._controller = Controller(_ScopedApi(folder, store, self._served), now=_now)
        self._woken = asyncio.Event()
        self._asked: set[str] = set()
        self._runs_trials = False
        self._leave_at: float | None = None
        self.version = 0
        """The last version of the store that it has acted on."""

    def serve(self, names: set[str], *, runs_trials: bool) -> None:
        """Serve these searches too. Without `runs_trials`, their trials wait for a later one."""
        self._asked |= names
        self._runs_trials |= runs_trials
        self._woken.set()

    def drain(self) -> None:
        """Stop the running trials, and end once that is recorded. A second call kills them."""
        self._leave_at = math.inf
        self._node.drain()

    async def run(self, must_stay: Callable[[], bool]) -> None:
        """Work until every search that it serves is at rest, or until it is drained."""
        self._store.on_write = self._woken.set
        with _logging_to(self._folder), self._node.powered():
            self._store.tidy()
            self.version = self._store.read_version()
            async with self._tasks:
                controller = self._tasks.create_task(self._controller.run(), name="controller")
                await asyncio.sleep(0)
                await self._deliver_changes(must_stay)
                controller.cancel()

    async def _deliver_changes(self, must_stay: Callable[[], bool]) -> None:
        busy_at = beaten_at = time.monotonic()
        while True:
            self._woken.clear()
            changes, self.version = self._store.list_changes(self.version)
            self._take_on({name_search(each.body) for each in changes if not each.deleted})
            for change in changes:
                self._deliver(change)
            now = time.monotonic()
            if changes or self._node.is_busy or self._controller.queue_depth():
                busy_at = now
            if now - beaten_at >= _HEARTBEAT_SECONDS:
                beaten_at = now
                for name in filter(None, self._served):
                    (self._folder.served / name).touch()
            if self._leave_at == math.inf and not self._node.is_busy:
                self._leave_at = now + _SETTLING_SECONDS
            may_leave = self._leave_at or (self._is_at_rest() and not must_stay())
            if (may_leave and now - busy_at >= _QUIET_SECONDS) or now >= (
                self._leave_at or math.inf
            ):
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), _POLL_SECONDS)

    def _deliver(self, change: Change) -> None:
        self._node.on_change(change)
        if name_search(change.body) in self._served:
            self._controller.on_event(change.kind, change.body, deleted=change.deleted)

    def _take_on(self, changed: set[str]) -> None:
        new, self._asked = (changed | self._asked) - self._served, set()
        self._served |= new
        for name in new:
            with suppress(NotFound):
                self._deliver(Change(EXPERIMENT, self._restart_clock(name), False))
        opens = self._runs_trials and not self._node.is_open
        self._node.is_open |= opens
        for job in self._store.find(JOB) if new or opens else ():
            if name_search(job) in self._served:
                self._node.offer(job)

    def _restart_clock(self, name: str) -> Json:
        """Take the time in which nothing served the search out of `budget.duration`."""
        heartbeat = self._folder.served / name

        def restart(body: Json) -> Json:
            clock = Clock.from_api(body["status"].get("clock") or {})
            if not (clock.running_since and heartbeat.exists()):
                return body
            spent = clock.spent(datetime.fromtimestamp(heartbeat.stat().st_mtime, UTC))
            clock = clock.but(seconds=round(spent.total_seconds()), running_since=_now())
            changed: Json = merge(body, {"status": {"clock": clock.to_json()}})
            return changed

        body = self._store.update(EXPERIMENT, {"name": name}, restart)
        heartbeat.touch()
        return body

    def _is_at_rest(self) -> bool:
        return all(
            status.holds("Finished")
            or status.holds("Stalled")
            or status.phase is ExperimentPhase.SUSPENDED
            for _, status, _ in self._controller.experiments()
        )


@contextmanager
def _logging_to(folder: Folder) -> Iterator[None]:
    """Keep the controller's warnings off the terminal. The statuses say what a user must know."""
    logger = logging.getLogger("sweeplet.controller")
    handler = logging.FileHandler(folder.state / "operator.log", encoding="utf-8", delay=True)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
        logger.propagate = not logger.handlers


def _now() -> datetime:
    return datetime.now(UTC)
