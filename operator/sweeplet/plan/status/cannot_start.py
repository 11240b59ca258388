"""Whether an error keeps a search's trials from starting, as opposed to a wait for their turn."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from sweeplet.api.attempt import Attempt
from sweeplet.api.trial import Phase, Trial
from sweeplet.plan.attempt.waits import find_start_error
from sweeplet.plan.observed.attempt import ObservedAttempt
from sweeplet.plan.observed.snapshot import Snapshot

_LASTING = timedelta(minutes=1)


def find_blocked_trial(snapshot: Snapshot, work: Sequence[Trial]) -> Trial | None:
    """Return a trial that an error has held up for a minute in which no other has got anywhere.

    Under a quota that is below `parallelism`, some trial is refused all the time, and that is well.
    """
    if any(trial.status.phase is Phase.RUNNING for trial in work):
        return None
    blocked, others, long_ago = [], [], snapshot.now - _LASTING
    for trial in work:
        attempt, observed = trial.status.open_attempt, snapshot.attempts.get(trial.spec.number)
        if attempt and observed and not attempt.started_at:
            pods = [each.pod for each in observed.pods if each.pod]
            if (since := min(_list_error_times(attempt, observed), default=None)) is None:
                others += pods
            elif since <= long_ago:
                blocked.append((trial, bool(pods)))
    if not blocked or any(pod.node for pod in others):
        return None
    ends = [each.ended_at for each in snapshot.index.summaries]
    ends += [each.finished_at for trial in work for each in trial.status.attempts]
    if any(end and end > long_ago for end in ends):
        return None
    # A pod that waits for a node may hold the quota that another trial is refused.
    return next((trial for trial, has_pod in blocked if has_pod or not others), None)


def _list_error_times(attempt: Attempt, observed: ObservedAttempt) -> Iterator[datetime]:
    """For each pod with an error, yield the earliest time at which that can have begun."""
    for each in observed.pods:
        pod, job = each.pod, each.job
        is_exempt = pod and (pod.started_at or not pod.node)
        if not is_exempt and (each.create_error or find_start_error(each)):
            since = (pod and pod.placed_at) or (job and job.resumed_at)
            yield max(since or attempt.opened_at, attempt.opened_at)
