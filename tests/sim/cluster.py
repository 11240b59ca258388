"""The rest of Kubernetes: the Job controller, the scheduler, the nodes, and their faults."""

import asyncio
import itertools

from sweeplet.kube.api import EVENT, JOB, POD, ApiError, Forbidden, Invalid, NotFound
from tests.sim.kubelet import Node, PodLife
from tests.sim.store import Store

NODE_GRACE_SECONDS = 20


class Cluster:
    def __init__(self, loop, trainer):
        self.loop, self.trainer = loop, trainer
        self.initializer = lambda process: process.work(1)
        """What init containers run, as `trainer` is what the trial's container runs."""
        self.loader = lambda process: process.work(0)
        """What a script on a worker does before `trial.serve`, and again after a failure."""
        self.store = Store(loop)
        self.store.admit = self._admit
        self.store.watchers.append(self._on_change)
        self.nodes = {name: Node(name) for name in ("node1", "node2")}
        self.pods = {}
        self.processes = []
        self.workers = []
        self.on_begin = lambda process: None
        """Called when a worker begins an attempt."""
        self.volumes = {}
        self.start_seconds = 0.7
        self.quota_is_full = False
        self.count_quotas = {}
        """The most Jobs or pods that may exist, finished or not, by kind."""
        self.suspends_new_jobs = False
        self.node_turns = itertools.count()
        self._pod_of_job = {}

    async def cleaner(self, process):
        """What a clean-up Job runs: `rm -rf` on a claim."""
        (mount,) = process.container["volumeMounts"]
        self.volumes.pop(mount["subPath"], None)  # Only a trial's directory holds files of its own.
        for path in process.argv[2:]:
            await process.work(0.2)
            self.volumes.pop(path.replace(mount["mountPath"], mount["subPath"]), {}).clear()

    def node_for(self, pod):
        if pod["spec"].get("nodeSelector"):
            return None
        affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
        required = str(affinity.get("requiredDuringSchedulingIgnoredDuringExecution"))
        nodes = [n for n in self.nodes.values() if n.reachable.is_set() and n.name not in required]
        nodes = [node for node in nodes if node.name not in str(affinity)] or nodes
        return nodes[next(self.node_turns) % len(nodes)] if nodes else None

    def _admit(self, kind, body):
        _validate(kind, body)
        if kind in self.count_quotas and len(self.store.list(kind)) >= self.count_quotas[kind]:
            name, resource = body["metadata"]["name"], "jobs.batch" if kind == JOB else "pods"
            raise Forbidden(
                f'{resource} "{name}" is forbidden: exceeded quota: q, '
                f"requested: count/{resource}=1"
            )

    async def log(self, pod, container, *, since, follow, last_lines=None):
        if (life := self.pods.get(pod)) is None:
            raise NotFound(f'pods "{pod}" not found')
        if (process := life.process_of(container)) is None:
            raise Invalid("container is waiting to start")
        if not life.node.reachable.is_set():
            await asyncio.sleep(3)
            raise ApiError("no route to host")
        yield b""
        position = process.newest_file_starts_at
        if last_lines:
            position = max(position, len(process.lines) - last_lines)
        while True:
            await life.node.reachable.wait()
            changed, ended = process.changed, process.ended
            lines, position = process.lines[position:], len(process.lines)
            if chunk := b"".join(
                x for x in lines if since is None or x[:19].decode() >= since[:19]
            ):
                yield chunk
            if ended or not follow:
                return
            await changed.wait()

    # --- faults ---

    def evict(self, life, reason="EvictionByEvictionAPI"):
        life.set_condition("DisruptionTarget", "True", reason, "Evicted")
        life.delete()

    def suspend(self, job, why):
        """As Kueue does for a preemption, a deactivation or a time limit."""
        self.store.change(JOB, job, {"spec": {"suspend": True}})
        self.complain(job, "Stopped", why, type="Normal")

    def resume(self, job):
        self.store.change(JOB, job, {"spec": {"suspend": False}})
        self.complain(job, "Started", "Admitted by clusterQueue", type="Normal")

    def unplug(self, name):
        node = self.nodes[name]
        if node.reachable.is_set():
            node.reachable.clear()
            self.loop.create_task(self._notice_silence(node))

    def plug(self, name):
        self.nodes[name].reachable.set()

    def power_off(self, name):
        self.unplug(name)
        for life in self._on(self.nodes[name]):
            life.interrupt("power")

    def delete_node(self, name):
        self.power_off(name)
        for life in self._on(self.nodes.pop(name)):
            life.set_condition(
                "DisruptionTarget", "True", "DeletionByPodGC", "node no longer exists"
            )
            life.delete(force=True)

    def _on(self, node):
        return [life for life in self.pods.values() if life.node is node]

    async def _notice_silence(self, node):
        back = self.loop.create_task(node.reachable.wait())
        if (await asyncio.wait([back], timeout=NODE_GRACE_SECONDS))[0]:
            return
        lives = [x for x in self._on(node) if x.body["status"]["phase"] in ("Pending", "Running")]
        timers = []
        for life in lives:
            life.set_condition("Ready", "False")
            tolerations = life.body["spec"].get("tolerations", [{}])
            seconds = tolerations[-1].get("tolerationSeconds", 300)
            timers.append(
                self.loop.call_later(seconds + 5, self.evict, life, "DeletionByTaintManager")
            )
        await back
        for life, timer in zip(lives, timers, strict=True):
            timer.cancel()
            life.report_readiness()

    # --- the Job controller ---

    def _on_change(self, kind, old, body, deleted):
        if kind == JOB and not deleted:
            if old is None and self.suspends_new_jobs:
                self.loop.call_soon(self.store.change, JOB, body, {"spec": {"suspend": True}})
            if old is None or old["spec"] != body["spec"]:
                self.loop.call_later(0.05, self._sync, body)
        elif kind == POD and old is not None:
            life = self.pods[body["metadata"]["name"]]
            life.body = body
            life.annotated.set()
            if "deletionTimestamp" in body["metadata"]:
                life.interrupt()
            if deleted:
                del self.pods[life.name]
            if deleted or body["status"]["phase"] in ("Succeeded", "Failed"):
                self.loop.call_later(0.2, self._count, life)

    def _sync(self, seen):
        metadata = seen["metadata"]
        job = self.store.find(JOB, metadata["namespace"], metadata["name"])
        if (
            job is None
            or job["metadata"]["uid"] != metadata["uid"]
            or job["status"].keys() & {"failed", "succeeded"}
        ):
            return
        self._record_suspension(job)
        life = self._pod_of_job.get(metadata["uid"])
        if job["spec"].get("suspend"):
            if life and life.body["status"]["phase"] in ("Pending", "Running"):
                life.by_suspension = True
                life.delete()
        elif life is None and self.quota_is_full:
            self.complain(job, "FailedCreate", "Error creating: pods is forbidden: exceeded quota")
            self.loop.call_later(30, self._sync, job)
        elif life is None:
            try:
                self._create_pod(job)
            except Forbidden as error:
                self.complain(job, "FailedCreate", f"Error creating: {error}")
                self.loop.call_later(30, self._sync, job)

    def _record_suspension(self, job):
        suspended = bool(job["spec"].get("suspend"))
        if suspended != any(c["status"] == "True" for c in job["status"].get("conditions", ())):
            status = {"conditions": [{"type": "Suspended", "status": str(suspended)}]}
            started = {} if suspended else {"startTime": self.loop.stamp()}
            self.store.change(JOB, job, {"status": status | started})

    def _create_pod(self, job):
        template, metadata = job["spec"]["template"], job["metadata"]
        owner = {"kind": "Job", "uid": metadata["uid"], "controller": True}
        own = {"generateName": f"{metadata['name']}-", "namespace": metadata["namespace"]}
        own["ownerReferences"] = [owner]
        pod = self.store.create(POD, template | {"metadata": template.get("metadata", {}) | own})
        life = self._pod_of_job[metadata["uid"]] = self.pods[pod["metadata"]["name"]] = PodLife(
            self, pod
        )
        life.job, life.by_suspension, life.counted = job, False, False

    def run_pod(self, manifest):
        """A pod that has no Job."""
        pod = self.store.create(POD, manifest)
        life = self.pods[pod["metadata"]["name"]] = PodLife(self, pod)
        life.job, life.counted = None, True
        return pod

    def _count(self, life):
        if life.counted:
            return
        life.counted, status = True, life.body["status"]
        if life.by_suspension:
            del self._pod_of_job[life.job["metadata"]["uid"]]
            self._sync(life.job)
        elif status["phase"] == "Succeeded":
            self._end_job(life.job, "succeeded", {"type": "Complete", "status": "True"})
        else:
            disrupted = any(c["type"] == "DisruptionTarget" for c in status.get("conditions", ()))
            cause = "has condition DisruptionTarget" if disrupted else "failed with an exit code"
            failed = {"type": "Failed", "status": "True", "message": f"Pod {life.name} {cause}"}
            self._end_job(life.job, "failed", failed)

    def _end_job(self, job, counter, condition):
        stored = self.store.find(JOB, job["metadata"]["namespace"], job["metadata"]["name"]) or {}
        conditions = [*stored.get("status", {}).get("conditions", ()), condition]
        self.store.change(JOB, job, {"status": {counter: 1, "conditions": conditions}})

    def complain(self, about, reason, message, *, type="Warning"):
        metadata = about["metadata"]
        event = {"type": type, "reason": reason, "message": message}
        event["metadata"] = {"generateName": metadata["name"], "namespace": metadata["namespace"]}
        self.store.create(EVENT, event | {"involvedObject": {"uid": metadata["uid"]}})


def _validate(kind, body):
    if kind != JOB:
        return
    for index, container in enumerate(body["spec"]["template"]["spec"]["containers"]):
        if not container.get("image"):
            raise Invalid(
                f'Job.batch "{body["metadata"]["name"]}" is invalid: '
                f"spec.template.spec.containers[{index}].image: Required value"
            )
        policy = container.get("imagePullPolicy")
        if policy not in (None, "Always", "IfNotPresent", "Never"):
            raise Invalid(
                f'Job.batch "{body["metadata"]["name"]}" is invalid: '
                f"spec.template.spec.containers[{index}].imagePullPolicy: "
                f'Unsupported value: "{policy}"'
            )
