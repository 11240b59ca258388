"""A pod, reduced to the facts that decisions rest on."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

from sweeplet.api.attempt import Attempt
from sweeplet.api.containers import find_resources, is_sidecar
from sweeplet.api.model import Json
from sweeplet.api.names import (
    COMPLETION_INDEX_ANNOTATION,
    CONTAINER_ANNOTATION,
    FOLDERS_CONTAINER,
    QUEUE_ANNOTATION,
    WORKER_LABEL,
)
from sweeplet.api.ownership import owner_uid
from sweeplet.logs.metrics.whole_text import drop_runners_lines
from sweeplet.protocol.pod import (
    CANNOT_START,
    NEEDS_PYTHON,
    RUNNER_COMMAND,
    START_ERROR_CODE,
    TERMINATED_CODE,
)
from sweeplet.workload.observed.events import TRYING_AGAIN, ReasonMessage
from sweeplet.workload.observed.holding import Holding
from sweeplet.workload.observed.job import read_runner_version

_NO_PYTHON = re.compile(r"""["'`]python3["'`].{0,40}not found""")


class RunningInit(NamedTuple):
    """The init container that the trial's container waits for."""

    name: str
    since: datetime


@dataclass(frozen=True, kw_only=True, slots=True)
class ContainerExit:
    container: str
    code: int
    reason: str
    message: str
    at: datetime | None
    disturbance: ReasonMessage | None
    """What was being done to the pod when this was first seen."""
    unready: str | None = None
    """On a worker, what failed before the trial's own work could begin."""
    is_runners_word: bool = False
    """The runner did start, and it is the command that could not."""
    lacks_python: bool = False
    """The runner could not start, because the image has no `python3` or one that is too old."""

    @property
    def never_started(self) -> bool:
        return self.reason in ("StartError", "ContainerCannotRun")

    @property
    def vanished(self) -> bool:
        return self.reason in ("Unknown", "ContainerStatusUnknown")

    @property
    def was_refused_by_runtime(self) -> bool:
        """Whether it never started, and neither runc nor the runner blames its command."""
        is_explained = self.is_runners_word or self.lacks_python or self.unready
        return self.never_started and not (is_explained or 'exec: "' in self.message)

    @property
    def was_terminated(self) -> bool:
        """Whether its code is that of a SIGTERM."""
        return self.code == TERMINATED_CODE and self.reason != "OOMKilled"

    @property
    def is_clean(self) -> bool:
        return self.code == 0 and self.reason != "OOMKilled"


@dataclass(frozen=True, kw_only=True, slots=True)
class Pod:
    name: str
    uid: str
    resource_version: str
    job_uid: str | None
    rank: int
    container: str
    created_at: datetime
    node: str | None
    placed_at: datetime | None
    image_id: str | None
    resources: Json | None
    waiting_reason: ReasonMessage | None
    """Why it has no node, or why a container waits."""
    started_at: datetime | None
    exit: ContainerExit | None
    """The end of the trial's container."""
    running_init: RunningInit | None
    failed_init: ContainerExit | None
    others_run: bool
    lingers: bool
    """Another container has not ended, and is no native sidecar, which the kubelet would stop."""
    finished: bool
    """Its phase is Succeeded or Failed."""
    kubelet_reason: ReasonMessage | None
    """Why the kubelet ended or refused it."""
    has_kubelet_limits: bool
    """It has a disk limit or a probe. If the kubelet enforces one, only an Event may say so."""
    disruption: ReasonMessage | None
    disrupted_at: datetime | None
    deleted_at: datetime | None
    """The end of its grace period."""
    unreachable_since: datetime | None
    """When its node stopped answering."""
    stranded_since: datetime | None
    """When it lost its sandbox, if that was before the trial's container could start."""
    queue: str
    """For a worker, the annotation that lists its attempts."""
    is_worker: bool = False
    runner_version: int = 0
    """The protocol of its runner. With 0, it prints no end mark for an attempt of its own."""
    has_pre_stop: bool = False
    has_other_containers: bool = False
    holding: Holding | None = None
    gone: bool = False

    @property
    def adds_hours(self) -> bool:
        """Whether it holds resources, and nothing yet says until when."""
        return bool(self.holding and not (self.holding.until or self.gone))

    @property
    def lacks_python(self) -> bool:
        """Whether the runner could not start for lack of `python3`.

        CRI-O says so while the container waits, and containerd when it has failed to start.
        """
        if (init := self.failed_init) and init.container == FOLDERS_CONTAINER:
            return init.never_started and bool(_NO_PYTHON.search(init.message))
        if self.exit:
            return self.exit.lacks_python
        why = self.waiting_reason
        is_refused = why is not None and why.reason in ("CreateContainerError", "RunContainerError")
        return bool(why and is_refused and not self.running_init and _NO_PYTHON.search(why.message))

    @property
    def is_over(self) -> bool:
        return self.exit is not None or self.finished or self.gone

    @property
    def ends_by_itself(self) -> bool:
        return self.finished or (self.exit is not None and not self.lingers)

    @property
    def disturbance(self) -> ReasonMessage | None:
        if self.exit:
            return self.exit.disturbance
        return _disturbance(self.disruption, deleted=bool(self.deleted_at) or self.gone)

    def after(self, earlier: Self | None) -> Self:
        """Return this state, but with the exit and the start that were seen first.

        A pod that finished and was evicted later would otherwise look like one evicted in mid-run.
        Likewise, every deleted pod loses its sandbox, so only the state before tells of a reboot.
        """
        if earlier is None:
            return self
        return replace(
            self,
            exit=earlier.exit or self.exit,
            started_at=earlier.started_at or self.started_at,
            stranded_since=(earlier if self.deleted_at else self).stranded_since,
        )

    @classmethod
    def from_api(cls, body: Mapping[str, Any], *, gone: bool = False) -> Self:
        metadata, spec, status = body["metadata"], body["spec"], body.get("status") or {}
        # Webhooks may put their sidecars first.
        name = metadata.get("annotations", {}).get(CONTAINER_ANNOTATION, "")
        container: Json = next((c for c in spec["containers"] if c["name"] == name), {})
        inits = status.get("initContainerStatuses") or []
        statuses = {c["name"]: c for c in [*inits, *(status.get("containerStatuses") or ())]}
        sidecars = {c["name"] for c in spec.get("initContainers", ()) if is_sidecar(c)}
        own = statuses.get(name, {})
        state = own.get("state", {})
        conditions = {c["type"]: c for c in status.get("conditions") or ()}
        target = _condition(conditions, "DisruptionTarget", "True")
        disruption = _reason_message(target)
        deleted_at = _time(metadata.get("deletionTimestamp"))
        disturbance = _disturbance(disruption, deleted=bool(deleted_at) or gone)
        failed_init = _failed_init(c for c in inits if c["name"] not in sidecars)
        is_ending = status.get("phase") != "Pending" or disturbance or failed_init
        is_starting = "waiting" in state and not is_ending
        crashing = _crashing_sidecar(c for c in inits if is_starting and c["name"] in sidecars)
        return cls(
            name=metadata["name"],
            uid=metadata["uid"],
            resource_version=metadata.get("resourceVersion", ""),
            job_uid=owner_uid(body),
            rank=int(metadata.get("annotations", {}).get(COMPLETION_INDEX_ANNOTATION, 0)),
            container=name,
            created_at=datetime.fromisoformat(metadata["creationTimestamp"]),
            node=spec.get("nodeName"),
            placed_at=_time(
                (_condition(conditions, "PodScheduled", "True") or {}).get("lastTransitionTime")
            ),
            image_id=own.get("imageID") or None,
            resources=find_resources(spec, container) or None,
            waiting_reason=crashing or _waiting_reason(conditions, statuses),
            started_at=_time(
                (state.get("running") or state.get("terminated") or {}).get("startedAt")
            ),
            exit=_unwrap_runner_exit(_exit(own, disturbance), container),
            running_init=_running_init(status, sidecars),
            failed_init=failed_init,
            others_run=any(
                "running" in c.get("state", {}) for c in statuses.values() if c is not own
            ),
            lingers=any(
                "terminated" not in statuses.get(c["name"], {}).get("state", {})
                for c in spec["containers"]
                if c is not container
            ),
            finished=status.get("phase") in ("Succeeded", "Failed"),
            kubelet_reason=_reason_message(status),
            has_kubelet_limits=_has_kubelet_limits(spec, container),
            disruption=disruption,
            disrupted_at=_time((target or {}).get("lastTransitionTime")),
            deleted_at=deleted_at,
            unreachable_since=_unreachable_since(conditions, spec),
            stranded_since=_stranded_since(conditions, statuses.values()) if is_starting else None,
            queue=metadata.get("annotations", {}).get(QUEUE_ANNOTATION, ""),
            is_worker=WORKER_LABEL in metadata.get("labels", {}),
            runner_version=read_runner_version(body),
            has_pre_stop="preStop" in (container.get("lifecycle") or {}),
            has_other_containers=bool(sidecars or spec["containers"][1:]),
            holding=Holding.from_api(body),
            gone=gone,
        )


def find_attempt_pods(pods: Collection[Pod], attempts: Sequence[Attempt]) -> list[Pod | None]:
    """Return the last attempt's pods by rank. A Job that was suspended also has earlier pods."""
    used = {name for attempt in attempts for name in attempt.pod_names}

    def find(rank: int, name: str | None) -> Pod | None:
        if name:
            return next((pod for pod in pods if pod.name == name), None)
        times = [pod.created_at for pod in pods if pod.name in used and pod.rank == rank]
        unused = (pod for pod in pods if pod.rank == rank and pod.name not in used)
        new = (pod for pod in unused if all(pod.created_at >= at for at in times))
        return min(new, key=lambda pod: pod.created_at, default=None)

    return [find(rank, name) for rank, name in enumerate(attempts[-1].pod_names)]


def find_kubelet_kill(events: Iterable[Json], pod: Pod) -> ReasonMessage | None:
    """Return why the kubelet ended the trial's container, if the pod's Events say that it did."""
    own, killed, probe = f"spec.containers{{{pod.container}}}", False, None
    for event in events:
        reason = ReasonMessage(event.get("reason", ""), event.get("message", ""))
        if reason.reason == "Evicted":
            return reason
        if event["involvedObject"].get("fieldPath") == own:
            killed |= reason.reason == "Killing"
            if reason.reason == "Unhealthy" and not reason.message.startswith("Readiness"):
                probe = reason
    return probe if killed else None


def is_being_killed(events: Iterable[Json], pod: Pod) -> bool:
    """Whether the kubelet has begun to stop the trial's container. It says so before any hook."""
    own = f"spec.containers{{{pod.container}}}"
    return any(
        (event.get("reason"), event["involvedObject"].get("fieldPath")) == ("Killing", own)
        for event in events
    )


def _time(text: str | None) -> datetime | None:
    # A container that never started is given the epoch as its start.
    return datetime.fromisoformat(text) if text and not text.startswith("1970") else None


def _reason_message(source: Json | None) -> ReasonMessage | None:
    if source is None or not source.get("reason"):
        return None
    return ReasonMessage(source["reason"], source.get("message", ""))


def _condition(conditions: Json, name: str, status: str) -> Json | None:
    condition: Json | None = conditions.get(name)
    return condition if condition and condition["status"] == status else None


def _disturbance(disruption: ReasonMessage | None, *, deleted: bool) -> ReasonMessage | None:
    return disruption or (ReasonMessage("", "The pod was deleted") if deleted else None)


def _exit(container: Json, disturbance: ReasonMessage | None = None) -> ContainerExit | None:
    if (terminated := container.get("state", {}).get("terminated")) is None:
        return None
    return ContainerExit(
        container=container["name"],
        code=terminated["exitCode"],
        reason=terminated.get("reason", ""),
        message=terminated.get("message", ""),
        at=_time(terminated.get("finishedAt")),
        disturbance=disturbance,
    )


def _unwrap_runner_exit(end: ContainerExit | None, container: Json) -> ContainerExit | None:
    """Return a container's exit as it would have been without the runner.

    A command that the runner cannot start becomes a StartError, and the runner's own lines are
    dropped from the message.
    """
    if end is None or container.get("command", [])[: len(RUNNER_COMMAND)] != RUNNER_COMMAND:
        return end
    if end.code == START_ERROR_CODE and end.message.startswith(CANNOT_START):
        message = end.message.removeprefix(CANNOT_START)
        end = replace(end, reason="StartError", message=message, is_runners_word=True)
        return replace(end, lacks_python=message.startswith(NEEDS_PYTHON))
    if end.never_started and _NO_PYTHON.search(end.message):
        return replace(end, message=NEEDS_PYTHON, lacks_python=True)
    return replace(end, message=drop_runners_lines(end.message))


def _waiting_reason(conditions: Json, statuses: Json) -> ReasonMessage | None:
    reasons = [_reason_message(_condition(conditions, "PodScheduled", "False"))]
    reasons += [_reason_message(each.get("state", {}).get("waiting")) for each in statuses.values()]
    routine = ("ContainerCreating", "PodInitializing")
    return next((reason for reason in reasons if reason and reason.reason not in routine), None)


def _crashing_sidecar(sidecars: Iterable[Json]) -> ReasonMessage | None:
    """Return why a sidecar keeps ending before it is up. The kubelet seldom shows it as waiting."""
    for each in sidecars:
        if each.get("restartCount", 0) > 1 and not each.get("started"):
            if "running" in each.get("state", {}):
                return ReasonMessage(TRYING_AGAIN, f"Sidecar {each['name']} is not up yet")
            words = f"Sidecar {each['name']} keeps ending before it is up"
            if end := _exit(each) or _exit(each | {"state": each.get("lastState", {})}):
                words += f": {end.message}" if end.never_started else f", with code {end.code}"
            return ReasonMessage("CrashLoopBackOff", words)
    return None


def _failed_init(inits: Iterable[Json]) -> ContainerExit | None:
    return next((end for end in map(_exit, inits) if end and end.code), None)


def _running_init(status: Json, sidecars: set[str]) -> RunningInit | None:
    for init in status.get("initContainerStatuses") or ():
        since = init.get("state", {}).get("running", {}).get("startedAt")
        if init["name"] in sidecars:
            if init.get("started"):
                continue
            if init.get("restartCount"):  # It may fail its startup probe again and again.
                since = status.get("startTime")
        if at := _time(since):
            return RunningInit(init["name"], at)
    return None


def _has_kubelet_limits(spec: Json, own: Json) -> bool:
    limits = (c.get("resources", {}).get("limits", {}) for c in spec["containers"])
    return (
        any("ephemeral-storage" in limit for limit in limits)
        or any("sizeLimit" in volume.get("emptyDir", {}) for volume in spec.get("volumes", ()))
        or bool(own.keys() & {"livenessProbe", "startupProbe"})
    )


def _unreachable_since(conditions: Json, spec: Json) -> datetime | None:
    """Return when the pod's node stopped answering.

    Only the node controller marks a pod unready while all its containers are ready.
    """
    unready = _condition(conditions, "Ready", "False")
    if (
        unready
        and _condition(conditions, "ContainersReady", "True")
        and "readinessGates" not in spec
    ):
        return _time(unready.get("lastTransitionTime"))
    return None


def _stranded_since(conditions: Json, containers: Iterable[Json]) -> datetime | None:
    """Return since when the pod has had no sandbox, though a container was created in one."""
    lost = _condition(conditions, "PodReadyToStartContainers", "False")
    if lost and any(each.get("containerID") for each in containers):
        return _time(lost.get("lastTransitionTime"))
    return None
