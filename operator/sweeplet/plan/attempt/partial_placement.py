"""Breaks the deadlock of trials that each have room for only some of their pods.

Without a gang scheduler, such trials can block one another. Each holds its room for a different
time, so one releases it first and the others can start. The times grow, so that a node which is
slow to come is waited for in the end.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sweeplet.api.attempt import Attempt, StopCause
from sweeplet.api.fingerprint import fingerprint
from sweeplet.plan.attempt.verdict import Stop
from sweeplet.workload.observed.pod import Pod

_SHORTEST_HOLD, _LONGEST_HOLD = timedelta(seconds=30), timedelta(minutes=5)


def find_partial_placement_stop(attempt: Attempt, pods: Sequence[Pod | None]) -> Stop | None:
    """Return the stop that releases the room, if only some of the pods have a node."""
    placed = [pod.placed_at or pod.created_at for pod in pods if pod and pod.node]
    if len(placed) in (0, len(pods)):
        return None
    message = f"Only {len(placed)} of its {len(pods)} pods found room, so it gave that room back"
    return Stop(min(placed) + _choose_hold(attempt), StopCause.PARTLY_PLACED, message)


def choose_next_try(attempt: Attempt, now: datetime) -> datetime:
    """Return when a trial that has released its room may ask for it again."""
    return now + _choose_hold(attempt) / 2


def _choose_hold(attempt: Attempt) -> timedelta:
    so_far = attempt.opened_at - (attempt.unplaced_since or attempt.opened_at)
    jitter = 1 + int(fingerprint(attempt.job_uid), 16) % 1000 / 1000
    return max(_SHORTEST_HOLD, min(so_far, _LONGEST_HOLD)) * jitter
