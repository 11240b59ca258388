"""An attempt of several pods, judged as one.

1. If the cluster has disturbed any pod, the attempt is free, whatever the others then did.
2. Otherwise the pod that failed first gives the cause.
3. Otherwise all exited with 0, and pod 0's report is the result.

There is a verdict only when every pod has stopped, or its node is given up. A node that has
silently died thus shows before the broken connection of a peer can be taken for the cause.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeplet.api.attempt import Attempt, StopCause
from sweeplet.api.outcomes import Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import TrialStatus
from sweeplet.api.units import parse_duration
from sweeplet.plan.observed.snapshot import ObservedAttempt
from sweeplet.plan.trial.placement import find_release
from sweeplet.plan.trial.pod_termination import StillRunning, Termination
from sweeplet.plan.trial.rank_fates import (
    RankFate,
    failed_at,
    find_culprit,
    find_disruption,
    find_fates,
)
from sweeplet.plan.trial.reported_metrics import load_reports
from sweeplet.plan.trial.running_attempt import is_blocked
from sweeplet.plan.trial.stop_attempt import Stop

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
    stop: Stop | None = None
    culprit: int | None = None


def judge_pods(
    status: TrialStatus, whole: ObservedAttempt, spec: ExperimentSpec, now: datetime
) -> Judgement:
    attempt, fates = status.attempts[-1], find_fates(status, whole, spec, now)
    disruption, culprit = find_disruption(status, fates), find_culprit(status, fates, now)
    # A pod that was never made is not waited for once the others are being deleted one by one.
    needs_no_pod = attempt.stop_cause is StopCause.RANK_FAILED or (
        disruption and disruption.keeps_job
    )
    going = [f for f in fates if not f.has_ended and (f.observed.pod or not needs_no_pod)]
    if going:
        waits = (f.termination.until for f in going if isinstance(f.termination, StillRunning))
        stops = _list_stops(attempt, fates, disruption, culprit, spec, now)
        return Judgement(
            _speak_for_all(min(going, key=_measure_progress), fates, whole),
            StillRunning(min(filter(None, waits), default=None)),
            min(stops, key=lambda stop: stop.at, default=None),
        )
    if disruption:
        return Judgement(_speak_for_all(fates[0], fates, whole), disruption)
    speaker = culprit or fates[0]
    observed = _speak_for_all(speaker, fates, whole)
    if speaker.rank and observed.log and (own := speaker.observed.log):
        reports = replace(observed.log.reports, alerts=own.reports.alerts)
        observed = replace(observed, log=replace(observed.log, tail=own.tail, reports=reports))
    elif speaker.rank:
        observed = replace(
            observed,
            log=speaker.observed.log
            and replace(speaker.observed.log, reports=load_reports(status)),
        )
    is_blamed = culprit and culprit.observed.pod
    return Judgement(observed, speaker.termination, culprit=speaker.rank if is_blamed else None)


def _measure_progress(fate: RankFate) -> tuple[bool, ...]:
    """The least is that of the pod which holds the others up."""
    pod = fate.observed.pod
    if pod is None:
        return (False,)
    is_troubled = is_blocked(fate.observed) or pod.unreachable_since
    return True, pod.is_over, bool(pod.node), bool(pod.started_at), not is_troubled


def _speak_for_all(
    speaker: RankFate, fates: list[RankFate], whole: ObservedAttempt
) -> ObservedAttempt:
    """An attempt has started when the last of its pods has."""
    pod = speaker.observed.pod
    starts = [each.pod.started_at for each in whole.ranks if each.pod and each.pod.started_at]
    if pod and pod.started_at:
        pod = replace(pod, started_at=max(starts))
    return replace(
        speaker.observed, job=whole.job, pod=pod, log=fates[0].observed.log, ranks=whole.ranks
    )


def _list_stops(
    attempt: Attempt,
    fates: list[RankFate],
    disruption: Termination | None,
    culprit: RankFate | None,
    spec: ExperimentSpec,
    now: datetime,
) -> Iterator[Stop]:
    if disruption:
        # A queue that has suspended the Job stops its pods, and the Job keeps its place.
        job = fates[0].observed.job
        is_suspended = disruption.keeps_job or (job and job.suspended)
        if attempt.stop_cause in (None, StopCause.RANK_FAILED) and not is_suspended:
            yield Stop(now, _STOPS[disruption.outcome], disruption.message)
    elif attempt.stop_cause or any(fate.is_being_read for fate in fates):
        return
    elif culprit:
        yield _stop_after_failure(culprit, fates, now)
    elif release := find_release(attempt, [fate.observed.pod for fate in fates]):
        yield release
    elif (leader := fates[0].observed.pod) and leader.exit and leader.exit.at:
        limit = spec.timeouts.peers or _DEFAULT_PEERS_TIMEOUT
        late = next(fate for fate in fates if not fate.has_ended)
        if late.observed.pod and (started_at := late.observed.pod.started_at):
            message = f"Rank {late.rank} was still running {limit} after rank 0 had ended"
            at = max(leader.exit.at, started_at) + parse_duration(limit)
            yield Stop(at, StopCause.TIMED_OUT, f"{message}. See timeouts.peers", late.rank)


def _stop_after_failure(culprit: RankFate, fates: list[RankFate], now: datetime) -> Stop:
    at = min(now, *(failed_at(fate, now) for fate in fates if fate.has_failed)) + _SETTLING
    absent = [
        f for f in fates if not (f.has_ended or (f.observed.pod and f.observed.pod.started_at))
    ]
    if absent and culprit.is_second_hand:
        message = f"Rank {culprit.rank} gave up waiting for rank {absent[0].rank} to start"
        return Stop(at, StopCause.PARTLY_PLACED, message)
    message = f"Rank {culprit.rank} has failed. Waiting for the other pods to stop"
    return Stop(at, StopCause.RANK_FAILED, message, culprit.rank)
