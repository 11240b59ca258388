"""One Experiment's loop: observe, plan, apply, and sleep until there may be more to do."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from functools import partial

from sweeplet.api.experiment import ExperimentStatus
from sweeplet.api.model import Metadata
from sweeplet.api.skew import read_leniently
from sweeplet.controller.bounded_api import BoundedApi
from sweeplet.controller.cache.sync import CacheSync, ExperimentGone
from sweeplet.controller.cache.unreadable import Unreadable
from sweeplet.controller.pod_logs.budget import LogShare
from sweeplet.controller.reconcile.backoff import Backoffs
from sweeplet.controller.reconcile.observer import Observer, Outdated
from sweeplet.controller.reconcile.sampler_runner import SamplerRunner
from sweeplet.controller.reconcile.writer import Writer
from sweeplet.controller.telemetry.metrics import RECONCILE_SECONDS
from sweeplet.kube.api import TRIAL, ApiError, Conflict, Invalid, NotFound
from sweeplet.plan.actions import (
    Action,
    CreateJob,
    CreateTrial,
    DeleteJob,
    DeletePods,
    ExperimentPlan,
    MarkExperiment,
    MarkTrial,
    RestoreStatus,
    WriteQueue,
)
from sweeplet.plan.observed.attempt import CreateError
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.planner import plan_experiment
from sweeplet.plan.status.conditions import build_error_status, build_stalled_status

_WRITES_AT_ONCE = 16

Write = Callable[[], Awaitable[None]]


class Reconciler:
    def __init__(
        self,
        api: BoundedApi,
        sync: CacheSync,
        log_share: LogShare,
        *,
        now: Callable[[], datetime],
        on_progress: Callable[[], None],
        operator_image: str | None,
    ) -> None:
        self.api, self.sync = api, sync
        self.busy_since: float | None = None
        self.has_work_since: float | None = asyncio.get_running_loop().time()
        """Since when it has had work that no pass has completed."""
        self.has_passed = asyncio.Event()
        """It is set once the first pass has ended, however it did."""
        self._now, self._on_progress = now, on_progress
        self._is_failing = False
        self._woken = asyncio.Event()
        self._woken.set()
        # Not `self.wake`: that cycle would keep the whole cache in memory after a delete.
        self._observer = Observer(
            api, sync, log_share, now=now, wake=self._woken.set, operator_image=operator_image
        )
        self._writer = Writer(api, sync, now=now)
        self._sampler = SamplerRunner(wake=self._woken.set)
        self._backoffs = Backoffs()
        self._write_slots = asyncio.Semaphore(_WRITES_AT_ONCE)
        self._title = f"{sync.namespace}/{sync.name}"
        self._reconcile_key = f"reconcile Experiment {self._title}"
        self._update_key = f"update Experiment {self._title}"
        self._mark_key = f"annotate Experiment {self._title}"
        self._create_trials_key = f"create the next Trial of {self._title}"

    def wake(self) -> None:
        self._woken.set()

    @property
    def is_behind(self) -> bool:
        return self._woken.is_set() or self.busy_since is not None

    async def run(self) -> None:
        """Make passes until the Experiment is gone."""
        loop = asyncio.get_running_loop()
        while True:
            self._woken.clear()
            self.busy_since, self._is_failing = loop.time(), False
            if self.has_work_since is None:
                self.has_work_since = self.busy_since
            try:
                with RECONCILE_SECONDS.time():
                    times = [*await self._reconcile(), self.sync.resync_at]
            except Outdated:
                continue
            except ExperimentGone:
                if not self._woken.is_set():
                    return
                continue
            except Exception as error:
                self._backoffs.record(self._reconcile_key, error)
                await self._report(self._reconcile_key)
                self.has_passed.set()
                await asyncio.sleep(self._backoffs[self._reconcile_key].wait)
                continue
            finally:
                self.busy_since = None
                self.has_passed.set()
            if not self._is_failing:
                self.has_work_since = None
                self._on_progress()
            await asyncio.sleep(0)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(min(times)):
                    await self._woken.wait()

    async def close(self) -> None:
        await self._observer.close()

    async def _reconcile(self) -> list[float]:
        """Make one pass, and return the times at which there may be more to do."""
        await self.sync.refresh()
        cache = self.sync.cache
        (experiment,), indexer = cache.experiments, cache.indexer
        if isinstance(experiment, Unreadable):
            return await self._apply(self._stall(experiment))
        await indexer.drain_backlog(experiment.spec)
        index = indexer.index(experiment.spec)
        snapshot = await self._observer.snapshot(
            experiment,
            index,
            dict(sorted(indexer.live.items())),
            create_error_for=self._create_error_for,
            new_trial_error=self._new_trial_error(),
            warnings=list(filter(None, [indexer.warning, self._writer.pruned.warning])),
        )
        plan = plan_experiment(snapshot)
        # A refusal is remembered through the pass that only writes it into the Trial's status.
        refused = (trial.status.open_attempt for trial in snapshot.live.values())
        remembered = [self._create_job_key(a.job) for a in refused if a and not a.job_uid]
        times = await self._apply(self._writes(snapshot, plan), remembered)
        if plan.requeue_at:
            wait = max(0.2, (plan.requeue_at - self._now()).total_seconds())
            times.append(asyncio.get_running_loop().time() + wait)
        return times

    def _writes(self, snapshot: Snapshot, plan: ExperimentPlan) -> dict[str, Write]:
        """Turn a plan into writes, each under a description that also keys its back-off."""
        writes: dict[str, Write] = {}
        creations = set()  # The plan itself says why an attempt or a notice has no Job.
        for action in plan.actions:
            writes[what := self._describe(action)] = partial(self._writer.perform, action)
            if isinstance(action, CreateJob) and (action.trial or action.is_notice):
                creations.add(what)
        for what, error in plan.errors.items():
            writes[what] = partial(_fail, error)
        experiment, status = snapshot.experiment, plan.status
        # A plan leaves the status blank while Velero may still write it.
        if status.conditions and (problem := self._backoffs.explain(writes.keys() - creations)):
            status = status.but(message=". ".join(filter(None, [status.message, problem])))
        if plan.new_trials:
            writes[self._create_trials_key] = partial(
                self._create_trials, snapshot, plan.new_trials
            )
        if self._mark_key in writes and self._mark_key not in self._backoffs:
            # It comes first, since any backup needs it. If it is refused, the search goes on.
            return {self._mark_key: writes[self._mark_key]}
        writes = self._status_write(experiment.metadata, experiment.status, status) | writes
        # A quota that holds back Jobs or Trials is the cluster's choice, and no fault of ours.
        ours = writes.keys() - creations - {self._create_trials_key}
        self._is_failing = bool(ours & self._backoffs.keys())
        return writes

    async def _report(self, what: str) -> None:
        """Put a failure in the status, when no plan's status can be stored to tell of it."""
        experiment, problem = self.sync.experiment, self._backoffs.explain([what])
        if experiment and problem and problem != experiment.status.message:
            metadata, before = experiment.metadata, experiment.status
            with contextlib.suppress(Exception):  # The failure is in the log, and is tried again.
                after = build_error_status(before, metadata, problem, self._now())
                await self._writer.write_experiment(metadata, before, after)

    async def _apply(self, writes: dict[str, Write], remembered: Iterable[str] = ()) -> list[float]:
        """Make the writes that are not backing off, and return when the others are due."""
        self._backoffs.keep_only([*writes, *remembered])
        later = self._backoffs.not_yet_due(writes)
        await asyncio.gather(
            *(self._attempt_write(*each) for each in writes.items() if each[0] not in later)
        )
        return list(later.values())

    async def _attempt_write(self, what: str, write: Write) -> None:
        try:
            async with self._write_slots:
                await write()
        except _StillSampling:
            self._backoffs.pop(what, None)
            return
        except (Conflict, NotFound) as error:
            if not self.sync.cache.stale:  # Otherwise the view was stale, and is read again.
                self._backoffs.record(what, error)
        except Exception as error:
            self._backoffs.record(what, error)
            if what == self._update_key:
                await self._report(what)
        else:
            self._backoffs.pop(what, None)
            self._on_progress()
        self.wake()

    async def _create_trials(self, snapshot: Snapshot, count: int) -> None:
        manifests = await self._sampler.suggest(snapshot, count)
        if not manifests:
            raise _StillSampling
        # In order, since a gap in the numbers would pass for a deletion.
        for manifest in manifests:
            await self._writer.create(TRIAL, manifest)

    def _status_write(
        self, metadata: Metadata, before: ExperimentStatus, after: ExperimentStatus
    ) -> dict[str, Write]:
        write = partial(self._writer.write_experiment, metadata, before, after)
        return {} if after == before else {self._update_key: write}

    def _stall(self, experiment: Unreadable) -> dict[str, Write]:
        metadata = Metadata.from_api(experiment.body["metadata"])
        before = read_leniently(ExperimentStatus, experiment.body.get("status", {}))
        after = build_stalled_status(before, metadata, experiment.message, self._now())
        return self._status_write(metadata, before, after)

    def _describe(self, action: Action) -> str:
        if isinstance(action, CreateJob):
            return self._create_job_key(action.manifest["metadata"]["name"])
        if isinstance(action, DeleteJob):
            return f"delete Job {self.sync.namespace}/{action.job.name} ({action.job.uid})"
        if isinstance(action, CreateTrial):
            return f"create Trial {self.sync.namespace}/{action.manifest['metadata']['name']}"
        if isinstance(action, DeletePods):
            return f"delete pod {self.sync.namespace}/{action.pods[0].name}"
        if isinstance(action, WriteQueue):
            return f"write the queue of pod {self.sync.namespace}/{action.pod.name}"
        if isinstance(action, MarkExperiment):
            return self._mark_key
        trial = action if isinstance(action, MarkTrial | RestoreStatus) else action.trial
        return f"update Trial {self.sync.namespace}/{trial.metadata.name}"

    def _create_job_key(self, name: str) -> str:
        return f"create Job {self.sync.namespace}/{name}"

    def _create_error_for(self, job: str) -> CreateError | None:
        if (backoff := self._backoffs.get(self._create_job_key(job))) is None:
            return None
        return CreateError(
            message=str(backoff.error),
            retry_at=backoff.retry_at,
            final=isinstance(backoff.error, Invalid) and bool(backoff.error.fault),
        )

    def _new_trial_error(self) -> str | None:
        if self._sampler.is_slow:
            return "Waiting for the sampler, which is slow"
        if (backoff := self._backoffs.get(self._create_trials_key)) is None:
            return None
        if isinstance(backoff.error, ApiError):
            return f"Cannot create the next Trial: {backoff.error}"
        return f"The sampler failed: {type(backoff.error).__name__}: {backoff.error}"


class _StillSampling(Exception):
    pass


async def _fail(error: Exception) -> None:
    raise error
