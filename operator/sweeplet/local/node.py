"""This machine as a node: each Job gets one pod, which runs once GPUs are free for it."""

import asyncio
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sweeplet.api.model import Json
from sweeplet.api.names import DELETES_ANNOTATION
from sweeplet.api.ownership import owner_uid
from sweeplet.kube.api import JOB, POD, Conflict, NotFound
from sweeplet.local import processes
from sweeplet.local.folder import Folder, keep_from_forks
from sweeplet.local.gpus import VISIBLE, count_wanted_gpus, list_gpus
from sweeplet.local.pod import LocalPod
from sweeplet.local.store import Change, Store, has_ended

_GPU_POLL_SECONDS = 0.1
_DISRUPTED = "DisruptionTarget"


class Node:
    def __init__(
        self,
        folder: Folder,
        store: Store,
        tasks: asyncio.TaskGroup,
        inherit: Callable[[], dict[str, str]],
    ) -> None:
        self._folder, self._store, self._tasks = folder, store, tasks
        self._inherit = inherit
        self._pods: dict[str, LocalPod] = {}
        """Those that have not ended, by their Job's UID."""
        self._free_gpus: list[str] | None = None
        self._janitor: subprocess.Popen[str] | None = None
        self._is_drained = False
        self.is_open = False
        """Whether trials may start. Files are deleted in any case, since `clean` waits for that."""

    @property
    def is_busy(self) -> bool:
        return bool(self._pods)

    @contextmanager
    def powered(self) -> Iterator[None]:
        """Clear up after an operator that was killed, and leave no process behind in turn."""
        pods = [LocalPod(body, self._folder, self._store) for body in self._store.find(POD)]
        lost = [pod for pod in pods if not has_ended(pod.body)]
        processes.kill_processes([str(pod.root) for pod in lost])
        for pod in lost:
            self._disrupt(pod, "The command that ran it was killed")
            pod.record_loss()
        for pod in pods:
            self._conclude(pod.body)
        kept = {self._folder.locate_log(pod.body["metadata"]["name"]) for pod in pods}
        for log in set(self._folder.logs.iterdir()) - kept:
            log.unlink()
        self._folder.renew_scratch()
        try:
            yield
        finally:
            if self._janitor:
                self._janitor.communicate()
            shutil.rmtree(self._folder.scratch, ignore_errors=True)

    def on_change(self, change: Change) -> None:
        kind, body, deleted = change
        if kind == JOB and not deleted:
            self.offer(body)
        elif kind == POD and deleted:
            self._folder.locate_log(body["metadata"]["name"]).unlink(missing_ok=True)
        elif kind == POD and (pod := self._pods.get(owner_uid(body) or "")):
            with suppress(NotFound):  # It may have changed again, and must never go back.
                pod.update(self._store.get(POD, body["metadata"]["name"]))

    def offer(self, job: Json) -> None:
        """Start the Job's pod, unless it has had one."""
        metadata, template = job["metadata"], job["spec"]["template"]
        is_wanted = self.is_open or DELETES_ANNOTATION in metadata.get("annotations", {})
        if job["status"] or metadata["uid"] in self._pods or self._is_drained or not is_wanted:
            return
        owner = {"apiVersion": JOB.api_version, "kind": JOB.name, "controller": True}
        placement = {
            "name": f"{metadata['name']}-{metadata['uid'][:5]}",
            "namespace": metadata["namespace"],
            "ownerReferences": [owner | {key: metadata[key] for key in ("name", "uid")}],
        }
        body = {
            "apiVersion": POD.api_version,
            "kind": POD.name,
            "metadata": (template.get("metadata") or {}) | placement,
            "spec": template["spec"],
        }
        with suppress(Conflict, NotFound):
            pod = LocalPod(self._store.create(POD, body), self._folder, self._store)
            self._pods[metadata["uid"]] = pod
            self._tasks.create_task(self._run(metadata["uid"], pod), name=f"run {metadata['name']}")

    def drain(self) -> None:
        """Start no more pods, and stop those that run as an eviction would."""
        self._is_drained = True
        for pod in self._pods.values():
            if pod.is_stopping:
                pod.kill()
            else:
                self._disrupt(pod, "The command that ran it was interrupted")
                pod.stop()

    async def _run(self, job_uid: str, pod: LocalPod) -> None:
        gpus = await self._take_gpus(pod)
        self._entrust(pod)
        pod.place()
        await pod.run(self._inherit(), {VISIBLE: ",".join(gpus)} if gpus else {})
        if self._free_gpus is not None:
            self._free_gpus += gpus
        self._conclude(pod.body)
        del self._pods[job_uid]

    async def _take_gpus(self, pod: LocalPod) -> list[str]:
        if not (count := count_wanted_gpus(pod.body["spec"]["containers"][0])):
            return []
        if self._free_gpus is None:
            self._free_gpus = list_gpus()
        if len(self._free_gpus) < count:
            pod.set_condition("PodScheduled", "False", "Unschedulable", "Too few GPUs are free")
        while len(self._free_gpus) < count and not pod.is_stopping:  # noqa: ASYNC110
            await asyncio.sleep(_GPU_POLL_SECONDS)
        taken, self._free_gpus = self._free_gpus[:count], self._free_gpus[count:]
        return taken

    def _entrust(self, pod: LocalPod) -> None:
        """Tell the janitor of the pod, before any of its processes starts."""
        pods = [pod]
        if self._janitor is None or self._janitor.poll() is not None:
            pods = list(self._pods.values())
            self._janitor = subprocess.Popen(
                [sys.executable, "-P", "-m", processes.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                text=True,
                start_new_session=True,
            )
        assert self._janitor.stdin
        keep_from_forks(pipe := self._janitor.stdin)
        with suppress(BrokenPipeError):
            pipe.writelines(f"{each.root}\0" for each in pods)
            pipe.flush()

    def _conclude(self, pod: Json) -> None:
        """Count an ended pod in its Job, and remove it if it was deleted while it ran."""
        status: Json = {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}
        if pod["status"]["phase"] == "Failed":
            is_disrupted = any(c["type"] == _DISRUPTED for c in pod["status"].get("conditions", ()))
            why = f"has condition {_DISRUPTED}" if is_disrupted else "failed"
            failure = {"type": "Failed", "status": "True", "message": f"Its pod {why}"}
            status = {"failed": 1, "conditions": [failure]}
        (owner,) = pod["metadata"]["ownerReferences"]
        with suppress(NotFound, Conflict):
            self._store.update(JOB, owner, lambda job: job | {"status": status})
        if "deletionTimestamp" in pod["metadata"]:
            self._store.delete(POD, {key: pod["metadata"][key] for key in ("name", "uid")})

    def _disrupt(self, pod: LocalPod, why: str) -> None:
        pod.set_condition(_DISRUPTED, "True", "Interrupted", why)
