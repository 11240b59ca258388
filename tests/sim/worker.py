"""A worker's container, which keeps to runner/worker_protocol.py and runs the usual trainers."""

import asyncio
import itertools
import json
import math

from sweeplet.api.names import QUEUE_ANNOTATION
from sweeplet.runner.protocol import RUNNER_COMMAND
from sweeplet.runner.worker_protocol import (
    ABANDONED_SECONDS,
    FAILURES_BEFORE_RETURN,
    FILES_DIR,
    REPEAT_SECONDS,
    format_mark,
)
from tests.sim import inheritance
from tests.sim.process import Process

_DELAYS = (0.3, 0.8, 0.15, 1.0)
"""How long the kubelet takes to show a changed annotation."""


def is_worker(container):
    return container.get("command", [])[: len(RUNNER_COMMAND) + 1] == [*RUNNER_COMMAND, "work"]


class Worker(Process):
    def __init__(self, life, container):
        super().__init__(life.loop, life.body, container, {})
        self.life, self.cluster = life, life.cluster
        self.sigterm_seconds = 0.1
        self.attempts = []
        """The process of each attempt that has begun."""
        self._grace = float(self.argv[-1].removeprefix("--grace="))
        self._delays = itertools.cycle(_DELAYS)
        self._queue = self._read_queue()
        self._news = self._loop.create_future()
        self._answers = {}
        self._failures = 0
        self._is_loaded = False

    async def work_through_queue(self):
        chores = [self._loop.create_task(each) for each in (self._project(), self._repeat())]
        try:
            return await self._work()
        finally:
            for chore in chores:
                chore.cancel()

    # --- the queue ---

    def _read_queue(self):
        annotations = self.life.body["metadata"].get("annotations", {})
        return json.loads(annotations.get(QUEUE_ANNOTATION) or "{}")

    async def _project(self):
        """The kubelet's part. It skips a value that was soon replaced."""
        while True:
            while self._read_queue() == self._queue:
                self.life.annotated.clear()
                await self.life.annotated.wait()
            await asyncio.sleep(next(self._delays))
            await self.life.node.reachable.wait()
            self._queue = self._read_queue()
            self._return(lambda entry: entry.get("stop") or "launch" not in entry)
            self._news, news = self._loop.create_future(), self._news
            news.set_result(None)

    def _list_waiting(self):
        return [e for e in self._queue.get("attempts", ()) if e["id"] not in self._answers]

    def _return(self, applies=lambda entry: True):
        for entry in filter(applies, self._list_waiting()):
            self._answer({"event": "return", "id": entry["id"]})

    def _answer(self, mark):
        self._answers[mark["id"]] = mark
        self._print_mark(mark)

    def _print_mark(self, mark):
        mark = mark | {"count": len(self.attempts)}
        self.print(format_mark(self.life.body["metadata"]["uid"], mark).rstrip("\n"))

    async def _repeat(self):
        while True:
            await asyncio.sleep(REPEAT_SECONDS)
            for entry in self._queue.get("attempts", ()):
                if mark := self._answers.get(entry["id"]):
                    self._print_mark(mark | {"again": True})

    async def _work(self):
        idle_since = self._loop.time()
        while True:
            self._return(lambda entry: entry.get("stop") or "launch" not in entry)
            if "leave" in self._queue or len(self.attempts) >= self._queue.get(
                "maxTrials", math.inf
            ):
                self._return()
                return 0
            if waiting := self._list_waiting():
                await self._attempt(waiting[0]["id"], waiting[0]["launch"])
                idle_since = self._loop.time()
                if self._failures >= FAILURES_BEFORE_RETURN:
                    self._return()
                continue
            patience = idle_since + ABANDONED_SECONDS - self._loop.time()
            if not (await asyncio.wait([self._news], timeout=patience))[0]:
                return 0

    # --- one attempt ---

    async def _attempt(self, id, launch):
        self.child = child = self._spawn(launch["command"], launch)
        self.attempts.append(child)
        self.cluster.processes.append(child)
        self.cluster.on_begin(child)
        mark = {"id": id, "startedAt": self._loop.now().timestamp()}
        self._answer(mark | {"event": "begin"})
        running = self._loop.create_task(self._launch(child, launch))
        try:
            end = await self._supervise(id, child, running)
        finally:
            running.cancel()
            child.ended = True
        self.child = None
        if child.termination_message:
            end["message"] = child.termination_message
        self._answer(mark | end | {"event": "end", "finishedAt": self._loop.now().timestamp()})
        if not end.get("stopped"):
            self._failures = self._failures + 1 if end["code"] else 0

    def _spawn(self, command, launch):
        """As the container of a pod of its own would be."""
        env = [{"name": name, "value": value} for name, value in launch.get("env", ())]
        container = self.container | {"command": command, "args": [], "volumeMounts": []}
        container["env"] = [*self.container.get("env", ()), *env]
        if path := launch.get("checkpoint"):
            container["volumeMounts"] = [{"subPath": path.replace(FILES_DIR, self._folder())}]
        process = Process(self._loop, self.life.body, container, self.cluster.volumes)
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
        return {"code": code}

    async def _supervise(self, id, child, running):
        """An OutOfMemory passes through, and ends the container with no end mark."""
        while not running.done() and not self._is_told_to_stop(id):
            await asyncio.wait([running, self._news], return_when="FIRST_COMPLETED")
        if not running.cancel():
            return running.result()
        await asyncio.sleep(min(child.sigterm_seconds, self._grace))
        code = child.sigterm_exit_code if child.sigterm_seconds <= self._grace else 137
        return {"code": code, "stopped": True}

    def _is_told_to_stop(self, id):
        return any(e["id"] == id and e.get("stop") for e in self._queue.get("attempts", ()))
