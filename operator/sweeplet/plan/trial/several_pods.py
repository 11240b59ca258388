"""An attempt of several pods, judged as one.

1. If the cluster has disturbed any pod, the attempt is free, whatever the others then did.
2. Otherwise the pod that failed first gives the cause.
3. If all that failed had only lost a peer, the network may be to blame, so one attempt is free.
4. Otherwise all exited with 0, and pod 0's report is the result.

There is a verdict only when every pod has stopped, or its node is given up. A node that has
silently died thus shows before the broken connection of a peer can be taken for the cause.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeplet.api.attempt import StopCause
from sweeplet.api.outcomes import Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import TrialStatus
from sweeplet.api.units import parse_duration
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.plan.observed.snapshot import ObservedAttempt
from sweeplet.plan.trial.container_exit import classify_crash
from sweeplet.plan.trial.placement import find_release
from sweeplet.plan.trial.pod_termination import StillRunning, Termination
from sweeplet.plan.trial.rank_fates import (
    RankFate,
    failed_at,
    find_culprit,
    find_disruption,
    find_fates,
    find_hung_crash,
    find_successors,
)
from sweeplet.plan.trial.reported_metrics import load_reports
from sweeplet.plan.trial.stop_attempt import Stop
from sweeplet.plan.trial.waits import is_blocked

_SETTLING = timedelta(seconds=10)
"""How long the others have to end by themselves after a failure. The cause may be among them."""
_DEFAULT_PEERS_TIMEOUT = "2m"
_STOPS = {
    Outcome.PREEMPTED: StopCause.RANK_PREEMPTED,
    Outcome.NODE_LOST: StopCause.RANK_NODE_LOST,
    Outcome.LOST: StopCause.RANK_LOST,
}


class Judgement(NamedTuple):
    observed: ObservedAttempt
    """That of the pod which speaks for all, with the reports of pod 0."""
    termination: Termination | StillRunning
    rank: int | None = None
    """The one that is to blame."""
    stop: Stop | None = None
    is_doomed: bool = False
    """A pod has failed or been disturbed, and no other reason to stop may hide that."""


def judge_pods(
    status: TrialStatus, whole: ObservedAttempt, spec: ExperimentSpec, now: datetime
) -> Judgement:
    attempt, fates = status.attempts[-1], find_fates(status, whole, spec, now)
    disruption, culprit = find_disruption(attempt, whole, fates), find_culprit(fates, now)
    # A queue that has suspended the Job stops its pods, and the Job keeps its place.
    keeps_job = disruption is not None and disruption.keeps_job
    needs_no_pod = keeps_job or attempt.stop_cause is StopCause.RANK_FAILED
    going = [f for f in fates if not f.has_ended and (f.observed.pod or not needs_no_pod)]
    if disruption and not keeps_job:
        going += find_successors(whole, spec, now)
    if not going:
        return _give_verdict(status, whole, fates, disruption, culprit)
    stop = None
    if disruption:
        if attempt.stop_cause in (None, StopCause.RANK_FAILED) and not keeps_job:
            stop = Stop(now, _STOPS[disruption.outcome], disruption.message)
    elif not (attempt.stop_cause or any(fate.is_being_read for fate in fates)):
        stop = (
            (culprit and _stop_after_failure(culprit, fates, now))
            or find_release(attempt, [fate.observed.pod for fate in fates])
            or _stop_late_peer(fates[0], going, spec)
        )
    waits = (f.termination.until for f in going if isinstance(f.termination, StillRunning))
    return Judgement(
        _speak_for_all(min(going, key=_measure_progress), whole, fates[0].observed.log),
        StillRunning(min(filter(None, waits), default=None)),
        attempt.rank,
        stop,
        is_doomed=bool(stop and (disruption or culprit)),
    )


def _give_verdict(
    status: TrialStatus,
    whole: ObservedAttempt,
    fates: list[RankFate],
    disruption: Termination | None,
    culprit: RankFate | None,
) -> Judgement:
    attempt, leader = status.attempts[-1], fates[0].observed
    # If pod 0 never started, no report is missing, though the other pods may have run.
    is_empty = bool(leader.pod and not leader.pod.started_at)
    log = leader.log or ObservedLog(reports=load_reports(status), done=is_empty)
    if disruption:
        rank = None if attempt.stop_cause is StopCause.RANK_FAILED else attempt.rank
        speaker = fates[rank or 0]
        return Judgement(_speak_for_all(speaker, whole, _quote(speaker, log)), disruption, rank)
    speaker = culprit or fates[0]
    termination = speaker.termination
    if culprit and (error := culprit.peer_error):
        if not _has_had_benefit_of_doubt(status):
            message = f"Rank {culprit.rank} lost a peer, and no pod shows why: {error}"
            termination = Termination(Outcome.LOST, message)
        elif hung := find_hung_crash(fates):
            speaker, found = hung
            termination = classify_crash(found, status)
    observed = _speak_for_all(speaker, whole, _quote(speaker, log))
    return Judgement(observed, termination, speaker.rank if culprit and observed.pod else None)


def _quote(speaker: RankFate, log: ObservedLog) -> ObservedLog:
    """The reports of pod 0's log, with the speaker's own output."""
    if not speaker.rank:
        return log
    own, last_words = speaker.observed.log, speaker.end.message if speaker.end else ""
    reports = replace(log.reports, alerts=own.reports.alerts if own else {})
    return replace(log, tail=own.tail if own else last_words, reports=reports)


def _has_had_benefit_of_doubt(status: TrialStatus) -> bool:
    """No other disruption names a rank."""
    return any(a.outcome == Outcome.LOST and a.rank is not None for a in status.attempts[-2:-1])


def _measure_progress(fate: RankFate) -> tuple[bool, ...]:
    """The least is that of the pod which holds the others up."""
    pod = fate.observed.pod
    if pod is None:
        return (False,)
    is_troubled = is_blocked(fate.observed) or pod.unreachable_since
    return True, pod.is_over, bool(pod.node), bool(pod.started_at), not is_troubled


def _speak_for_all(
    speaker: RankFate, whole: ObservedAttempt, log: ObservedLog | None
) -> ObservedAttempt:
    """An attempt has started when the last of its pods has."""
    pod = speaker.observed.pod
    starts = [each.pod.started_at for each in whole.ranks if each.pod and each.pod.started_at]
    if pod and pod.started_at:
        pod = replace(pod, started_at=max(starts, default=None))
    return replace(speaker.observed, job=whole.job, pod=pod, log=log, ranks=whole.ranks)


def _stop_after_failure(culprit: RankFate, fates: list[RankFate], now: datetime) -> Stop:
    at = min(now, *(failed_at(fate, now) for fate in fates if fate.has_failed)) + _SETTLING
    for fate in fates if culprit.peer_error else ():
        pod, gave_up_at = fate.observed.pod, failed_at(culprit, now)
        if pod is None or pod.node is None or (pod.placed_at or pod.created_at) >= gave_up_at:
            message = f"Rank {culprit.rank} gave up waiting for rank {fate.rank} to find room"
            return Stop(at, StopCause.PARTLY_PLACED, message)
        if not pod.started_at and is_blocked(fate.observed):
            message = str(pod.waiting_reason or fate.observed.warning)
            return Stop(at, StopCause.START_FAILED, f"Rank {fate.rank}: {message}", fate.rank)
    message = f"Rank {culprit.rank} has failed. Waiting for the other pods to stop"
    return Stop(at, StopCause.RANK_FAILED, message, culprit.rank)


def _stop_late_peer(leader: RankFate, going: list[RankFate], spec: ExperimentSpec) -> Stop | None:
    late = min(going, key=_measure_progress).observed.pod
    since = late and (late.started_at or (late.running_init and late.running_init.since))
    end = leader.end
    if not (end and end.at and late and since) or late.unreachable_since:
        return None
    limit = spec.timeouts.peers or _DEFAULT_PEERS_TIMEOUT
    message = f"Rank {late.rank} was still running {limit} after rank 0 had ended"
    at = max(end.at, since) + parse_duration(limit)
    return Stop(at, StopCause.TIMED_OUT, f"{message}. See timeouts.peers", late.rank)
