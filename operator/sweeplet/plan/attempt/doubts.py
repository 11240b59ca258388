"""Reasons not to believe a container's exit, and how many free reruns each of them earns."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from pydantic import TypeAdapter, ValidationError

from sweeplet.api.attempt import Attempt, Doubt, Trigger
from sweeplet.api.outcomes import Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import TrialStatus
from sweeplet.logs import ReportedMetrics, excerpt
from sweeplet.plan.attempt.verdict import Disruption, Failure, Result, Unproven, Verdict
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.protocol.pod import (
    NAMES_DIFFER,
    REPLACED,
    SHARED_WRITTEN,
    STOP_HEEDED,
    TERMINATED_CODE,
)
from sweeplet.workload.observed.pod import ContainerExit
from sweeplet.workload.unused_inputs import list_unpassed_parameters

_FREE_SIGTERMS, _FREE_STARTS, _FREE_SHARED_FILES = 2, 2, 3
_START_DOUBTS = (Doubt.START, Doubt.RUNNER_START)
_NAMES = TypeAdapter(tuple[list[str], list[str]])


def apply_doubts(
    verdict: Result | Failure,
    end: ContainerExit,
    status: TrialStatus,
    reports: ReportedMetrics,
    log: ObservedLog | None,
    spec: ExperimentSpec,
) -> Verdict:
    """Return the verdict on a container that ended by itself, once its doubts are weighed."""
    log = log or ObservedLog(reports=reports)
    was_granted = [each.doubt for each in list_recent(status)].count
    if REPLACED in log.notes and end.code in (0, TERMINATED_CODE):
        message = "Its checkpoint directory held the files of a later attempt"
        if was_granted(Doubt.REPLACED):
            return Failure(Outcome.ERROR, message, signature="replaced")
        return Unproven(Doubt.REPLACED, message, from_scratch=True)
    if SHARED_WRITTEN in log.notes:
        message = f"It shared {log.notes[SHARED_WRITTEN]:.200} with other trials, and one wrote it"
        if was_granted(Doubt.SHARED_FILE) < _FREE_SHARED_FILES:
            return Unproven(Doubt.SHARED_FILE, message, from_scratch=True)
        return Failure(Outcome.ERROR, f"{message}. Move it out of the folder", signature="shared")
    is_heeded = end.is_clean and STOP_HEEDED in log.notes
    if is_heeded or end.was_terminated:
        message = "It was stopped by a SIGTERM that its pod shows no trace of"
        if _list_template_doubts(status).count(Doubt.SIGTERM) < _FREE_SIGTERMS:
            return Unproven(Doubt.SIGTERM, message, Outcome.PREEMPTED)
        if is_heeded:
            message += f", {_FREE_SIGTERMS + 1} times. Find what sends it"
            return Failure(Outcome.ERROR, message, signature="sigterm", log=excerpt(log.tail))
    if isinstance(verdict, Result):
        return _find_misspelt_parameter(log, spec) or verdict
    if verdict.outcome is Outcome.NO_METRICS:
        return _doubt_missing_value(verdict, status, reports, log, spec)
    return verdict


def doubt_start(verdict: Verdict, status: TrialStatus) -> Verdict:
    """Return a free rerun for a failed start that is in doubt, unless it is its kind's third."""
    if not (isinstance(verdict, Failure) and verdict.outcome is Outcome.START_FAILED):
        return verdict
    if verdict.doubt and _list_failed_starts(status).count(verdict.doubt) < _FREE_STARTS:
        return Unproven(verdict.doubt, verdict.message)
    return verdict


def doubt_late_start(verdict: Verdict, status: TrialStatus) -> Verdict:
    """Return a free rerun for an attempt that was stopped for not starting, though it had."""
    has_tries_left = _list_failed_starts(status).count(Doubt.START) < _FREE_STARTS
    if isinstance(verdict, Failure) and has_tries_left:
        return Unproven(Doubt.START, "It was stopped because its node told late of its start")
    return verdict


def is_runner_suspect(status: TrialStatus) -> bool:
    """Whether the runner twice failed to start, or SIGTERM twice in a row ended its command.

    A shell that ends with `kill 0` is spared its own signal only as process 1. Once is no proof,
    and a bare attempt has no witness of a node's shutdown.
    """
    sigterms = _list_template_doubts(status)[:_FREE_SIGTERMS].count(Doubt.SIGTERM)
    failed_starts = _list_failed_starts(status).count(Doubt.RUNNER_START)
    return sigterms == _FREE_SIGTERMS or failed_starts == _FREE_STARTS


def _list_failed_starts(status: TrialStatus) -> list[Doubt | None]:
    """Return the doubts of the starts that have failed since the command last ran."""
    return list(takewhile(lambda doubt: doubt in _START_DOUBTS, _list_template_doubts(status)))


def _list_template_doubts(status: TrialStatus) -> list[Doubt | None]:
    """Return the doubt of each recent attempt that put this template to the test, latest first."""
    return [
        each.doubt
        for each in list_recent(status)
        if each.template_hash == status.attempts[-1].template_hash
        if each.doubt or (each.started_at and not each.stop_reason)
    ]


def _doubt_missing_value(
    failure: Failure,
    status: TrialStatus,
    reports: ReportedMetrics,
    log: ObservedLog,
    spec: ExperimentSpec,
) -> Verdict:
    """Return a rerun if the missing value may have been lost, or given by an earlier attempt."""
    has_gap = not (reports.unsure | reports.incomplete).isdisjoint(spec.judged_metrics)
    was_unread, from_scratch = status.counters.unread_results > 0, bool(reports.incomplete)
    if log.error:
        message = f"Its log could not be read to the end: {log.error.message}"
        # A node may refuse every read for a while. A log that breaks off twice will do so again.
        if not log.tail:
            return Disruption(Outcome.LOST, message)
        if was_unread:
            return Failure(Outcome.TOO_MANY_DISRUPTIONS, message, signature="log")
        return Unproven(Doubt.UNREAD_LOG, message, Outcome.LOST, from_scratch=from_scratch)
    if has_gap and not was_unread:
        message = "A report may have been in a part of the log that was lost"
        return Unproven(Doubt.UNREAD_LOG, message, Outcome.LOST, from_scratch=from_scratch)
    if _has_resumed(status):
        message = "It resumed, and had nothing left to report, so it runs again from the start"
        return Unproven(Doubt.NOTHING_REPORTED, message, from_scratch=True)
    if has_gap and log.burst_at and log.mark is None:
        why = "It printed fast until it exited, and had no runner to prove that nothing was dropped"
        fix = "Give the template a command and the image python3, or wait 3 s before the exit"
        return replace(failure, message=f"{why}. {fix}")
    return failure


def _has_resumed(status: TrialStatus) -> bool:
    """Whether it resumed from an unfinished attempt's files, and has had no rerun for that yet."""
    earlier = list(list_recent(status))
    is_excused = any(each.doubt is Doubt.NOTHING_REPORTED for each in earlier)
    return bool(status.checkpoint and earlier) and not is_excused


def list_recent(status: TrialStatus) -> Iterator[Attempt]:
    """Yield the attempts since the last result, the latest first.

    The doubts of those before a user's retry are left out, so a retry brings new free reruns.
    """
    for attempt in reversed(status.attempts[:-1]):
        if attempt.outcome == Outcome.COMPLETED:
            return
        yield attempt.but(doubt=None) if _was_asked_since(status, attempt) else attempt


def _was_asked_since(status: TrialStatus, attempt: Attempt) -> bool:
    """Whether a new request came after it. A free rerun has the request of the one before."""
    asked = [each for each in status.attempts if each.trigger is Trigger.REQUEST]
    answered = {each.request for each in asked if each.number <= attempt.number}
    return any(each.request not in answered for each in asked)


def _find_misspelt_parameter(log: ObservedLog, spec: ExperimentSpec) -> Failure | None:
    """Return a failure if the script asked `trial.param` for a misspelt name.

    It has then trained with its default. The sign is that it asked for a name that is no parameter,
    while a real parameter went unused.
    """
    if NAMES_DIFFER not in log.notes:
        return None
    try:
        asked, not_asked = _NAMES.validate_json(log.notes[NAMES_DIFFER])
    except ValidationError:  # Other output broke into the line.
        return None
    # The helper has searched the script's files, but cannot see one that is in the template.
    text, declared = json.dumps(spec.template), {each.name for each in spec.parameters}
    in_script = re.findall(r"""param\(\s*\\?["'](.*?)\\?["']""", text)
    unknown = [name for name in asked if name not in declared]
    unused = [n for n in list_unpassed_parameters(spec) if n in not_asked and n not in in_script]
    if not (unknown and unused):
        return None
    message = (
        f"Nothing uses the parameter {', '.join(unused)}, and the script asks for "
        f"{', '.join(unknown)}, which the Experiment does not have. Make the names agree"
    )
    return Failure(Outcome.ERROR, message, signature="parameter names")
