"""Listing and fetching to fill one Experiment's cache, and to repair what the watches miss."""

import asyncio
import math
from collections.abc import Callable

from sweeplet.api.experiment import Experiment
from sweeplet.api.names import EXPERIMENT_LABEL
from sweeplet.controller.cache.store import Body, ExperimentCache
from sweeplet.kube.api import EXPERIMENT, JOB, POD, TRIAL, Api, Kind, NotFound, NotServed

_RESYNC_SECONDS = 60
_SECONDS_BETWEEN_RESYNCS = 2


class ExperimentGone(Exception):
    pass


class ResyncTurns:
    """Spaces out the routine lists of all Experiments, so that they cannot fill the queue."""

    def __init__(self) -> None:
        self._free_at = 0.0

    def book(self, now: float) -> float:
        turn = max(now, self._free_at)
        self._free_at = turn + _SECONDS_BETWEEN_RESYNCS
        return turn


class CacheSync:
    def __init__(
        self,
        api: Api,
        namespace: str,
        name: str,
        *,
        turns: ResyncTurns,
        expect_event: Callable[[Kind], None],
    ) -> None:
        self.namespace, self.name = namespace, name
        self.cache = ExperimentCache("")
        self._resync_at = self._relist_jobs_at = 0.0
        self._is_forced = False
        self._api, self._expect_event = api, expect_event
        self._turns, self._has_turn = turns, False
        self._synced = False
        self._deleted_before_list = 0

    def update(self, kind: Kind, body: Body) -> None:
        """Cache an object from a read or a write. If it is newer, a watch event should follow."""
        if self.cache.put(kind, body) and self._synced:
            self._expect_event(kind)

    def update_experiment(self, body: Body) -> None:
        """Cache the Experiment from a read. If it is another of that name, start afresh."""
        if (uid := body["metadata"]["uid"]) != self.cache.uid:
            self.cache, self._synced = ExperimentCache(uid), False
        self.update(EXPERIMENT, body)

    def count_deleted_trials(self, numbered: int) -> None:
        """Count the Trials that a list lacks, of those that were numbered before it began."""
        missing = max(0, numbered - self.cache.count_trials())
        self._deleted_before_list = missing - self.cache.trials.removals

    def mark_synced(self) -> None:
        """Note that every kind has been listed, and set the time of the next lists."""
        now = asyncio.get_running_loop().time()
        self._synced, self._is_forced, self._has_turn = True, False, False
        self._resync_at = now + max(_RESYNC_SECONDS, len(self.cache.trials) / 10)
        self._relist_jobs_at = now + _RESYNC_SECONDS

    @property
    def is_at_rest(self) -> bool:
        """Whether it is finished and cleaned up. It then lists only if an audit asks for that."""
        experiment = self.experiment
        if self._is_forced or not (experiment and experiment.status.holds("Finished")):
            return False
        # A pod that seems to run goes on counting as hours, so its end must not be missed for long.
        return not self._is_cleaning_up() and all(pod.is_over for pod in self.cache.pods)

    @property
    def resync_at(self) -> float:
        """When to list again. It is sooner during a clean-up, whose Job must not seem slow."""
        if self._is_cleaning_up():
            return min(self._resync_at, self._relist_jobs_at)
        return math.inf if self.is_at_rest else self._resync_at

    def force_resync(self) -> None:
        """Make the next refresh list everything again."""
        self._is_forced, self._resync_at = True, 0.0

    async def refresh(self) -> None:
        """Update the cache before a pass: fetch stale objects, and list if that is due."""
        for kind, name in sorted(self.cache.stale):
            await self.refetch(kind, name)
        now = asyncio.get_running_loop().time()
        overdue = now >= self._resync_at and not self.is_at_rest
        if overdue and self._synced and not (self._is_forced or self._has_turn):
            self._resync_at, self._has_turn = self._turns.book(now), True
            overdue = now >= self._resync_at
        if overdue or not self._synced or self._is_missing_trials():
            await self._resync()
        elif now >= self.resync_at:
            await self._relist_jobs()
        if not self.cache.experiments:
            await self._resync()

    async def refetch(self, kind: Kind, name: str) -> None:
        try:
            body = await self._api.get(kind, self.namespace, name)
        except NotServed:
            raise  # It says nothing of the object.
        except NotFound:
            if kind == EXPERIMENT:
                raise ExperimentGone from None
            self.cache.table(kind).remove_named(name)
        else:
            if kind == EXPERIMENT:
                self.update_experiment(body)
            else:
                self.update(kind, body)
        self.cache.stale.discard((kind, name))

    async def refetch_pods(self, labels: str) -> None:
        async for page in self._api.list(POD, self.namespace, labels=labels):
            for body in page.items:
                self.update(POD, body)

    async def _resync(self) -> None:
        # The Experiment comes first, so that every Trial that it has numbered is in the list.
        await self.refetch(EXPERIMENT, self.name)
        numbered = self.last_trial_number
        await self._relist(TRIAL, fields=f"spec.experiment={self.name}")
        self.count_deleted_trials(numbered)
        await self._relist_jobs()
        self.mark_synced()

    async def _relist_jobs(self) -> None:
        await self._relist(JOB, labels=f"{EXPERIMENT_LABEL}={self.name}")
        await self._relist(POD, labels=f"{EXPERIMENT_LABEL}={self.name}")
        self._relist_jobs_at = asyncio.get_running_loop().time() + _RESYNC_SECONDS

    async def _relist(self, kind: Kind, *, labels: str = "", fields: str = "") -> None:
        table, listed, version = self.cache.table(kind), set[str](), 0
        table.begin_list()
        async for page in self._api.list(kind, self.namespace, labels=labels, fields=fields):
            version = int(page.resource_version)
            for body in page.items:
                listed.add(body["metadata"]["uid"])
                self.update(kind, body)
        table.end_list(listed, version)

    @property
    def experiment(self) -> Experiment | None:
        return next((e for e in self.cache.experiments if isinstance(e, Experiment)), None)

    def _is_cleaning_up(self) -> bool:
        return any(job.deletes for job in self.cache.jobs)

    @property
    def last_trial_number(self) -> int:
        experiment = self.experiment
        return experiment.status.last_trial_number if experiment else 0

    def _is_missing_trials(self) -> bool:
        """Whether a numbered Trial is neither cached nor known to be deleted."""
        deleted = self._deleted_before_list + self.cache.trials.removals
        return self.last_trial_number > self.cache.count_trials() + deleted
