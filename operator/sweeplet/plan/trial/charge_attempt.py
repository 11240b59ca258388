"""A Trial's hours. An attempt adds to them in the write that records its outcome, and so once."""

from sweeplet.api import migration
from sweeplet.api.outcomes import WASTED
from sweeplet.api.trial import TrialStatus
from sweeplet.api.usage import HOUR, Amount, Usage, add_up, measure_container
from sweeplet.plan.experiment.meter import find_counted, find_counted_by_name
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedAttempt
from sweeplet.workload.observed.pod import Pod


def charge_attempt(
    status: TrialStatus, observed: ObservedAttempt, state: ExperimentState
) -> TrialStatus:
    """Return the status with the hours of its last attempt, which has just ended."""
    attempt = status.attempts[-1]
    pods = [each.pod for each in observed.pods]
    last_seen = measure_container(attempt.resources)
    if attempt.worker:
        rate = pods[0].holding.rate if pods[0] and pods[0].holding else last_seen
        began = attempt.started_at
        span = ((attempt.finished_at or state.now) - began).total_seconds() if began else 0
        if began and pods[0] is None:  # It ended unseen, as before a restore: count what was seen.
            counted = find_counted_by_name(attempt.pod or "", state.experiment.status)
            span = min(span, counted, ((attempt.reported_at or began) - began).total_seconds())
        job = observed.pods[0].job
        seconds = rate.times(max(0, span) / (job.lanes if job else state.spec.concurrency))
    else:
        named = zip(pods, attempt.pod_names, strict=False)
        seconds = add_up(_measure(pod, name, last_seen, state) for pod, name in named)
    before = migration.find_usage(status.but(attempts=status.attempts[:-1]))
    if not (seconds or before or last_seen):
        return status
    before, hours = before or Usage(), seconds.times(1 / HOUR)
    lost = before.lost.amount.plus(hours if attempt.outcome in WASTED else Amount())
    return status.but(usage=before.with_amounts(before.amount.plus(hours), lost))


def _measure(pod: Pod | None, name: str | None, rate: Amount, state: ExperimentState) -> Amount:
    """Return a pod's seconds of GPU and CPU. Of one that went unseen, only the meter knows."""
    status = state.experiment.status
    if pod is None:
        return rate.times(find_counted_by_name(name, status) if name else 0)
    if (held := pod.holding) is None:
        return Amount()
    counted = find_counted(held.id, status)
    return held.rate.times(held.count_seconds(state.now, gone=pod.gone, counted=counted))
