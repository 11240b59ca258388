"""Observing workers: one follower for each, whose frames are the logs of its attempts."""

from collections.abc import Callable, Mapping
from datetime import datetime
from operator import attrgetter

from sweeplet.api.experiment import Experiment
from sweeplet.api.names import attempt_id
from sweeplet.api.trial import Trial
from sweeplet.controller.cache.sync import CacheSync
from sweeplet.controller.pod_logs.budget import LogShare
from sweeplet.controller.pod_logs.follower import stop_followers
from sweeplet.controller.pod_logs.worker_follower import WorkerFollower
from sweeplet.kube.api import Api
from sweeplet.logs import MetricQuery, ReportedMetrics
from sweeplet.plan.observed.pod import Pod
from sweeplet.plan.observed.snapshot import ObservedAttempt
from sweeplet.plan.observed.worker import Worker
from sweeplet.plan.observed.worker_log import WorkerLog
from sweeplet.plan.trial.reported_metrics import build_query, load_reports
from sweeplet.plan.trial.worker_turn import observe_turn


class WorkerObserver:
    def __init__(
        self,
        api: Api,
        sync: CacheSync,
        log_share: LogShare,
        *,
        now: Callable[[], datetime],
        wake: Callable[[], None],
    ) -> None:
        self._api, self._sync, self._now, self._wake = api, sync, now, wake
        self._log_share = log_share
        self._followers: dict[str, WorkerFollower] = {}
        self._open = _OpenAttempts()

    async def observe(
        self,
        experiment: Experiment,
        live: Mapping[int, Trial],
        attempts: Mapping[int, ObservedAttempt],
    ) -> tuple[list[Worker], dict[int, ObservedAttempt]]:
        """The workers, and for each attempt on one that has started, its own part of that."""
        keys = {
            number: attempt_id(live[number].metadata.name, attempt.number)
            for number in attempts
            if (attempt := live[number].status.attempts[-1]).worker
        }
        self._open.experiment = experiment
        self._open.trials = {key: live[number] for number, key in keys.items()}
        cache = self._sync.cache
        newest = {
            job: max(cache.pods.find(job.uid), key=attrgetter("created_at"), default=None)
            for job in cache.jobs
            if job.worker_template and job.owner_uid == experiment.metadata.uid
        }
        needed = [attempts[number].pod for number in keys]
        needed += [pod for pod in newest.values() if pod and not pod.is_over]
        pods = {pod.uid: pod for pod in needed if pod and pod.started_at}
        logs, now = {uid: self._follow(pod) for uid, pod in pods.items()}, self._now()
        turns = {
            number: observe_turn(live[number].status, seen, log, log.frames.get(key), now)
            for number, key in keys.items()
            if (seen := attempts[number]).pod and (log := logs.get(seen.pod.uid))
        }
        await self.drop_followers_except(set(pods))
        workers = [
            Worker(job=job, pod=pod, log=(pod and logs.get(pod.uid)) or WorkerLog())
            for job, pod in newest.items()
        ]
        return workers, turns

    async def drop_followers_except(self, pods: set[str]) -> None:
        await stop_followers(self._followers, keep=pods)

    def _follow(self, pod: Pod) -> WorkerLog:
        if pod.uid not in self._followers:
            self._followers[pod.uid] = WorkerFollower(
                self._api,
                self._sync.namespace,
                pod,
                share=self._log_share,
                query=self._open.build_query,
                earlier=self._open.load_reports,
                now=self._now,
                wake=self._wake,
            )
        follower = self._followers[pod.uid]
        follower.update_pod(pod)
        follower.keep_only(self._open.trials.keys())
        return follower.observed


class _OpenAttempts:
    """What a follower asks when it meets an attempt's mark, as of the last pass."""

    experiment: Experiment
    trials: Mapping[str, Trial]

    def build_query(self) -> MetricQuery:
        return build_query(self.experiment.spec)

    def load_reports(self, key: str) -> ReportedMetrics | None:
        trial = self.trials.get(key)
        return load_reports(trial.status) if trial else None
