"""Observing workers, whose logs have a frame for each of their attempts."""

from collections.abc import Awaitable, Callable, Mapping
from operator import attrgetter

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import attempt_id
from sweeplet.api.trial import Trial
from sweeplet.controller.cache.sync import CacheSync
from sweeplet.controller.pod_logs.follower import Follower
from sweeplet.controller.pod_logs.reader import OpenAttempts
from sweeplet.kube.api import POD, ApiError
from sweeplet.logs import MetricQuery, ReportedMetrics
from sweeplet.plan.observed.attempt import ObservedAttempt, ObservedPod, ObservedTurn
from sweeplet.plan.observed.log import FramedLog
from sweeplet.plan.observed.worker import Worker
from sweeplet.results.reported_metrics import build_query, load_reports
from sweeplet.workload.observed.pod import Pod, is_being_killed

Follow = Callable[[Pod, OpenAttempts], Follower]
ReadEvents = Callable[[str], Awaitable[list[Json]]]


class WorkerObserver:
    def __init__(self, sync: CacheSync) -> None:
        self._sync, self._last_pass = sync, _LastPass()

    async def observe(
        self,
        experiment: Experiment,
        live: Mapping[int, Trial],
        attempts: Mapping[int, ObservedAttempt],
        *,
        follow: Follow,
        events: ReadEvents,
    ) -> tuple[list[Worker], dict[int, ObservedTurn]]:
        """Return the workers, and for each attempt on one, its own part of that."""
        seen = {
            number: (attempt_id(live[number].metadata.name, attempt.number), observed)
            for number, observed in attempts.items()
            if (attempt := live[number].status.attempts[-1]).worker
            if isinstance(observed, ObservedPod)
        }
        self._last_pass.experiment = experiment
        self._last_pass.trials = {key: live[number] for number, (key, _) in seen.items()}
        cache = self._sync.cache
        newest = {
            job: max(cache.pods.find(job.uid), key=attrgetter("created_at"), default=None)
            for job in cache.jobs
            if job.worker_template and job.owner_uid == experiment.metadata.uid
        }
        needed = [observed.pod for _, observed in seen.values()]
        needed += [pod for pod in newest.values() if pod and not pod.is_over]
        pods = {pod.uid: pod for pod in needed if pod and pod.started_at}
        logs = {uid: self._read(pod, follow) for uid, pod in pods.items()}
        stopping = {
            uid for uid, pod in pods.items() if await self._may_be_stopping(pod, logs[uid], events)
        }
        turns, query = {}, build_query(experiment.spec) if seen else MetricQuery()
        for number, (key, observed) in seen.items():
            log = logs.get(uid := observed.pod.uid if observed.pod else "")
            turns[number] = ObservedTurn(
                worker=observed,
                query=query,
                log=log,
                frame=log.frames.get(key) if log else None,
                worker_may_be_stopping=uid in stopping,
            )
        workers = [
            Worker(job=job, pod=pod, log=(pod and logs.get(pod.uid)) or FramedLog())
            for job, pod in newest.items()
        ]
        return workers, turns

    def _read(self, pod: Pod, follow: Follow) -> FramedLog:
        last = self._last_pass
        follower = follow(pod, OpenAttempts(last.build_query, last.load_reports))
        follower.keep_only(last.trials.keys())
        return follower.observed

    async def _may_be_stopping(self, pod: Pod, log: FramedLog, events: ReadEvents) -> bool:
        """Whether the worker's pod may have been stopping when an attempt ended.

        A hook, a sidecar or an unusual signal can end an attempt before the runner is told. The pod
        is then read again after the end mark, since the watch may lag behind the log.
        """
        ends = [end for frame in log.frames.values() if (end := frame.end_mark)]
        has_other_ways = pod.has_pre_stop or pod.has_other_containers
        if not any(has_other_ways or end.get("signalled") for end in ends):
            return False
        try:
            if not pod.is_over:
                await self._sync.refetch(POD, pod.name)
            known = self._sync.cache.pods.find(pod.job_uid)
            now = next((each for each in known if each.uid == pod.uid), None)
            if now is None or now.disturbance or now.kubelet_reason:
                return True
            # A kubelet that evicts the pod by itself says so in the pod only when that has ended.
            return pod.has_pre_stop and is_being_killed(await events(pod.uid), pod)
        except ApiError:
            return True


class _LastPass:
    """What a follower is told when it meets an attempt's mark."""

    experiment: Experiment
    trials: Mapping[str, Trial]

    def build_query(self) -> MetricQuery:
        return build_query(self.experiment.spec)

    def load_reports(self, key: str) -> ReportedMetrics | None:
        trial = self.trials.get(key)
        return load_reports(trial.status) if trial else None
