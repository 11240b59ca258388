"""Builds the snapshot that a plan reads, from the cache, the logs and a few confirming reads."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import islice

from sweeplet.api.attempt import Attempt, Trigger
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import TRIAL_LABEL, WORKER_LABEL
from sweeplet.api.trial import StatusWarning, Trial
from sweeplet.controller.cache.sync import CacheSync
from sweeplet.controller.pod_logs.budget import LogShare
from sweeplet.controller.pod_logs.follower import Follower, stop_followers
from sweeplet.controller.pod_logs.reader import OpenAttempts
from sweeplet.controller.reconcile.admission_reader import AdmissionReader
from sweeplet.controller.reconcile.spec_check import SpecCheck
from sweeplet.controller.reconcile.warm_start_reader import WarmStartReader
from sweeplet.controller.reconcile.worker_observer import WorkerObserver
from sweeplet.kube.api import EVENT, EXPERIMENT, JOB, Api, ApiError
from sweeplet.logs import ReportedMetrics
from sweeplet.plan.experiment.meter import is_counted
from sweeplet.plan.observed.attempt import (
    CreateError,
    ObservedAttempt,
    ObservedPod,
    ObservedRanks,
    find_quota_refusal,
)
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.protocol.pod import ONLY_ATTEMPT
from sweeplet.results.reported_metrics import build_query, load_reports
from sweeplet.results.trial_index import TrialIndex
from sweeplet.workload.notice_job import name_notice_job
from sweeplet.workload.observed.events import ReasonMessage, find_suspension, find_warning
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import Pod, find_attempt_pods, find_kubelet_kill

_SLOW_START = timedelta(seconds=5)
_EVENTS_STAY_FRESH = timedelta(seconds=15)
_MARKED_AT_ONCE = 50


class Outdated(Exception):
    """The Experiment has changed since the pass began."""


class Observer:
    def __init__(
        self,
        api: Api,
        sync: CacheSync,
        log_share: LogShare,
        *,
        now: Callable[[], datetime],
        wake: Callable[[], None],
        operator_image: str | None,
    ) -> None:
        self._api, self._sync, self._now, self._wake = api, sync, now, wake
        self._log_share, self._operator_image = log_share, operator_image
        self._followers: dict[str, Follower] = {}
        self._warnings: dict[str, tuple[datetime, ReasonMessage | None]] = {}
        self._quota_refusals: set[CreateError | ReasonMessage] = set()
        self._events_failure: tuple[datetime, str] | None = None
        self._workers = WorkerObserver(sync)
        self._admission = AdmissionReader(api, sync.namespace)
        self._spec_check = SpecCheck(api)
        self._warm_start = WarmStartReader(api)

    async def snapshot(
        self,
        experiment: Experiment,
        index: TrialIndex,
        live: dict[int, Trial],
        *,
        create_error_for: Callable[[str], CreateError | None],
        new_trial_error: str | None,
        warnings: Sequence[StatusWarning],
    ) -> Snapshot:
        cache = self._sync.cache
        orphans = list(cache.indexer.orphans.values())
        if orphans:
            await self._confirm(experiment)
        spec_error = await self._spec_check.find_error(experiment)
        pending = list(islice(cache.indexer.pending_imports.values(), _MARKED_AT_ONCE))
        earlier_results = await self._warm_start.read(experiment, self._now())
        attempts: dict[int, ObservedAttempt] = {}
        # A worker is looked at once, however many attempts it has.
        seen: dict[tuple[str, str | int], ObservedAttempt] = {}
        for number, trial in live.items():
            if attempt := trial.status.open_attempt:
                if (place := (attempt.job, attempt.pod or number)) not in seen:
                    refusal = create_error_for(attempt.job)
                    seen[place] = await self._observe(experiment, trial, attempt, refusal)
                attempts[number] = seen[place]
        workers, turns = await self._workers.observe(
            experiment, live, attempts, follow=self._follow, events=self._list_events
        )
        attempts |= turns
        pods = [each.pod for attempt in attempts.values() for each in attempt.pods]
        pods += [each.pod for each in workers if each.is_at_work]
        await self._drop_followers_except({pod.uid for pod in pods if pod})
        earlier = self._quota_refusals
        self._quota_refusals = {each for a in attempts.values() if (each := find_quota_refusal(a))}
        notice_job = name_notice_job(experiment)
        return Snapshot(
            now=self._now(),
            experiment=experiment,
            index=index,
            live=live,
            orphans=orphans,
            unmarked=list(islice(cache.indexer.unmarked.values(), _MARKED_AT_ONCE)),
            pending_imports=pending,
            earlier_results=earlier_results,
            attempts=attempts,
            jobs=[await self._explain_helper(job) for job in list(cache.jobs)],
            pods=list(cache.pods),
            workers=workers,
            new_quota_refusals=len(self._quota_refusals - earlier),
            spec_error=spec_error,
            new_trial_error=new_trial_error,
            notice_refusal=create_error_for(notice_job) if notice_job else None,
            operator_image=self._operator_image,
            warnings=warnings,
            unreadable={number for number, _ in cache.indexer.unreadable.values()},
        )

    async def close(self) -> None:
        await self._drop_followers_except(set())

    async def _explain_helper(self, job: Job) -> Job:
        """Add why a helper Job waits in a queue. An attempt's Job is explained with the attempt."""
        is_helper = job.owner_uid == self._sync.cache.uid and not job.worker_template
        return await self._admission.explain(job, self._now()) if is_helper else job

    async def _confirm(self, experiment: Experiment) -> None:
        """Read the Experiment again before adopting Trials.

        The watch may lag, and Trials that a deleted Experiment adopted would be garbage collected.
        """
        await self._sync.refetch(EXPERIMENT, self._sync.name)
        if self._sync.experiment is not experiment:
            raise Outdated

    async def _observe(
        self, experiment: Experiment, trial: Trial, attempt: Attempt, refusal: CreateError | None
    ) -> ObservedAttempt:
        """Observe one attempt. A read that fails holds up this attempt alone."""
        try:
            job, pods = await self._find_job_and_pods(trial, attempt)
        except ApiError as error:
            return ObservedPod(read_error=f"Cannot read its Job or its pod: {error}")
        job = job and await self._admission.explain(job, self._now())
        ranks, later = [], self._find_later_pods(job.uid if job else attempt.job_uid, trial, pods)
        for name, pod in zip(attempt.pod_names, pods, strict=True):
            observed = ObservedPod(
                job=job,
                pod=pod,
                pod_was_replaced=bool(job and name and not pod and later),
                log=self._follow_log(experiment, trial, pod)
                if pod and not attempt.worker
                else None,
                create_error=refusal,
            )
            ranks.append(await self._add_events(attempt, observed))
        return ObservedRanks(job=job, pods=ranks, later_pods=later) if attempt.ranks else ranks[0]

    async def _add_events(self, attempt: Attempt, observed: ObservedPod) -> ObservedPod:
        job, pod = observed.job, observed.pod
        try:
            warning = await self._read_warning(attempt, job, pod)
            kill = await self._find_kubelet_kill(pod) if pod else None
        except ApiError as error:
            need = "how its pod ended" if pod and pod.is_over else "why it has not started"
            return replace(observed, read_error=f"Cannot read the Events that say {need}: {error}")
        return (
            replace(observed, warning=warning, kubelet_kill=kill) if warning or kill else observed
        )

    async def _find_job_and_pods(
        self, trial: Trial, attempt: Attempt
    ) -> tuple[Job | None, list[Pod | None]]:
        """Return the attempt's Job and pods. An absence is confirmed, since the watch may lag."""
        job = self._job(trial, attempt)
        if job is None and (attempt.job_uid or attempt.stop_cause):
            await self._sync.refetch(JOB, attempt.job)
            job = self._job(trial, attempt)
        uid = job.uid if job else attempt.job_uid
        pods = find_attempt_pods(self._sync.cache.pods.find(uid), trial.status.attempts)
        missing = [name for name, pod in zip(attempt.pod_names, pods, strict=True) if pod is None]
        if missing and uid and (any(missing) or job is None or job.lost_a_pod):
            own, worker = f"{TRIAL_LABEL}={trial.metadata.name}", f"{WORKER_LABEL}={attempt.job}"
            await self._sync.refetch_pods(worker if attempt.worker else own)
            pods = find_attempt_pods(self._sync.cache.pods.find(uid), trial.status.attempts)
        # The peers of a deleted pod are stopped at once, unless it went by a suspension.
        is_deleted = any(missing) or any(pod and pod.disturbance for pod in pods)
        if job and attempt.ranks and is_deleted and not (attempt.stop_cause or job.suspended):
            await self._sync.refetch(JOB, attempt.job)
            job = self._job(trial, attempt)
        return job, pods

    def _find_later_pods(self, job: str | None, trial: Trial, own: list[Pod | None]) -> list[Pod]:
        used = {name for attempt in trial.status.attempts for name in attempt.pod_names}
        used |= {pod.name for pod in own if pod}
        return [pod for pod in self._sync.cache.pods.find(job) if pod.name not in used]

    def _job(self, trial: Trial, attempt: Attempt) -> Job | None:
        jobs = self._sync.cache.jobs.find(attempt.job)
        owner = self._sync.cache.uid if attempt.worker else trial.metadata.uid
        ours = (job for job in jobs if job.owner_uid == owner)
        return next((job for job in ours if attempt.job_uid in (None, job.uid)), None)

    def _follow_log(self, experiment: Experiment, trial: Trial, pod: Pod) -> ObservedLog | None:
        """Follow the reporting pod's log, and another pod's only if it may tell why that failed."""
        attempt = trial.status.attempts[-1]
        reports = pod.rank == attempt.find_reporter(experiment.spec.metrics.rank)
        has_failed = pod.exit and not (pod.exit.is_clean or pod.disturbance)
        if not (pod.started_at and (reports or has_failed or pod.rank == attempt.rank)):
            return None
        attempts = OpenAttempts(
            partial(build_query, experiment.spec),
            lambda _: load_reports(trial.status) if reports else ReportedMetrics(),
        )
        return self._follow(pod, attempts).observed.frames[ONLY_ATTEMPT]

    def _follow(self, pod: Pod, attempts: OpenAttempts) -> Follower:
        if pod.uid not in self._followers:
            self._followers[pod.uid] = Follower(
                self._api,
                self._sync.namespace,
                pod,
                share=self._log_share,
                attempts=attempts,
                now=self._now,
                wake=self._wake,
            )
        self._followers[pod.uid].update_pod(pod)
        return self._followers[pod.uid]

    async def _read_warning(
        self, attempt: Attempt, job: Job | None, pod: Pod | None
    ) -> ReasonMessage | None:
        """Return what Events say of a slow start, such as a full quota or a missing volume."""
        now = self._now()
        if job is None or now - attempt.opened_at < _SLOW_START:
            return None
        if pod and (pod.started_at or pod.waiting_reason or pod.is_over):
            return None
        # A Job that merely waits in a queue has nothing to tell, and there may be thousands.
        if job.suspended and (attempt.message or attempt.trigger is not Trigger.RECOVERY):
            return None
        uid = pod.uid if pod else job.uid
        if uid not in self._warnings or now - self._warnings[uid][0] >= _EVENTS_STAY_FRESH:
            events = await self._list_events(uid)
            self._warnings[uid] = now, (find_suspension if job.suspended else find_warning)(events)
        return self._warnings[uid][1]

    async def _find_kubelet_kill(self, pod: Pod) -> ReasonMessage | None:
        """Look in Events for a kill by the kubelet, which a pod that exits with 0 does not show."""
        if not (pod.has_kubelet_limits and pod.exit) or pod.kubelet_reason or pod.disturbance:
            return None
        return find_kubelet_kill(await self._list_events(pod.uid), pod)

    async def _list_events(self, uid: str) -> list[Json]:
        """List an object's Events. After a failure it pauses, so that timeouts cannot add up."""
        if self._events_failure and self._now() < self._events_failure[0]:
            raise ApiError(self._events_failure[1])
        pages = self._api.list(EVENT, self._sync.namespace, fields=f"involvedObject.uid={uid}")
        try:
            return [event async for page in pages for event in page.items]
        except ApiError as error:
            self._events_failure = self._now() + _EVENTS_STAY_FRESH, str(error)
            raise

    async def _drop_followers_except(self, pods: set[str]) -> None:
        cache, now = self._sync.cache, self._now()
        jobs = {job.uid for job in cache.jobs}
        self._admission.keep_only(jobs)
        experiment = self._sync.experiment
        cache.pods.forget(
            lambda pod: (
                pod.gone
                and pod.uid not in pods
                and pod.job_uid not in jobs
                and (experiment is None or is_counted(pod, experiment.status))
            )
        )
        self._warnings = {
            uid: entry
            for uid, entry in self._warnings.items()
            if now - entry[0] < _EVENTS_STAY_FRESH
        }
        await stop_followers(self._followers, keep=pods)
