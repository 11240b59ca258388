"""All Experiments: routes each watch event to the loop that it concerns.

Every Experiment has a task of its own, so none waits for another, and a burst of events for one
is served by a single pass.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime

from sweeplet.api.experiment import Experiment, ExperimentStatus
from sweeplet.api.model import Metadata
from sweeplet.api.skew import read_leniently
from sweeplet.controller.backlog import Backlog, is_urgent
from sweeplet.controller.bounded_api import BoundedApi, RequestQueues
from sweeplet.controller.cache.shared_lists import Key, SharedLists, experiment_of
from sweeplet.controller.cache.store import Body
from sweeplet.controller.cache.sync import CacheSync, ResyncTurns
from sweeplet.controller.cache.unreadable import Unreadable
from sweeplet.controller.health import Health
from sweeplet.controller.pod_logs.budget import LogBudget, LogShare
from sweeplet.controller.reconcile.reconciler import Reconciler
from sweeplet.controller.telemetry.experiment_metrics import KnownExperiment
from sweeplet.kube.api import EXPERIMENT, JOB, POD, TRIAL, Api, ApiError, Kind

logger = logging.getLogger(__name__)

_DISCOVERY_SECONDS = 600
_AUDIT_SECONDS = 600


class Controller:
    def __init__(
        self,
        api: Api,
        *,
        now: Callable[[], datetime],
        namespaces: Sequence[str] = (),
        image: str | None = None,
    ) -> None:
        self._api, self._now, self._image = api, now, image
        self._queues = RequestQueues()
        self._health = Health()
        self._lists = SharedLists(
            BoundedApi(api, self._queues), namespaces, on_page=self._health.note_progress
        )
        self._reconcilers: dict[Key, Reconciler] = {}
        self._backlog = Backlog()
        self._resync_turns = ResyncTurns()
        self._log_budget = LogBudget()
        self._tasks: asyncio.TaskGroup | None = None
        self._has_discovered = False

    async def run(self) -> None:
        """Work until cancelled. It may run again, with all that it has read so far."""
        self._has_discovered = False
        self._health.reset()
        async with asyncio.TaskGroup() as self._tasks:
            try:
                for key in self._reconcilers:
                    if key not in self._backlog:
                        self._start(key)
                self._tasks.create_task(self._keep_auditing(), name="audit")
                while True:
                    listed = await self._discover()
                    await self._backlog.work_off(self._lists, self._start)
                    await asyncio.sleep(_DISCOVERY_SECONDS if listed else 2)
            finally:
                self._tasks = None

    def forget(self) -> None:
        """Drop every cache between two runs, since another operator may have written meanwhile."""
        self._reconcilers, self._backlog = {}, Backlog()

    def on_event(self, kind: Kind, body: Body, *, deleted: bool) -> None:
        self._health.note_event(kind)
        key = experiment_of(kind, body)
        if kind == EXPERIMENT and not deleted:
            self._ensure_reconciler(key, body)
        if (reconciler := self._reconcilers.get(key)) is None:
            return
        cache = reconciler.sync.cache
        if deleted:
            cache.remove(kind, body)
        if deleted or cache.put(kind, body) or cache.stale:
            reconciler.wake()
        self._hurry_if_asked(key, kind, body)

    def experiments(self) -> list[KnownExperiment]:
        caches = (each.sync.cache for each in self._reconcilers.values())
        return [_describe(experiment) for cache in caches for experiment in cache.experiments]

    def queue_depth(self) -> int:
        return sum(each.is_behind for each in self._reconcilers.values())

    def find_hang(self) -> str | None:
        """Say what is wrong, if a restart would cure it."""
        return self._health.find_hang(self._reconcilers)

    def find_health_error(self) -> str | None:
        """Say why the operator does not get its work done, if it does not."""
        return self.find_hang() or self._health.find_stall(self._reconcilers)

    async def _discover(self) -> bool:
        try:
            async for key, body in self._lists.read(EXPERIMENT):
                self._ensure_reconciler(key, body)
                self._hurry_if_asked(key, EXPERIMENT, body)
        except ApiError as error:
            logger.warning("Cannot list Experiments: %s", error)
            self._health.note_discovery(error)
            return False
        self._health.note_discovery(None)
        self._has_discovered = True
        return True

    async def _keep_auditing(self) -> None:
        """Find what the watches missed of all finished Experiments, with one list of each kind."""
        while True:
            # However many Trials there are, this reads no more than one a second.
            await asyncio.sleep(_AUDIT_SECONDS)
            trials = sum(len(each.sync.cache.trials) for each in self._reconcilers.values())
            await asyncio.sleep(max(0, trials - _AUDIT_SECONDS))
            for kind in (EXPERIMENT, TRIAL, JOB, POD):
                try:
                    await self._audit(kind)
                except ApiError as error:
                    logger.warning("Cannot list %s: %s", kind.plural, error)

    async def _audit(self, kind: Kind) -> None:
        if not any(each.sync.is_at_rest for each in self._reconcilers.values()):
            return
        listed: dict[Key, dict[str, int]] = defaultdict(dict)
        async for key, body in self._lists.read(kind):
            listed[key][body["metadata"]["uid"]] = int(body["metadata"]["resourceVersion"])
        for key, reconciler in self._reconcilers.items():
            sync = reconciler.sync
            if sync.is_at_rest and not sync.cache.table(kind).matches(listed[key]):
                sync.force_resync()
                reconciler.wake()

    def _ensure_reconciler(self, key: Key, experiment: Body) -> None:
        if key in self._reconcilers or self._tasks is None:
            return
        api = BoundedApi(self._api, self._queues)
        sync = CacheSync(
            api, *key, turns=self._resync_turns, expect_event=self._health.expect_event
        )
        self._reconcilers[key] = Reconciler(
            api,
            sync,
            LogShare(self._log_budget),
            now=self._now,
            on_progress=self._health.note_progress,
            operator_image=self._image,
        )
        if self._has_discovered:
            self._start(key)
        else:
            self._backlog.add(key, experiment, sync)

    def _hurry_if_asked(self, key: Key, kind: Kind, body: Body) -> None:
        if self._tasks and is_urgent(kind, body):
            self._reconcilers[key].api.hurry()
            if key in self._backlog:
                self._start(key)

    def _start(self, key: Key) -> Reconciler:
        assert self._tasks is not None
        self._backlog.remove(key)
        self._tasks.create_task(self._reconcile(key), name=f"reconcile {'/'.join(key)}")
        return self._reconcilers[key]

    async def _reconcile(self, key: Key) -> None:
        reconciler = self._reconcilers[key]
        try:
            await reconciler.run()
            # First, so that an Experiment that takes the name meanwhile gets a loop of its own.
            del self._reconcilers[key]
        finally:
            await reconciler.close()


def _describe(experiment: Experiment | Unreadable) -> KnownExperiment:
    if isinstance(experiment, Unreadable):
        status = read_leniently(ExperimentStatus, experiment.body.get("status", {}))
        return KnownExperiment(Metadata.from_api(experiment.body["metadata"]), status, None)
    metric = next((each.metric for each in experiment.spec.objectives), None)
    return KnownExperiment(experiment.metadata, experiment.status, metric)
