"""A worker's container. It keeps its queue with the runner's own code, and runs the trainers."""

import asyncio
import itertools
from types import SimpleNamespace

from sweeplet.api.names import QUEUE_ANNOTATION
from sweeplet.protocol.marks import REPEAT_SECONDS
from sweeplet.protocol.pod import RUNNER_COMMAND, lane_tag
from sweeplet.protocol.queue import ABANDONED_SECONDS, FILES_DIR
from sweeplet.runner.pod_log import format_mark
from sweeplet.runner.worker_queue import WorkerQueue
from tests.sim import inheritance
from tests.sim.process import Process

_DELAYS = (0.3, 0.8, 0.15, 1.0)
"""How long the kubelet takes to show a changed annotation."""


def is_worker(container):
    command = container.get("command", [])
    return command[: len(RUNNER_COMMAND)] == RUNNER_COMMAND and "--clean=/tmp" in command


class _QueueFile:
    """The downward API volume. It skips a value that was soon replaced."""

    def __init__(self, life):
        self._life = life
        self._text, self._version = self._read_annotation(), 0

    def stat(self):
        return SimpleNamespace(st_ino=self._version, st_mtime_ns=0, st_size=len(self._text))

    def read_bytes(self):
        return self._text.encode()

    async def project(self, on_change):
        for delay in itertools.cycle(_DELAYS):
            while self._read_annotation() == self._text:
                self._life.annotated.clear()
                await self._life.annotated.wait()
            await asyncio.sleep(delay)
            await self._life.node.reachable.wait()
            self._text, self._version = self._read_annotation(), self._version + 1
            on_change()

    def _read_annotation(self):
        return self._life.body["metadata"].get("annotations", {}).get(QUEUE_ANNOTATION, "")


class _Lane:
    """What the runner's queue asks of a lane. None leaves before the others."""

    are_all_closed = False

    def __init__(self, number, worker, claims):
        self.number, self.worker, self._claims = number, worker, claims

    def claim(self, id):
        return self._claims.setdefault(id, self) is self

    def note_work(self):
        pass

    def find_shared_write(self, **_):
        return None


class Worker(Process):
    def __init__(self, life, container, lane=None):
        super().__init__(life.loop, life.body, container, {})
        self.life, self.cluster = life, life.cluster
        self.sigterm_exit_code, self.sigterm_seconds = 0, 0.1
        self.attempts = []
        """The process of each attempt that has begun."""
        self._grace = next(float(a[8:]) for a in self.argv if a.startswith("--grace="))
        self._file = _QueueFile(life)
        clock = SimpleNamespace(time=lambda: life.loop.now().timestamp(), monotonic=life.loop.time)
        self._queue = WorkerQueue(self._file, self._print_mark, clock, lane)
        self._lane = lane
        self._news = self._loop.create_future()
        self._is_loaded = False

    def print(self, text):
        if not self._lane:
            return super().print(text)
        tag = lane_tag(self.life.body["metadata"]["uid"], self._lane.number)
        return self._lane.worker.print(tag + text.replace("\n", f"\n{tag}"))

    async def _run_lanes(self, count):
        claims = {}
        lanes = [
            Worker(self.life, self.container, _Lane(n + 1, self, claims)) for n in range(count)
        ]
        tasks = [self._loop.create_task(each.work_through_queue()) for each in lanes]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def work_through_queue(self):
        if not self._lane and (lanes := [a[8:] for a in self.argv if a.startswith("--lanes=")]):
            await self._run_lanes(int(lanes[0]))
            return
        chores = [
            self._loop.create_task(c) for c in (self._file.project(self._refresh), self._tick())
        ]
        try:
            self._refresh()
            while not self._queue.is_closed:
                if waiting := self._queue.list_waiting():
                    if self._queue.claim(waiting[0]["id"]):
                        await self._attempt(waiting[0]["id"], waiting[0]["launch"])
                elif not await self._await_work():
                    break
        finally:
            for chore in chores:
                chore.cancel()

    async def _await_work(self):
        """Returns whether any came, or the word to leave."""
        until = self._loop.time() + ABANDONED_SECONDS
        while not (self._queue.is_closed or self._queue.list_waiting()):
            if not (await asyncio.wait([self._news], timeout=until - self._loop.time()))[0]:
                return False
        return True

    def _refresh(self):
        self._queue.refresh()
        self._news, news = self._loop.create_future(), self._news
        news.set_result(None)

    async def _tick(self):
        while True:
            await asyncio.sleep(REPEAT_SECONDS + 0.01)
            self._queue.refresh()

    def _print_mark(self, mark):
        self.print(format_mark(self.life.body["metadata"]["uid"], mark).rstrip("\n"))

    async def _attempt(self, id, launch):
        self.child = child = self._spawn(launch["command"], launch)
        self.attempts.append(child)
        self.cluster.processes.append(child)
        self.cluster.on_begin(child)
        self._queue.begin(id)
        self._is_loaded &= not launch.get("reload")
        child.is_reused = self._is_loaded and self.cluster.scripts_serve
        running = self._loop.create_task(self._launch(child, launch))
        try:
            end = await self._supervise(child, running)
        finally:
            running.cancel()
            child.ended = True
        self.child = None
        if child.is_reused:
            end["reused"] = True
        if child.termination_message:
            end["message"] = child.termination_message
        self._queue.end(end)

    def _spawn(self, command, launch):
        """As the container of a pod of its own would be."""
        env = [{"name": name, "value": value} for name, value in launch.get("env", ())]
        container = self.container | {"command": command, "args": [], "volumeMounts": []}
        container["env"] = [*self.container.get("env", ()), *env]
        if path := launch.get("checkpoint"):
            container["volumeMounts"] = [{"subPath": path.replace(FILES_DIR, self._folder())}]
        process = Process(self._loop, self.life.body, container, self.cluster.volumes)
        process.digest = self.life.digest
        process.parent = self
        return process

    def _folder(self):
        return next(
            m["subPath"] for m in self.container["volumeMounts"] if m["mountPath"] == FILES_DIR
        )

    async def _launch(self, child, launch):
        if prepare := launch.get("prepare"):
            preparer = self._spawn(prepare, launch)
            if prepare[0] == "sh":
                code = await inheritance.inherit(preparer, self.cluster.volumes, self._folder())
            else:
                code = await self.cluster.initializer(preparer)
            if code:
                return {"code": code, "unready": "prepare"}
        if not self.life.can_execute(child.argv):
            return {"code": 127, "unready": "command", "message": "no such file or directory"}
        if not self._is_loaded and (code := await self.cluster.loader(child)):
            return {"code": code, "unready": "load"}
        self._is_loaded = False
        code = await child.run(self.cluster.trainer)
        self._is_loaded = code == 0
        return {"code": code} | ({"served": True} if self.cluster.scripts_serve else {})

    async def _supervise(self, child, running):
        """An OutOfMemory passes through, and ends the container with no end mark."""
        while not running.done() and not self._queue.wants_stop:
            await asyncio.wait([running, self._news], return_when="FIRST_COMPLETED")
        if not running.cancel():
            return running.result()
        await asyncio.sleep(min(child.sigterm_seconds, self._grace))
        code = child.sigterm_exit_code if child.sigterm_seconds <= self._grace else 137
        return {"code": code, "stopped": True}
