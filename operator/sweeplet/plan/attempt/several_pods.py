"""An attempt of several pods, judged as one.

1. If the cluster has disturbed any pod, the attempt is free, whatever the others then did.
2. Otherwise the pod that failed first gives the cause.
3. If all that failed had only lost a peer, the network may be to blame, so one attempt is free.
4. Otherwise all exited with 0, and the report of the pod at `metrics.rank` is the result.

There is a verdict only when every pod has stopped, or its node is given up. A node that has
silently died thus shows before the broken connection of a peer can be taken for the cause.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from sweeplet.api.attempt import Attempt, Rank, StopCause
from sweeplet.api.outcomes import Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Trial, TrialStatus
from sweeplet.api.units import parse_duration
from sweeplet.logs import ReportedMetrics
from sweeplet.plan.actions import DeleteJob, DeletePods
from sweeplet.plan.attempt.container_exit import classify_crash
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.partial_placement import find_partial_placement_stop
from sweeplet.plan.attempt.rank_fates import (
    RankFate,
    failed_at,
    find_culprit,
    find_disruption,
    find_fates,
    find_hung_crash,
    find_successors,
)
from sweeplet.plan.attempt.verdict import Disruption, Failure, Fate, NoRunner, Open, Stop, Verdict
from sweeplet.plan.attempt.waits import find_start_error
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedRanks
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.results.reported_metrics import load_reports

_SETTLING = timedelta(seconds=10)
"""How long the others have to end by themselves after a failure. The cause may be among them."""
_DEFAULT_PEERS_TIMEOUT = "2m"
_STOPS = {
    Outcome.PREEMPTED: StopCause.RANK_PREEMPTED,
    Outcome.NODE_LOST: StopCause.RANK_NODE_LOST,
    Outcome.LOST: StopCause.RANK_LOST,
}


class SeveralPods(Execution):
    """Its `view` has the pod that is to blame or is waited for, and the reporting rank's log."""

    def __init__(self, trial: Trial, observed: ObservedRanks, state: ExperimentState) -> None:
        super().__init__(trial, state)
        self._observed, self._blamed = observed, self.attempt.rank
        self._fates = fates = find_fates(trial.status, observed, state)
        self._reporter = fates[self.attempt.find_reporter(state.spec.metrics.rank)]
        disruption = find_disruption(self.attempt, observed, fates)
        culprit = find_culprit(fates, state.now)
        # A queue that has suspended the Job stops its pods, and the Job keeps its place.
        keeps_job = disruption is not None and disruption.keeps_job
        needs_no_pod = keeps_job or self.attempt.stop_cause is StopCause.RANK_FAILED
        unfinished = [f for f in fates if not f.has_ended and (f.observed.pod or not needs_no_pod)]
        if disruption and not keeps_job:
            unfinished += find_successors(observed, state)
        if no_runner := next((f for f in fates if isinstance(f.fate, NoRunner)), None):
            self._set_view(no_runner, None, no_runner.fate)
        elif unfinished:
            self._wait_for(unfinished, disruption, culprit)
        else:
            self._conclude(disruption, culprit)

    @property
    def rank(self) -> int | None:
        return self.view.pod.rank if self.view.pod else None

    def note_pods(self, attempt: Attempt) -> Attempt:
        """Record each rank's pod. The attempt itself has a node only once all of them have one."""
        if not any(each.pod for each in self._observed.pods):
            return attempt.but(rank=self._blamed)
        ranks = tuple(
            Rank(pod=each.pod.name, node=each.pod.node) if each.pod else known
            for known, each in zip(attempt.ranks or (), self._observed.pods, strict=True)
        )
        named, is_placed = ranks[self._blamed or 0], all(rank.node for rank in ranks)
        node = named.node if is_placed or self._blamed is not None else None
        return attempt.but(ranks=ranks, rank=self._blamed, pod=named.pod, node=node)

    def explain_wait(self) -> str | None:
        why, pods = super().explain_wait(), [each.pod for each in self._observed.pods]
        placed = sum(bool(pod and pod.node) for pod in pods)
        if why and placed in range(1, len(pods)):
            return f"Only {placed} of its {len(pods)} pods found room. {why}"
        return f"Rank {self.rank}: {why}" if why and placed and self.view.pod else why

    def read_tail(self, rank: int | None) -> str:
        log = self.view.log if rank is None else self._observed.pods[rank].log
        return log.tail if log else ""

    def carry_out_stop(self) -> DeleteJob | DeletePods | None:
        if self.attempt.stop_cause is not StopCause.RANK_FAILED:
            return super().carry_out_stop()
        # The Job stays, with the pod whose log tells why.
        pods = (each.pod for each in self._observed.pods if each.pod)
        running = tuple(pod for pod in pods if not (pod.is_over or pod.deleted_at))
        return DeletePods(running) if running else None

    def review(self, verdict: Verdict, status: TrialStatus, reports: ReportedMetrics) -> Verdict:
        if isinstance(verdict, Failure) and self._blamed is not None:
            return replace(verdict, message=f"Rank {self._blamed}: {verdict.message}")
        return verdict

    def _wait_for(
        self, unfinished: list[RankFate], disruption: Disruption | None, culprit: RankFate | None
    ) -> None:
        """Keep the attempt open while these pods run, and find any reason to stop them."""
        attempt, fates, now = self.attempt, self._fates, self.state.now
        if disruption:
            if attempt.stop_cause in (None, StopCause.RANK_FAILED) and not disruption.keeps_job:
                self.stop = Stop(now, _STOPS[disruption.outcome], disruption.message)
        elif not (attempt.stop_cause or any(fate.is_being_read for fate in fates)):
            self.stop = (
                (culprit and _stop_after_failure(culprit, fates, now))
                or find_partial_placement_stop(attempt, [fate.observed.pod for fate in fates])
                or _stop_late_peer(self._reporter, unfinished, self.state.spec)
            )
        self.has_lost_a_rank = bool(self.stop and (disruption or culprit))
        waits = (each.fate.until for each in unfinished if isinstance(each.fate, Open))
        fate = Open(min(filter(None, waits), default=None))
        self._set_view(min(unfinished, key=_measure_progress), self._reporter.observed.log, fate)

    def _conclude(self, disruption: Disruption | None, culprit: RankFate | None) -> None:
        """Settle the fate and the rank to blame, now that every pod has ended."""
        status, shown = self.trial.status, culprit or self._reporter
        fate = disruption or shown.fate
        if disruption:
            if self.attempt.stop_cause is StopCause.RANK_FAILED:
                self._blamed = None
            shown = self._reporter if self._blamed is None else self._fates[self._blamed]
        else:
            if culprit and (error := culprit.peer_error):
                if not _has_lost_a_peer_before(status):
                    message = f"Rank {culprit.rank} lost a peer, and no pod shows why: {error}"
                    fate = Disruption(Outcome.LOST, message)
                elif hung := find_hung_crash(self._fates):
                    shown, fate = hung[0], classify_crash(hung[1], status)
            self._blamed = shown.rank if culprit and shown.observed.pod else None
        self._set_view(shown, self._merge_logs(shown), fate)

    def _merge_logs(self, shown: RankFate) -> ObservedLog:
        """Return the reporting rank's metrics, with the output of the rank that is shown."""
        reporter = self._reporter.observed
        # If the reporter never started, no report is missing, though the other pods may have run.
        is_empty = bool(reporter.pod and not reporter.pod.started_at)
        log = reporter.log or ObservedLog(reports=load_reports(self.trial.status), done=is_empty)
        if shown is self._reporter:
            return log
        own, last_words = shown.observed.log, shown.end.message if shown.end else ""
        reports = replace(log.reports, alerts=own.reports.alerts if own else {})
        notes = {**log.notes, **(own.notes if own else {})}
        return replace(log, tail=own.tail if own else last_words, reports=reports, notes=notes)

    def _set_view(self, shown: RankFate, log: ObservedLog | None, fate: Fate) -> None:
        """Set `view` and `fate` from one rank. The start time is that of the last pod to start."""
        pod, pods = shown.observed.pod, (each.pod for each in self._observed.pods)
        if pod and pod.started_at:
            starts = [each.started_at for each in pods if each and each.started_at]
            pod = replace(pod, started_at=max(starts, default=None))
        self.view = replace(shown.observed, job=self._observed.job, pod=pod, log=log)
        self.fate = fate


def _has_lost_a_peer_before(status: TrialStatus) -> bool:
    """Whether the previous attempt was rerun for a lost peer. No other Lost one has a rank."""
    return any(a.outcome == Outcome.LOST and a.rank is not None for a in status.attempts[-2:-1])


def _measure_progress(fate: RankFate) -> tuple[bool, ...]:
    """Return a sort key that is lowest for the pod which holds the others up."""
    pod = fate.observed.pod
    if pod is None:
        return (False,)
    is_troubled = find_start_error(fate.observed) or pod.unreachable_since
    return True, pod.is_over, bool(pod.node), bool(pod.started_at), not is_troubled


def _stop_after_failure(culprit: RankFate, fates: list[RankFate], now: datetime) -> Stop:
    """Return the stop for the remaining pods. It blames a pod that never started, if one did."""
    at = min(now, *(failed_at(fate, now) for fate in fates if fate.has_failed)) + _SETTLING
    for fate in fates if culprit.peer_error else ():
        pod, gave_up_at = fate.observed.pod, failed_at(culprit, now)
        if pod is None or pod.node is None or (pod.placed_at or pod.created_at) >= gave_up_at:
            message = f"Rank {culprit.rank} gave up waiting for rank {fate.rank} to find room"
            return Stop(at, StopCause.PARTLY_PLACED, message)
        if not pod.started_at and (error := find_start_error(fate.observed)):
            message = f"Rank {fate.rank}: {error}"
            return Stop(at, StopCause.START_FAILED, message, fate.rank, error.reason)
    message = f"Rank {culprit.rank} has failed. Waiting for the other pods to stop"
    return Stop(at, StopCause.RANK_FAILED, message, culprit.rank)


def _stop_late_peer(
    leader: RankFate, unfinished: list[RankFate], spec: ExperimentSpec
) -> Stop | None:
    """Return the stop for a pod that outlives the reporting rank by `timeouts.peers`."""
    late = min(unfinished, key=_measure_progress).observed.pod
    since = late and (late.started_at or (late.running_init and late.running_init.since))
    end = leader.end
    if not (end and end.at and late and since) or late.unreachable_since:
        return None
    limit = spec.timeouts.peers or _DEFAULT_PEERS_TIMEOUT
    message = f"Rank {late.rank} was still running {limit} after rank {leader.rank} had ended"
    at = max(end.at, since) + parse_duration(limit)
    return Stop(at, StopCause.TIMED_OUT, f"{message}. See timeouts.peers", late.rank)
