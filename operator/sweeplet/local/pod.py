"""One local pod's life: its containers run in turn, and its status says what a kubelet's would."""

import asyncio
import os
import shutil
import signal
import subprocess
import time
from contextlib import closing, suppress
from io import FileIO
from pathlib import Path

from sweeplet.api.model import Json
from sweeplet.api.names import LOCAL_IMAGE
from sweeplet.kube.api import POD, ApiError
from sweeplet.kube.merge_patch import merge
from sweeplet.local.container import Container
from sweeplet.local.folder import Folder
from sweeplet.local.gpus import read_limit
from sweeplet.local.pod_log import LogWriter
from sweeplet.local.processes import kill_processes, uses_more_memory
from sweeplet.local.store import Store, find_grace, format_time, name_search
from sweeplet.protocol.pod import START_ERROR_CODE

_NODE = "localhost"
_MESSAGE_BYTES = 4096
_READ_BYTES = 256 * 1024
_MEMORY_POLL_SECONDS = 0.2


class LocalPod:
    def __init__(self, body: Json, folder: Folder, store: Store) -> None:
        self.body, self._folder, self._store = body, folder, store
        self.root = locate_root(folder, body)
        self.is_stopping = False
        self._container: Container | None = None
        self._process: asyncio.subprocess.Process | None = None

    def update(self, body: Json) -> None:
        """Act on a change that another has made to the pod."""
        if self._container and body["metadata"] != self.body["metadata"]:
            try:
                self._container.update(body)
            except OSError:  # Something has removed its folder, so it can be told nothing more.
                self.stop()
        self.body = body
        if "deletionTimestamp" in body["metadata"]:
            self.stop()

    def stop(self) -> None:
        """Send SIGTERM, and SIGKILL once the grace period is over."""
        if not self.is_stopping:
            self.is_stopping = True
            self._terminate()
            asyncio.get_running_loop().call_later(find_grace(self.body), self.kill)

    def kill(self) -> None:
        """Kill all its processes at once, while those that hide their variables have a parent."""
        if self._process and self._process.returncode is None:
            kill_processes([str(self.root)], self._process.pid)

    def _terminate(self) -> None:
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGTERM)

    def set_condition(self, name: str, status: str, reason: str = "", message: str = "") -> None:
        others = [
            each for each in self.body["status"].get("conditions", ()) if each["type"] != name
        ]
        new = {"type": name, "status": status, "reason": reason, "message": message}
        self._record(conditions=[*others, new | {"lastTransitionTime": format_time()}])

    def place(self) -> None:
        self._patch({"spec": {"nodeName": _NODE}})
        self.set_condition("PodScheduled", "True")

    async def run(self, inherited: dict[str, str], devices: dict[str, str]) -> None:
        """Run the init containers, which are Sweeplet's own, and then the trial's."""
        spec, ends = self.body["spec"], list[Json]()
        try:
            for each in spec.get("initContainers") or ():
                if not (self.is_stopping or any(map(_has_failed, ends))):
                    ends.append(await self._run(each, inherited, devices, is_init=True))
            if self.is_stopping or any(map(_has_failed, ends)):
                self._record(phase="Failed", initContainerStatuses=ends)
                return
            end = await self._run(spec["containers"][0], inherited, devices, is_init=False)
            self._record(
                phase="Failed" if _has_failed(end) else "Succeeded", containerStatuses=[end]
            )
        finally:
            shutil.rmtree(self.root, ignore_errors=True)

    def record_loss(self) -> None:
        """Record that the operator that ran it ended before it could say how the pod did.

        The pod ended with that operator's last heartbeat, and has used no hours since.
        """
        statuses, at = [], format_time()
        with suppress(FileNotFoundError):
            beat = (self._folder.served / name_search(self.body)).stat().st_mtime
            at = min(at, format_time(beat + 1 - time.time()))
        for each in self.body["status"].get("containerStatuses", ()):
            end = {"exitCode": 137, "reason": "ContainerStatusUnknown", "finishedAt": at}
            statuses.append(each | {"state": {"terminated": each["state"]["running"] | end}})
        conditions = [
            each | {"lastTransitionTime": min(at, each["lastTransitionTime"])}
            for each in self.body["status"].get("conditions", ())
        ]
        self._record(phase="Failed", containerStatuses=statuses, conditions=conditions)

    async def _run(
        self, spec: Json, inherited: dict[str, str], devices: dict[str, str], *, is_init: bool
    ) -> Json:
        """Run one container, and return its last status."""
        path = self.root / "init.log" if is_init else self._folder.locate_log(self._name)
        (self.root / "tmp").mkdir(parents=True, exist_ok=True)
        reader, writer = os.pipe()
        with closing(LogWriter(path)) as log, FileIO(reader) as output:
            try:
                container = Container(spec, self.body, self.root, self._folder, self._store)
                self._container = container
                command, environment = container.build_launch(inherited)
                self._process = await asyncio.create_subprocess_exec(
                    *command,
                    cwd=container.directory,
                    env=environment | devices,
                    stdin=subprocess.DEVNULL,
                    stdout=writer,
                    stderr=writer,
                    start_new_session=True,
                )
            except (OSError, ValueError, ApiError) as error:
                end = {"exitCode": START_ERROR_CODE, "reason": "StartError", "message": str(error)}
                return _build_end(spec, end)
            finally:
                os.close(writer)
            start = {"startedAt": format_time()}
            if self.is_stopping:
                self._terminate()
            if not is_init:
                running = _build_status(spec, {"running": start})
                self._record(phase="Running", containerStatuses=[running])
            end = await self._await_end(self._process, output.fileno(), log, spec)
        self._container = None
        message = b""
        with suppress(OSError):
            message = container.message_file.read_bytes()[-_MESSAGE_BYTES:]
        if end["exitCode"] and spec.get("terminationMessagePolicy") == "FallbackToLogsOnError":
            message = message or log.tail
        return _build_end(spec, start | end | {"message": message.decode(errors="replace")})

    async def _await_end(
        self, process: asyncio.subprocess.Process, output: int, log: LogWriter, spec: Json
    ) -> Json:
        """Copy the output and enforce the memory limit, until all its processes are gone."""
        loop, limit, reason = asyncio.get_running_loop(), read_limit(spec, "memory"), None
        failures: list[OSError] = []

        def copy() -> bool:
            try:
                log.write(data := os.read(output, _READ_BYTES))
            except BlockingIOError:
                return False
            except OSError as error:  # With a hole in its log, it could give a wrong value.
                failures.append(error)
                self.kill()
                data = b""
            if not data:
                loop.remove_reader(output)
            return bool(data)

        os.set_blocking(output, False)
        loop.add_reader(output, copy)
        try:
            while process.returncode is None:
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), limit and _MEMORY_POLL_SECONDS)
                if limit and process.returncode is None and uses_more_memory(process.pid, limit):
                    reason = "OOMKilled"
                    self.kill()
        finally:
            kill_processes([str(self.root)])
            loop.remove_reader(output)
        while not failures and copy():
            pass
        if failures:
            raise failures[0]
        code = process.returncode if process.returncode >= 0 else 128 - process.returncode
        return {"exitCode": code, "reason": reason or ("Error" if code else "Completed")}

    @property
    def _name(self) -> str:
        return str(self.body["metadata"]["name"])

    def _record(self, **status: object) -> None:
        self._patch({"status": status})

    def _patch(self, patch: Json) -> None:
        same = {key: self.body["metadata"][key] for key in ("name", "uid")}
        self.update(self._store.update(POD, same, lambda old: merge(old, patch)))


def locate_root(folder: Folder, pod: Json) -> Path:
    """Return the pod's own folder. The name is short, since a socket's path must be."""
    return folder.scratch / str(pod["metadata"]["uid"])[:8]


def _build_end(container: Json, end: Json) -> Json:
    return _build_status(container, {"terminated": end | {"finishedAt": format_time()}})


def _build_status(container: Json, state: Json) -> Json:
    """With an id of its own, the image that a cluster later runs under this name is checked."""
    return {"name": container["name"], "imageID": LOCAL_IMAGE, "state": state}


def _has_failed(status: Json) -> bool:
    return bool(status["state"]["terminated"]["exitCode"])
