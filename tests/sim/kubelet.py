"""One pod's life on a node, with the states that a real kubelet reports, in their order."""

import asyncio
import contextlib
import functools
import itertools
import math

from sweeplet.kube.api import POD, NotFound
from tests.sim import inheritance, runner
from tests.sim.process import OutOfMemory, Process
from tests.sim.worker import Worker, is_worker

BAD_IMAGE = "localhost/no-such-image:1"
NO_PYTHON = "localhost/no-python:1"
BAD_COMMAND = "/no/such/command"
RECOVERING_COMMAND = "/crashes/twice/and/then/loads/for/200s"
_INITIALIZING = {"waiting": {"reason": "PodInitializing"}}
_SANDBOX = "PodReadyToStartContainers"


class Node:
    def __init__(self, name):
        self.name = name
        self.reachable = asyncio.Event()
        self.reachable.set()
        self.refusals = 0
        self.room = math.inf
        """For how many pods."""
        self.lacks_image = False
        self.digest = "0"


class PodLife:
    def __init__(self, cluster, pod):
        self.cluster, self.store, self.loop = cluster, cluster.store, cluster.loop
        self.body = pod
        self.name = pod["metadata"]["name"]
        self.job = self.index = None
        self.is_tracked = True
        """Its Job will count its end."""
        self.node = None
        self.unheard_since = math.inf
        """When its node first went silent."""
        self.placed_at = self.ended_at = self.reported_end_at = math.inf
        self.is_end_exact = False
        """Its status will say when it really ended."""
        self.is_stranded = False
        """A reboot has left it Pending, and its kubelet will neither start nor end it."""
        self.final_phase_seconds = 0.3
        """If it ends in an init container, how long it stays Pending without a sandbox."""
        self.unsent = None
        """While it is out of touch, the status that it has yet to write."""
        self.start_error = None
        """What the runtime says in place of starting the trial's container."""
        self.process = None
        self.init_processes = {}
        self.annotated = asyncio.Event()
        self._container = pod["spec"]["containers"][0]
        self._sidecars = [c["name"] for c in pod["spec"]["containers"][1:]]
        self._native_sidecars = []
        self._inits = {}
        self._interrupt = self.loop.create_future()
        self._started_at = self._finished_at = None
        self._conditions = {}
        self._verdict = {}
        self.task = self.loop.create_task(self._live())

    @functools.cached_property
    def digest(self):
        """That of the image which its node had, or pulled, when it started."""
        if self._container.get("imagePullPolicy") == "Always":
            assert self.cluster.has_registry, "there is nowhere to pull from"
            self.node.digest = self.cluster.pushed or self.node.digest
        return self.node.digest

    @property
    def _is_pull_refused(self):
        return self._container.get("imagePullPolicy") == "Always" and self.cluster.refuses_pulls

    @property
    def is_running(self):
        return self.process is not None and not self.process.ended

    @property
    def holds_room(self):
        return self.body["status"]["phase"] in ("Pending", "Running")

    def can_execute(self, command):
        return command != [BAD_COMMAND]

    def process_of(self, container):
        own = container == self._container["name"]
        return self.process if own else self.init_processes.get(container)

    def report_readiness(self):
        """Nothing here ever opens a readiness gate."""
        if self.body["spec"].get("readinessGates"):
            self.set_condition("Ready", "False", "ReadinessGatesNotReady")
        else:
            self.set_condition("Ready", "True")

    def interrupt(self, how="SIGTERM"):
        if not self._interrupt.done():
            self._interrupt.set_result(how)

    def lose_touch(self, seconds):
        """It goes on, but writes no status and does not hear of its deletion."""

        def catch_up():
            status, self.unsent = self.unsent, None
            self._write(status)

        self.unsent = {}
        self.loop.call_later(seconds, catch_up)

    def kill_by_kubelet(self, reason, message, *, disruption):
        """The kubelet says why only with the pod's final phase, after the container's exit."""
        if self.node and not self._interrupt.done():
            self._verdict = {"reason": reason, "message": message, "disruption": disruption}
            self.cluster.complain(self.body, reason, message)
            self.interrupt()

    def set_condition(self, kind, status, reason="", message=""):
        self._note_condition(kind, status, reason, message)
        self._write({})

    def _note_condition(self, kind, status, reason="", message=""):
        self._conditions[kind] = {
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "lastTransitionTime": self.loop.stamp(),
        }

    def delete(self, *, force=False):
        with contextlib.suppress(NotFound):
            self.store.delete(POD, self.body["metadata"]["namespace"], self.name, force=force)

    async def _live(self):
        if await self._schedule():
            await self.node.reachable.wait()
            self.set_condition(_SANDBOX, "False")
            phase = await self._start_and_run()
            await asyncio.sleep(1)
            await self._stop_native_sidecars()
            await self.node.reachable.wait()
            self._note_condition(_SANDBOX, "False")
            if self.init_processes and not self.process:
                self._write({})
                await asyncio.sleep(self.final_phase_seconds)
                await self.node.reachable.wait()
            if self._verdict.pop("disruption", False):
                self._conditions["DisruptionTarget"] = {
                    "type": "DisruptionTarget",
                    "status": "True",
                    "reason": "TerminationByKubelet",
                }
            if phase == "Succeeded" and self._verdict.get("reason") == "Evicted":
                self._verdict = {}  # A real kubelet forgets that it was the one to end this pod.
            self.reported_end_at = self.loop.time()
            self._write({"phase": "Failed" if self._verdict else phase, **self._verdict})
            await asyncio.sleep(0.3)
            if "deletionTimestamp" in self.body["metadata"]:
                self.delete()

    async def _schedule(self):
        while (node := self.cluster.node_for(self.body)) is None:
            if "PodScheduled" not in self._conditions:
                message = "0/2 nodes are available"
                self.set_condition("PodScheduled", "False", "Unschedulable", message)
            if await self._interrupted_within(5):
                return False
        self.node, self.placed_at = node, self.loop.time()
        self.store.change(POD, self.body, {"spec": {"nodeName": node.name}})
        self.set_condition("PodScheduled", "True")
        return True

    async def _start_and_run(self):
        if self.node.refusals:
            self.node.refusals -= 1
            self._verdict = {"reason": "OutOfcpu", "message": "Pod was rejected"}
            return "Failed"
        if not await self._initialize():
            return "Failed"
        await self._report_state({"waiting": {"reason": "ContainerCreating"}})
        is_out_of_reach = self.node.lacks_image or self._is_pull_refused
        if (image := self._container["image"]).startswith(BAD_IMAGE) or is_out_of_reach:
            message = f'Back-off pulling image "{image}": ErrImagePull: {image}: not found'
            await self._report_state(
                {"waiting": {"reason": "ImagePullBackOff", "message": message}}
            )
            await self._interrupt
        if await self._interrupted_within(self.cluster.start_seconds):
            await self._strand_if_rebooted()
            return await self._exit(137, "ContainerStatusUnknown")
        if why := self.start_error or self._refuse_command():
            self._started_at = "1970-01-01T00:00:00Z"
            return await self._exit(128, "StartError", why)
        await self.node.reachable.wait()
        code, reason = await self._run()
        self._finished_at = self.loop.stamp() if reason != "Unknown" else None
        self.ended_at, self.is_end_exact = self.loop.time(), bool(self._finished_at)
        if self.process.unreported_seconds:
            await asyncio.sleep(self.process.unreported_seconds)
        return await self._exit(code, reason, self.process.termination_message)

    def _refuse_command(self):
        command = self._container.get("command")
        if command and command[0] == "python3" and self._container["image"] == NO_PYTHON:
            return 'exec: "python3": executable file not found in $PATH'
        if not self.can_execute(command):
            return f'exec: "{command[0]}": stat {command[0]}: no such file or directory'
        return None

    async def _initialize(self):
        """Run the init containers in turn. Returns whether the pod's containers may start."""
        containers = self.body["spec"].get("initContainers", ())
        self._inits = {container["name"]: _INITIALIZING for container in containers}
        own = {"name": self._container["name"], "state": _INITIALIZING}
        for container in containers:
            self._write_inits({}, containerStatuses=[own])
            if await self._interrupted_within(self.cluster.start_seconds):
                await self._strand_if_rebooted()
                return False
            await self.node.reachable.wait()
            self._note_condition(_SANDBOX, "True")
            name, started = container["name"], {"startedAt": self.loop.stamp()}
            if container.get("restartPolicy") == "Always":
                crashes = container.get("command") in ([BAD_COMMAND], [RECOVERING_COMMAND])
                if crashes and not await self._crash_until_up(container):
                    return False
                self._native_sidecars.append(name)
                self._write_inits({name: {"running": started}})
                continue
            if container.get("command", [""])[0] == "python3" and container["image"] == NO_PYTHON:
                end = {"exitCode": 128, "reason": "StartError", "message": self._refuse_command()}
                self._write_inits({name: {"terminated": end | {"finishedAt": self.loop.stamp()}}})
                return False
            process = Process(self.loop, self.body, container, self.cluster.volumes)
            self.init_processes[name] = process
            self._write_inits({name: {"running": started}})
            if name == inheritance.CONTAINER and container["command"][0] == "sh":
                folder = container["volumeMounts"][0]["subPath"]
                copy = inheritance.inherit(process, self.cluster.volumes, folder)
                running = self.loop.create_task(copy)
            else:
                running = self.loop.create_task(self.cluster.initializer(process))
            code, reason = await self._await_exit(process, running)
            await self.node.reachable.wait()
            end = {"exitCode": code, "reason": reason, "message": process.last_words(code)}
            self._write_inits(
                {name: {"terminated": started | end | {"finishedAt": self.loop.stamp()}}}
            )
            if code or self._interrupt.done():
                return False
        return True

    async def _crash_until_up(self, container):
        """Returns whether the sidecar came up. Between tries it is mostly shown as ended."""
        why = f'exec: "{BAD_COMMAND}": no such file or directory'
        end = {"terminated": {"exitCode": 128, "reason": "StartError", "message": why}}
        waits = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": end}
        runs = {"state": {"running": {"startedAt": self.loop.stamp()}}}
        turns = itertools.cycle([waits, {"state": end}, runs, {"state": end}])
        if container["command"] == [RECOVERING_COMMAND]:
            turns = [{"state": end}] * 4 + [runs] * 20
        for turn, shown in enumerate(turns):
            own = {"name": container["name"], "restartCount": min(turn // 2, 3), "started": False}
            self._write({"initContainerStatuses": [own | shown]})
            if await self._interrupted_within(10):
                return False
        return True

    async def _strand_if_rebooted(self):
        """After a reboot with none of its work running, the pod stays Pending until it is deleted.

        If it has had no init container, the power went just before its own could be started.
        """
        if self._interrupt.result() != "power":
            return
        await self.node.reachable.wait()
        self.is_stranded = True
        self._note_condition(_SANDBOX, "False")
        lost = {"terminated": {"exitCode": 255, "reason": "Unknown"}}
        own = {"name": self._container["name"], "state": _INITIALIZING}
        if all("waiting" in state for state in self._inits.values()):
            own |= {"state": {"waiting": {}}, "containerID": "created"}
        self._write_inits(dict.fromkeys(self._native_sidecars, lost), containerStatuses=[own])
        self._native_sidecars = []
        while "deletionTimestamp" not in self.body["metadata"]:
            self._interrupt = self.loop.create_future()
            if await self._interrupt == "SIGTERM":
                return

    async def _stop_native_sidecars(self):
        if self._native_sidecars:
            await asyncio.sleep(2)
            await self.node.reachable.wait()
            self.ended_at = self.loop.time()
            end = {
                "terminated": {"exitCode": 143, "reason": "Error", "finishedAt": self.loop.stamp()}
            }
            self._write_inits(dict.fromkeys(self._native_sidecars, end))

    def _write_inits(self, changed, **status):
        self._inits |= changed
        inits = [{"name": n, "state": s, "started": "running" in s} for n, s in self._inits.items()]
        inits = [c if "waiting" in c["state"] else c | {"containerID": c["name"]} for c in inits]
        self._write({"initContainerStatuses": inits, **status})

    async def _run(self):
        self._started_at = self.loop.stamp()
        self._note_condition(_SANDBOX, "True")
        if deadline := self.body["spec"].get("activeDeadlineSeconds"):
            self.loop.call_later(deadline, self._pass_deadline)
        self.process, program = self._spawn()
        running = self.loop.create_task(program)
        done, _ = await asyncio.wait([running], timeout=0.1)
        if not done:  # The kubelet never sees a very short run.
            self.set_condition("ContainersReady", "True")
            self._write_state({"running": {"startedAt": self._started_at}})
            if self.body["spec"].get("readinessGates"):
                self.report_readiness()
        return await self._await_exit(self.process, running)

    def _spawn(self):
        if is_worker(self._container):
            self.cluster.workers.append(worker := Worker(self, self._container))
            return worker, worker.work_through_queue()
        process = Process(self.loop, self.body, self._container, self.cluster.volumes)
        process.digest = self.digest
        if self._container["name"] == "sweeplet-install":
            return process, self.cluster.initializer(process)
        if self._container["name"] == "clean":
            return process, self.cluster.cleaner(process)
        if self._container["name"] == "check":
            return process, self.cluster.checker(process)
        if self._container["name"] == "notify":
            return process, self.cluster.webhook.take(process)
        self.cluster.on_start(self)
        self.cluster.processes.append(process)
        process.network = self.cluster.network
        if runner.wraps(self._container):
            return process, runner.run(self, process)
        return process, process.run(self.cluster.trainer)

    async def _await_exit(self, process, running):
        code, reason = await self._await_code(process, running)
        process.ended = True
        process.notify()
        await asyncio.sleep(0.5)
        return code, reason

    async def _await_code(self, process, running):
        if not running.done():
            await asyncio.wait([running, self._interrupt], return_when="FIRST_COMPLETED")
        if not running.done() and self._interrupt.result() == "SIGTERM":
            await asyncio.wait(
                [running, self.loop.create_task(self.node.reachable.wait())],
                return_when="FIRST_COMPLETED",
            )
        if running.cancel():
            if self._interrupt.result() == "power":
                return 255, "Unknown"
            await asyncio.sleep(process.foreground.sigterm_seconds)
            code = process.foreground.sigterm_exit_code
            if runner.wraps(process.container):
                code = runner.end(self, process, code, terminated=True)
        elif isinstance(running.exception(), OutOfMemory):
            return running.exception().code, "OOMKilled"
        else:
            code = running.result() or 0
        return code, "Error" if code else "Completed"

    def _pass_deadline(self):
        self.kill_by_kubelet("DeadlineExceeded", "Pod was active too long", disruption=False)

    async def _exit(self, code, reason, message=""):
        await self.node.reachable.wait()
        self._conditions.pop("ContainersReady", None)
        terminated = {"exitCode": code, "reason": reason, "message": message}
        terminated["startedAt"] = self._started_at
        terminated["finishedAt"] = self._finished_at or self.loop.stamp()
        if self._sidecars and not self._interrupt.done():
            self._write_state({"terminated": terminated})
            await self._interrupt
        self._sidecars = []
        await self._report_state({"terminated": terminated})
        return "Failed" if code else "Succeeded"

    async def _interrupted_within(self, seconds):
        done, _ = await asyncio.wait([self._interrupt], timeout=seconds)
        return bool(done)

    async def _report(self, status):
        await self.node.reachable.wait()
        self._write(status)

    async def _report_state(self, state):
        await self.node.reachable.wait()
        self._write_state(state)

    def _write_state(self, state):
        own = {"name": self._container["name"], "state": state}
        if "waiting" in state:
            self._write({"containerStatuses": [own]})
            return
        name = f"{self._container['image']}@" if self.cluster.has_registry else ""
        own["imageID"] = "" if self._is_pull_refused else f"{name}sha256:{self.digest}"
        others = [{"name": name, "state": {"running": {}}} for name in self._sidecars]
        self._write({"phase": "Running", "containerStatuses": [*others, own]})

    def _write(self, status):
        if self.unsent is not None:
            self.unsent |= status
            return
        conditions = list(self._conditions.values())
        self.store.change(POD, self.body, {"status": status | {"conditions": conditions}})
