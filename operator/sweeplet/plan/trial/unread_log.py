"""A log that cannot be read: how long an ended attempt waits for it, and what it then comes to."""

from dataclasses import replace
from datetime import datetime, timedelta

from sweeplet.api.outcomes import Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import TrialStatus
from sweeplet.api.units import parse_duration
from sweeplet.logs import mark_gap
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.plan.observed.snapshot import ObservedAttempt
from sweeplet.plan.trial.pod_termination import EXITED, Termination, find_termination
from sweeplet.plan.trial.reported_metrics import build_query
from sweeplet.plan.trial.retry_policy import run_timeout

_LONGEST_WAIT = timedelta(minutes=10)
_SHORTEST_WAIT = timedelta(seconds=30)


def give_up_on_log(
    status: TrialStatus, observed: ObservedAttempt, spec: ExperimentSpec, now: datetime
) -> ObservedAttempt:
    """Once waiting is of no more use, a log that cannot be read ends here, with a gap."""
    log, attempt = observed.log, status.attempts[-1]
    if not (log and log.error and observed.pod and observed.pod.is_over) or log.done:
        return observed
    reports = mark_gap(log.reports, build_query(spec))
    ended = replace(observed, log=replace(log, reports=reports, done=True))
    deadline = log_deadline(status, observed, spec)
    # A worker's log may hold results of attempts that ended well before the worker did.
    may_tell = observed.turn or find_termination(attempt, ended, spec, now) is EXITED
    is_needed = may_tell and not (attempt.stop_cause or observed.pod.disturbance)
    return observed if is_needed and (deadline is None or now < deadline) else ended


def log_deadline(
    status: TrialStatus, observed: ObservedAttempt, spec: ExperimentSpec
) -> datetime | None:
    """None while the container runs, and where another attempt would fare no better."""
    pod, error = observed.pod, observed.log and observed.log.error
    if not (pod and pod.is_over and error) or error.hits_every_pod:
        return None
    since = max(error.since, (pod.exit and pod.exit.at) or error.since)
    deadline = since + _LONGEST_WAIT
    if pod.started_at and (limit := run_timeout(status, spec)):
        deadline = min(deadline, pod.started_at + parse_duration(limit))
    return max(deadline, since + _SHORTEST_WAIT)


def describe_log_error(
    status: TrialStatus, observed: ObservedAttempt, spec: ExperimentSpec
) -> str | None:
    if not (observed.log and observed.log.error):
        return None
    deadline = log_deadline(status, observed, spec)
    until = f" until {deadline:%FT%TZ}" if deadline else ""
    return f"Cannot read its log, and keeps trying{until}: {observed.log.error.message}"


def blame_log_error(
    termination: Termination, status: TrialStatus, log: ObservedLog | None
) -> Termination:
    """A result that is missing because the log could not be read is not the trial's fault."""
    is_missing = termination.result_unread or termination.outcome is Outcome.NO_METRICS
    if not (is_missing and log and log.error):
        return termination
    message = f"Its log could not be read to the end: {log.error.message}"
    # A node may refuse every read for a while. A log that breaks off twice will do so again.
    broke_off = bool(log.tail)
    if broke_off and status.counters.unread_results:
        return Termination(Outcome.TOO_MANY_DISRUPTIONS, message, signature="log")
    return Termination(Outcome.LOST, message, result_unread=broke_off)
