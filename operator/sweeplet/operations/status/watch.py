"""Following an Experiment: its Trials are listed once and then watched, and it is polled.

The Experiment is read after the Trials are looked at. That is the protocol's order: once no request
is on its way, `Finished` can be believed.
"""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from sweeplet.api.experiment import Experiment, ExperimentReason
from sweeplet.api.model import Json
from sweeplet.api.names import REQUEST_ANNOTATIONS
from sweeplet.api.ownership import owner_uid
from sweeplet.api.trial import INACTIVE, Trial
from sweeplet.kube.api import EXPERIMENT, TRIAL, ApiError, Expired, WatchableApi
from sweeplet.operations.cluster.lookup import parse_object
from sweeplet.operations.errors import Missing, Outage, translate_api_error

POLL = 1.0
# An API server that has just started may, for a moment, know neither our rights nor our kinds.
_ERRORS_TOLERATED_AFTER_OUTAGE = 10


@dataclass(frozen=True, kw_only=True)
class WatchState:
    experiment: Experiment
    active: tuple[Trial, ...] = ()
    """The trials that wait, run, or have been asked for something."""
    recoveries: int = 0
    outage: str | None = None
    """Why all this may be out of date."""
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def is_over(self) -> bool:
        status = self.experiment.status
        if self.outage or status.observed_generation != self.experiment.metadata.generation:
            return False
        is_asked = any(trial.is_asked for trial in self.active)
        return is_invalid(self.experiment) or (status.holds("Finished") and not is_asked)


def is_invalid(experiment: Experiment) -> bool:
    stalls = (c for c in experiment.status.conditions if (c.type, c.status) == ("Stalled", "True"))
    invalid = (ExperimentReason.INVALID_SPEC, ExperimentReason.UNREADABLE)
    return any(stall.reason in invalid for stall in stalls)


async def follow(api: WatchableApi, experiment: Experiment) -> AsyncGenerator[WatchState]:
    """The current state, and then the state after each poll."""
    name, namespace = experiment.metadata.name, experiment.metadata.namespace
    trials, state, tolerated = _TrialWatcher(api, experiment), WatchState(experiment=experiment), 0
    try:
        while True:
            try:
                await trials.keep_watching()
                active = tuple(trial for _, trial in sorted(trials.active.items()))
                current = parse_object(Experiment, await api.get(EXPERIMENT, namespace, name))
            except ApiError as cause:
                error = translate_api_error(cause)
                if isinstance(error, Missing):
                    raise Missing(f"{name} was deleted") from None
                tolerated = (
                    _ERRORS_TOLERATED_AFTER_OUTAGE if isinstance(error, Outage) else tolerated - 1
                )
                if tolerated < 0:
                    raise
                await trials.stop_watching()
                state = replace(state, outage=str(cause), now=datetime.now(UTC))
            else:
                if current.metadata.uid != experiment.metadata.uid:
                    raise Missing(f"{name} was deleted, and another has taken its name")
                recoveries = sum(trials.disruptions.values())
                state = WatchState(experiment=current, active=active, recoveries=recoveries)
            yield state
            await asyncio.sleep(POLL)
    finally:
        await trials.stop_watching()


class _TrialWatcher:
    """Keeps the active Trials, and of the others only a count of disruptions, to stay cheap."""

    def __init__(self, api: WatchableApi, experiment: Experiment) -> None:
        self.active: dict[int, Trial] = {}
        self.disruptions: dict[int, int] = {}
        self._api, self._experiment = api, experiment
        self._namespace = experiment.metadata.namespace
        self._fields = f"spec.experiment={experiment.metadata.name}"
        self._version: str | None = None
        self._watch: asyncio.Task[None] | None = None

    async def keep_watching(self) -> None:
        if self._watch and self._watch.done():
            ended, self._watch = self._watch, None
            ended.result()
        if self._version is None:
            self.active, self.disruptions = {}, {}
            async for page in self._api.list(TRIAL, self._namespace, fields=self._fields):
                for body in page.items:
                    self._apply_event(body, deleted=False)
            self._version = page.resource_version
        self._watch = self._watch or asyncio.create_task(self._read_events(self._version))

    async def stop_watching(self) -> None:
        if watch := self._watch:
            self._watch = None
            watch.cancel()
            await asyncio.gather(watch, return_exceptions=True)

    async def _read_events(self, since: str) -> None:
        events = self._api.watch(TRIAL, self._namespace, fields=self._fields, since=since)
        try:
            async for change, body in events:
                self._apply_event(body, deleted=change == "DELETED")
                self._version = body["metadata"]["resourceVersion"]
        except Expired:
            self._version = None

    def _apply_event(self, body: Json, *, deleted: bool) -> None:
        if owner_uid(body) != self._experiment.metadata.uid:  # A bookmark has no owner.
            return
        number, status = body["spec"]["number"], body.get("status", {})
        if not number:  # An imported result never runs.
            return
        self.active.pop(number, None)
        if count := status.get("counters", {}).get("disruptions"):
            self.disruptions[number] = count
        inactive = status.get("phase") in INACTIVE
        may_be_asked = "request" in body["spec"] or any(
            key in body["metadata"].get("annotations", ()) for key in REQUEST_ANNOTATIONS
        )
        if not deleted and (may_be_asked or not inactive):
            trial = parse_object(Trial, body)
            if trial.is_asked or not inactive:
                self.active[number] = trial
