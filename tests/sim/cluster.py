"""The rest of Kubernetes: the scheduler, quotas, the nodes, and their faults."""

import asyncio
import itertools
import math

from sweeplet.kube.api import EVENT, JOB, POD, ApiError, Forbidden, Invalid, NotFound
from tests.sim.job_controller import JobController
from tests.sim.kubelet import Node, PodLife
from tests.sim.peers import Network
from tests.sim.restore_check import check_directories
from tests.sim.store import Store
from tests.sim.webhook import Webhook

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
        self.has_registry = True
        self.refuses_pulls = False
        """Without one, images are loaded onto the nodes, and their IDs cannot be pulled."""
        self.pushed = None
        """The digest behind every tag in the registry, once a test has pushed one."""
        self.pods = {}
        self.processes = []
        self.workers = []
        self.on_begin = lambda process: None
        """Called when a worker begins an attempt."""
        self.on_start = lambda life: None
        """Called when the trial's container starts in a pod."""
        self.volumes = {}
        self.start_seconds = 0.7
        self.quota_is_full = False
        self.scripts_serve = False
        self.pod_quota = math.inf
        """The most pods that have not ended."""
        self.count_quotas = {}
        """The most Jobs or pods that may exist, finished or not, by kind."""
        self.suspends_new_jobs = False
        self.node_turns = itertools.count()
        self.network = Network(self)
        self.webhook = Webhook()
        self._jobs = JobController(self)

    async def cleaner(self, process):
        """What a clean-up Job runs: `rm -rf` on a claim."""
        (mount,) = process.container["volumeMounts"]
        self.volumes.pop(mount["subPath"], None)  # Only a trial's directory holds files of its own.
        for path in process.argv[2:]:
            await process.work(0.2)
            self.volumes.pop(path.replace(mount["mountPath"], mount["subPath"]), {}).clear()

    async def checker(self, process):
        await check_directories(process, self)

    def add_nodes(self, total):
        for name in (f"node{number}" for number in range(1, total + 1)):
            self.nodes.setdefault(name, Node(name))

    def node_for(self, pod):
        if pod["spec"].get("nodeSelector"):
            return None
        affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
        required = str(affinity.get("requiredDuringSchedulingIgnoredDuringExecution"))
        nodes = [n for n in self.nodes.values() if n.reachable.is_set() and n.name not in required]
        nodes = [n for n in nodes if sum(life.holds_room for life in self._on(n)) < n.room]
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
            for life in self._on(node):
                life.unheard_since = min(life.unheard_since, self.loop.time())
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
        lives = [x for x in self._on(node) if x.holds_room]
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

    # --- pods ---

    def _on_change(self, kind, old, body, deleted):
        if kind == JOB and not deleted:
            if old is None and self.suspends_new_jobs:
                self.loop.call_soon(self.store.change, JOB, body, {"spec": {"suspend": True}})
            self._jobs.on_job(old, body)
        elif kind == POD and old is not None:
            life = self.pods[body["metadata"]["name"]]
            life.body = body
            life.annotated.set()
            if "deletionTimestamp" in body["metadata"] and life.unsent is None:
                life.interrupt()
            if deleted:
                del self.pods[life.name]
            if deleted or not life.holds_room:
                self._jobs.on_pod_end(life)

    def check_pod_quota(self):
        if self.quota_is_full or sum(x.holds_room for x in self.pods.values()) >= self.pod_quota:
            raise Forbidden("pods is forbidden: exceeded quota")

    def start_pod(self, pod):
        life = self.pods[pod["metadata"]["name"]] = PodLife(self, pod)
        return life

    def run_pod(self, manifest):
        """A pod that has no Job."""
        return self.start_pod(self.store.create(POD, manifest)).body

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
