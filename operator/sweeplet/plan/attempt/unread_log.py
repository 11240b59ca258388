"""How long an ended attempt waits for a log that cannot be read."""

from dataclasses import replace
from datetime import datetime, timedelta

from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import TrialStatus
from sweeplet.api.units import parse_duration
from sweeplet.logs import mark_gap
from sweeplet.plan.attempt.pod_fate import find_fate
from sweeplet.plan.attempt.verdict import Exited
from sweeplet.plan.attempt.waits import run_timeout
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedPod
from sweeplet.results.reported_metrics import build_query

_LONGEST_WAIT = timedelta(minutes=10)
_SHORTEST_WAIT = timedelta(seconds=30)


def give_up_on_log(
    status: TrialStatus,
    observed: ObservedPod,
    state: ExperimentState,
    *,
    may_hold_results: bool = False,
) -> ObservedPod:
    """Mark an unreadable log as done, with a gap, once waiting for it is of no more use.

    Set `may_hold_results` for a worker's log, which is worth waiting for however its pod ended.
    """
    log, attempt = observed.log, status.attempts[-1]
    if not (log and log.error and observed.pod and observed.pod.is_over) or log.done:
        return observed
    reports = mark_gap(log.reports, build_query(state.spec))
    ended = replace(observed, log=replace(log, reports=reports, done=True))
    deadline = log_deadline(status, observed, state.spec)
    may_tell = may_hold_results or isinstance(find_fate(attempt, ended, state), Exited)
    is_needed = may_tell and not (attempt.stop_cause or observed.pod.disturbance)
    return observed if is_needed and (deadline is None or state.now < deadline) else ended


def log_deadline(
    status: TrialStatus, observed: ObservedPod, spec: ExperimentSpec
) -> datetime | None:
    """Return when to give up on an unreadable log.

    There is no deadline while the container runs, or if another attempt's log would be as
    unreadable.
    """
    pod, error = observed.pod, observed.log and observed.log.error
    if not (pod and pod.is_over and error) or error.hits_every_pod:
        return None
    since = max(error.since, (pod.exit and pod.exit.at) or error.since)
    deadline = since + _LONGEST_WAIT
    if pod.started_at and (limit := run_timeout(status, spec)):
        deadline = min(deadline, pod.started_at + parse_duration(limit))
    return max(deadline, since + _SHORTEST_WAIT)


def describe_log_error(
    status: TrialStatus, observed: ObservedPod, spec: ExperimentSpec
) -> str | None:
    if not (observed.log and observed.log.error):
        return None
    deadline = log_deadline(status, observed, spec)
    until = f" until {deadline:%FT%TZ}" if deadline else ""
    return f"Cannot read its log, and keeps trying{until}: {observed.log.error.message}"
