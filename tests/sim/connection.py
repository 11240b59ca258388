"""One operator's view of the cluster, and all that can go wrong between the two."""

import asyncio
import contextlib
import math
from collections import deque

from sweeplet.controller.controller import Controller
from sweeplet.controller.leader_election import LeaderElection
from sweeplet.kube.api import EXPERIMENT, JOB, LEASE, POD, TRIAL, Kind, Page, Unreachable

_WATCHED = (EXPERIMENT, TRIAL, JOB, POD)
_LATENCY = 0.005
_CHUNK = 32 * 1024

MISHAPS = ("crash before", "crash after", "request lost", "reply lost")
LOG = Kind("v1", "Pod/log")


class Connection:
    """The `Api`."""

    def __init__(self, cluster):
        self.cluster, self.store = cluster, cluster.store
        self.cut_off = False
        self.writes = []
        self.mishaps = {}
        """What befalls the write with each index."""
        self.on_crash = None
        self.refuse = lambda verb, kind, name: None
        self.around_write = contextlib.nullcontext
        self._failures = {}

    def fail(self, verb, kind, error, *, seconds=math.inf):
        """For so long, answer every such call with the error. With 0 seconds, stop doing so.

        The verb is read, create (dry runs too), replace, patch or delete. A LOG can fail to
        `read`, or to `finish`: then each stream breaks after the data that there is.
        """
        self._failures[verb, kind] = error, self.store.loop.time() + seconds

    async def get(self, kind, namespace, name):
        await self._travel()
        self._raise_if_failing("read", kind)
        body = self.store.get(kind, namespace, name)
        await self._travel()
        return body

    async def list(self, kind, namespace, *, labels="", fields=""):
        await self._travel()
        self._raise_if_failing("read", kind)
        items = self.store.list(kind, namespace, labels=labels, fields=fields)
        page = Page(items, str(self.store.version))
        await self._travel()
        yield page

    async def create(self, kind, body, *, dry_run=False):
        if dry_run:
            await self._travel()
            self._raise_if_failing("create", kind)
            return self.store.create(kind, body, dry_run=True)
        return await self._write("create", kind, body["metadata"].get("name"), body)

    async def replace(self, kind, body, *, status=False):
        return await self._write("replace", kind, body["metadata"]["name"], body, status=status)

    async def patch(self, kind, body):
        return await self._write("patch", kind, body["metadata"]["name"], body)

    async def delete(self, kind, namespace, name, *, uid):
        await self._write("delete", kind, name, namespace, name, uid=uid)

    async def log(self, namespace, pod, container, *, since, follow, last_lines=None):
        await self._travel()
        self._raise_if_failing("read", LOG)
        following = follow and not self._find_failure("finish", LOG)
        stream = self.cluster.log(
            pod, container, since=since, follow=following, last_lines=last_lines
        )
        async with contextlib.aclosing(stream):
            async for chunk in stream:
                await self._travel()
                for start in range(0, len(chunk) or 1, _CHUNK):
                    yield chunk[start : start + _CHUNK]
        self._raise_if_failing("finish", LOG)
        if follow and not following:
            raise Unreachable("no answer from the API server")

    def _find_failure(self, verb, kind):
        error, until = self._failures.get((verb, kind), (None, 0))
        return error if self.store.loop.time() < until else None

    def _raise_if_failing(self, verb, kind):
        if error := self._find_failure(verb, kind):
            raise error.with_traceback(None)

    async def _travel(self):
        await asyncio.sleep(_LATENCY)
        if self.cut_off:
            raise Unreachable("no answer from the API server")

    async def _write(self, verb, kind, name, /, *args, **options):
        await self._travel()
        mishap = None
        if kind != LEASE:
            mishap = self.mishaps.pop(len(self.writes), None)
            self.writes.append((verb, kind.name, name))
        await self._befall(mishap, "crash before", "request lost")
        self.refuse(verb, kind, name)
        self._raise_if_failing(verb, kind)
        with self.around_write():
            result = getattr(self.store, verb)(kind, *args, **options)
        await self._befall(mishap, "crash after", "reply lost")
        await self._travel()
        return result

    async def _befall(self, mishap, crash, loss):
        if mishap == crash:
            self.on_crash()
            await asyncio.Event().wait()
        if mishap == loss:
            raise Unreachable("no answer from the API server")


class Watch:
    """Events of one kind, in order, but late or not at all."""

    def __init__(self, store, kind, deliver):
        self.store, self.kind, self.deliver = store, kind, deliver
        self.lag = 0.01
        self.broken = False
        self._queue = deque()
        self._last_due = 0.0

    def __call__(self, kind, old, body, deleted):
        if kind == self.kind and not self.broken:
            self._send(body, deleted)

    def relist(self):
        """As in kopf, what was deleted meanwhile is never reported."""
        self.broken = False
        for body in self.store.list(self.kind):
            self._send(body, False)

    def _send(self, body, deleted):
        self._queue.append((body, deleted))
        self._last_due = max(self._last_due, self.store.loop.time() + self.lag)
        self.store.loop.call_at(
            self._last_due, lambda: self.deliver(self.kind, *self._queue.popleft())
        )


class Operator:
    """The real controller, in a process that can be killed."""

    def __init__(self, cluster, *, identity=None):
        self.loop = cluster.loop
        self.api = Connection(cluster)
        self.api.on_crash = self._crash
        self.watches = {kind: Watch(cluster.store, kind, self._deliver) for kind in _WATCHED}
        cluster.store.watchers.extend(self.watches.values())
        self.identity = identity
        """With one, it runs under the Lease."""
        self.controller = None
        self.task = None
        self.restart_seconds = 3
        self.image = "sweeplet:1"

    def start(self):
        if self.task is None:
            run = self._lead() if self.identity is None else self._election()
            self.task = self.loop.create_task(run)

    def stop(self):
        task, self.task, self.controller = self.task, None, None
        if task and not task.cancel():
            task.result()

    def kill(self):
        """Unlike a clean stop, it cannot give up the Lease."""
        self.api.cut_off = True
        self.stop()

    def find_health_error(self):
        async def ask():
            return self.controller.find_health_error()

        return self.loop.run_until_complete(ask())

    def _crash(self):
        self.stop()
        self.loop.call_later(self.restart_seconds, self.start)

    async def _election(self):
        lease = LeaderElection(
            self.api, namespace="ops", name="lease", identity=self.identity, now=self.loop.now
        )
        await lease.lead(self._lead)

    async def _lead(self):
        self.controller = controller = Controller(self.api, now=self.loop.now, image=self.image)
        try:
            await controller.run()
        finally:
            if self.controller is controller:
                self.controller = None

    def _deliver(self, kind, body, deleted):
        if self.controller and not self.api.cut_off:
            self.controller.on_event(kind, body, deleted=deleted)
