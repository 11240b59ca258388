"""Apply: the operator's writes. Each result goes into the cache, ahead of the watch."""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from sweeplet.api.experiment import ExperimentStatus
from sweeplet.api.model import Json, Metadata
from sweeplet.api.names import QUEUE_ANNOTATION
from sweeplet.api.ownership import owner_uid
from sweeplet.api.trial import Trial, TrialStatus
from sweeplet.controller.cache.sync import CacheSync
from sweeplet.controller.reconcile.prerequisites import Prerequisites
from sweeplet.controller.reconcile.pruned_fields import PrunedFields
from sweeplet.controller.telemetry import log_config, metrics
from sweeplet.kube.api import (
    EVENT,
    EXPERIMENT,
    JOB,
    POD,
    TRIAL,
    Api,
    ApiError,
    Conflict,
    Forbidden,
    Kind,
    NotFound,
)
from sweeplet.plan.actions import (
    Action,
    CreateJob,
    CreateTrial,
    DeleteJob,
    DeletePods,
    MarkExperiment,
    MarkTrial,
    RestoreStatus,
    StoreRequest,
    WriteQueue,
    WriteStatus,
)
from sweeplet.plan.status.events import (
    Event,
    describe_trial_decision,
    find_ended_attempt,
    list_experiment_events,
    list_trial_events,
)
from sweeplet.terminal_text import one_line
from sweeplet.workload.observed.pod import Pod


class NameTaken(ApiError):
    pass


class Writer:
    def __init__(self, api: Api, sync: CacheSync, *, now: Callable[[], datetime]) -> None:
        self._api, self._sync, self._now = api, sync, now
        self._prerequisites = Prerequisites(api)
        self.pruned = PrunedFields()

    async def perform(self, action: Action) -> None:
        match action:
            case WriteStatus(trial, status):
                await self._write_status(TRIAL, trial.metadata, status.to_json())
                _record_telemetry(trial, status)
                await self._emit_events(
                    TRIAL, trial.metadata, list_trial_events(trial.status, status)
                )
            case StoreRequest(trial, annotation, request):
                taken = {"annotations": {annotation: None}}
                await self._patch(TRIAL, trial.metadata, taken, spec={"request": request.to_json()})
            case CreateJob():
                await self._create_job(action)
            case CreateTrial(manifest):
                await self.create(TRIAL, manifest)
            case DeleteJob(job):
                await self._look_again(self._sync.cache.pods.find(job.uid))
                with contextlib.suppress(NotFound, Conflict):
                    await self._api.delete(JOB, self._sync.namespace, job.name, uid=job.uid)
                self._sync.cache.jobs.remove(job.uid)
                log_config.log_decision(JOB.name, self._sync.namespace, job.name, "Deleted")
            case DeletePods(pods):
                await self._delete_pods(pods)
            case WriteQueue(pod, queue):
                metadata = Metadata(
                    name=pod.name,
                    namespace=self._sync.namespace,
                    uid=pod.uid,
                    resource_version=pod.resource_version,
                )
                text = json.dumps(queue, separators=(",", ":"))
                await self._patch(POD, metadata, {"annotations": {QUEUE_ANNOTATION: text}})
            case RestoreStatus(metadata, saved):
                await self._write_status(TRIAL, metadata, saved)
            case MarkTrial(metadata, annotations, owner):
                owners = {"ownerReferences": [owner]} if owner else {}
                await self._patch(TRIAL, metadata, {"annotations": annotations, **owners})
            case MarkExperiment(metadata, annotations, owner):
                if owner:
                    await self._prerequisites.adopt_all(metadata.namespace, owner)
                    self._sync.force_resync()  # Or a Trial that the watch missed seems deleted.
                await self._patch(EXPERIMENT, metadata, {"annotations": annotations})

    async def write_experiment(
        self, metadata: Metadata, before: ExperimentStatus, after: ExperimentStatus
    ) -> None:
        await self._write_status(EXPERIMENT, metadata, after.to_json())
        events = list(list_experiment_events(before, after))
        for event in events:
            log_config.log_decision(EXPERIMENT.name, metadata.namespace, metadata.name, *event[:2])
        await self._emit_events(EXPERIMENT, metadata, events)

    async def create(self, kind: Kind, manifest: Json) -> None:
        """Create an object. Names are deterministic, so finding our own in place is a success."""
        namespace, name = self._sync.namespace, manifest["metadata"]["name"]
        try:
            body = await self._api.create(kind, manifest)
            log_config.log_decision(kind.name, namespace, name, "Created")
        except Conflict:
            body = await self._api.get(kind, namespace, name)
            if owner_uid(body) != owner_uid(manifest) or "deletionTimestamp" in body["metadata"]:
                self._sync.update(kind, body)  # It may be one to adopt.
                raise NameTaken(_explain_taken_name(kind, body)) from None
        self._sync.update(kind, body)

    async def _create_job(self, action: CreateJob) -> None:
        if action.code:
            await self._prerequisites.require_code(self._sync.namespace, action.code)
        manifest = action.manifest
        try:
            for config_map in action.config_maps:
                await self._prerequisites.ensure_config_map(config_map)
        except Forbidden:
            if action.without_runner is None:
                raise
            manifest = action.without_runner
        for record in action.records:
            await self._prerequisites.ensure_config_map(record, required=False)
        if action.service:
            await self._prerequisites.ensure_service(action.service)
        await self.create(JOB, manifest)

    async def _look_again(self, pods: Iterable[Pod]) -> None:
        """Read those that seem to run. Once deleted, an end that the watch missed is lost."""
        for name in [pod.name for pod in pods if not pod.is_over]:
            with contextlib.suppress(ApiError):
                await self._sync.refetch(POD, name)

    async def _delete_pods(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            with contextlib.suppress(NotFound, Conflict):
                await self._api.delete(POD, self._sync.namespace, pod.name, uid=pod.uid)
            # Or it would be deleted again until the watch caught up.
            self._sync.cache.stale.add((POD, pod.name))
            log_config.log_decision(POD.name, self._sync.namespace, pod.name, "Deleted")

    async def _patch(self, kind: Kind, metadata: Metadata, changes: Json, **parts: Json) -> None:
        patch = {"metadata": _precondition(metadata) | changes, **parts}
        with self._stale_on_error(kind, metadata.name):
            self._sync.update(kind, await self._api.patch(kind, patch))

    async def _write_status(self, kind: Kind, metadata: Metadata, status: Json) -> None:
        body = {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": _precondition(metadata),
            "status": status,
        }
        with self._stale_on_error(kind, metadata.name):
            stored = await self._api.replace(kind, body, status=True)
        self._sync.update(kind, stored)
        if self.pruned.compare(kind, status, stored.get("status", {})):
            # Memory stands in for the CRD, or every plan would make the same write again.
            self._sync.cache.table(kind).put(stored | {"status": status}, amend=True)

    @contextlib.contextmanager
    def _stale_on_error(self, kind: Kind, name: str) -> Iterator[None]:
        """Have the object read again if the write fails, since the cache may then be behind."""
        try:
            yield
        except ApiError:
            self._sync.cache.stale.add((kind, name))
            raise

    async def _emit_events(self, kind: Kind, about: Metadata, events: Iterable[Event]) -> None:
        for event in events:
            message, now = one_line(event.message, 1000), f"{self._now():%FT%TZ}"
            body = {
                "apiVersion": EVENT.api_version,
                "kind": EVENT.name,
                "metadata": {"generateName": f"{about.name}.", "namespace": about.namespace},
                "involvedObject": {
                    "apiVersion": kind.api_version,
                    "kind": kind.name,
                    "namespace": about.namespace,
                    "name": about.name,
                    "uid": about.uid,
                },
                "type": "Warning" if event.warning else "Normal",
                "reason": event.reason,
                "message": message,
                "source": {"component": "sweeplet"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
            with contextlib.suppress(ApiError):  # The status has it all; an Event is a courtesy.
                await self._api.create(EVENT, body)


def _explain_taken_name(kind: Kind, holder: Json) -> str:
    """Say who holds the name. A Trial may hold results, so deleting it is never advised."""
    name = holder["metadata"]["name"]
    if kind != TRIAL or "deletionTimestamp" in holder["metadata"]:
        return f"the name is held by another {kind.name}. Waiting for {name} to be deleted"
    if owner_uid(holder):
        why = "belongs to another Experiment. If that was deleted, this passes by itself. Otherwise"
    else:
        why = "lacks this Experiment's label, or does not fit its objectives and parameters. So"
    return f"the Trial {name} {why} apply this Experiment under another name"


def _record_telemetry(trial: Trial, after: TrialStatus) -> None:
    if ended := find_ended_attempt(trial.status, after):
        metrics.ATTEMPTS.labels(ended.outcome).inc()
    if decision := describe_trial_decision(trial.status, after):
        log_config.log_decision(
            TRIAL.name, trial.metadata.namespace, trial.metadata.name, *decision[:2]
        )


def _precondition(metadata: Metadata) -> Json:
    return {
        "name": metadata.name,
        "namespace": metadata.namespace,
        "resourceVersion": metadata.resource_version,
    }
