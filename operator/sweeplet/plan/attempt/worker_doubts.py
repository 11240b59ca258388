"""Reasons to suspect that an earlier attempt on the same worker has affected this one.

No list of the ways in which attempts can affect each other is complete, so the outcome is checked
instead: the trial runs again in a pod of its own, and what that gives counts.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from sweeplet.api.attempt import Attempt, Doubt
from sweeplet.api.model import Json
from sweeplet.api.outcomes import OWN_FAILURES, Outcome
from sweeplet.api.trial import StatusWarning, Trial, TrialStatus, WarningReason
from sweeplet.formatting import format_value
from sweeplet.logs import ReportedMetrics
from sweeplet.logs.crashes.known_errors import says_gpu_is_full
from sweeplet.plan.attempt.spot_check import (
    INCONCLUSIVE,
    doubt_sample,
    find_refuted,
    list_held_values,
)
from sweeplet.plan.attempt.verdict import Failure, Result, Unproven, Verdict
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedTurn
from sweeplet.results.trial_summary import Reported, TrialSummary, list_reported

_RECENT_TRIALS = 256
_CHECKS, _CHECKS_FOR_ONE_VALUE = 3, 8
"""How many ties must prove true before others are believed. A worker that has given only one value
needs more, since much of a space may be as bad as its first point."""
_EXHAUSTION = {Outcome.OUT_OF_MEMORY, Outcome.OUT_OF_GPU_MEMORY, Outcome.OUT_OF_DISK}
_OF_WORKERS = (
    Doubt.WORKER_TIE,
    Doubt.WORKER_INPUTS,
    Doubt.WORKER_FAILURE,
    Doubt.WORKER_LOG,
    Doubt.WORKER_FILES,
)
_ALONE = "so it runs again in a pod of its own"


class _Neighbour(NamedTuple):
    """Another result of the same worker."""

    number: int
    point: Json
    fidelity: int | None
    values: Reported


def doubt_verdict(
    verdict: Verdict,
    trial: Trial,
    turn: ObservedTurn,
    reports: ReportedMetrics,
    state: ExperimentState,
) -> Verdict:
    """Return the verdict, or Unproven if a pod of its own might have had a different one."""
    if turn.crossed:
        message = f"The attempts of its worker share {turn.crossed}, and one wrote it, {_ALONE}"
        return Unproven(Doubt.WORKER_FILES, message, from_scratch=True)
    if isinstance(verdict, Unproven) and verdict.doubt is Doubt.UNREAD_LOG:
        message = f"{verdict.message}, {_ALONE}"
        return replace(verdict, doubt=Doubt.WORKER_LOG, outcome=Outcome.UNPROVEN, message=message)
    if isinstance(verdict, Failure) and _may_be_caused_by_another(verdict, trial, turn, state):
        when = "beside" if turn.is_in_a_lane else "after"
        message = f"It failed {when} other trials on its worker, {_ALONE}: {verdict.message}"
        # Lanes share their ports, so until its crash it may have trained with another's peer.
        has_crashed = turn.is_in_a_lane and verdict.outcome is Outcome.ERROR
        may_be_mixed = has_crashed and trial.status.attempts[-1].reported_at is not None
        from_scratch = may_be_mixed or verdict.outcome is Outcome.DIVERGED
        return Unproven(Doubt.WORKER_FAILURE, message, from_scratch=from_scratch)
    is_shared = turn.is_in_a_lane or turn.count > 1
    may_have_caught = isinstance(verdict, Result) or (
        isinstance(verdict, Failure) and verdict.outcome is not Outcome.OUT_OF_GPU_MEMORY
    )
    if may_have_caught and is_shared and turn.frame and says_gpu_is_full(turn.frame.tail):
        # A script may catch that, and report a penalty or go on with a smaller batch.
        message = f"It found the memory full on a GPU that other trials had used, {_ALONE}"
        return Unproven(Doubt.WORKER_FAILURE, message, from_scratch=True)
    if isinstance(verdict, Result):
        values = list_reported(reports.latest, state.spec)
        if turn.is_stale:
            message = f"Its script did not read this trial's inputs, {_ALONE}"
            return Unproven(Doubt.WORKER_INPUTS, message, from_scratch=True, values=values)
        doubt = _doubt_tie(trial, turn, values, state)
        return doubt or doubt_sample(trial, turn, values, state) or verdict
    return verdict


def must_run_alone(status: TrialStatus, state: ExperimentState) -> bool:
    """Whether a waiting trial needs a pod of its own to settle a doubt."""
    doubted = _find_unsettled(status.attempts)
    if doubted and doubted.doubt is Doubt.WORKER_TIE:
        return not _believes_ties(state, checks=_CHECKS_FOR_ONE_VALUE)
    return doubted is not None


def must_reload(status: TrialStatus, state: ExperimentState) -> bool:
    """Whether the open attempt needs a process that has served no other."""
    return has_leaked_state(state) or bool(list_held_values(status.attempts))


def has_leaked_state(state: ExperimentState) -> bool:
    """Whether a worker has been shown to give a value that a pod of its own does not."""
    return (state.template_hash, WarningReason.WORKER_KEPT_STATE) in state.snapshot.index.warnings


def count_lanes(state: ExperimentState) -> int:
    """Return how many lanes a new worker gets. It is one once attempts have shared a file."""
    warning = state.template_hash, WarningReason.WORKER_FILES_SHARED
    return 1 if warning in state.snapshot.index.warnings else state.spec.concurrency


def rests_on_leaked_state(summary: TrialSummary | None, state: ExperimentState) -> bool:
    """Whether its result came from a script that has since been shown to keep state.

    Under PBT that can be put right only until a member has been copied.
    """
    if not (summary and summary.was_reused and summary.has_result and has_leaked_state(state)):
        return False
    has_bred = any(each.observation.parent for each in state.snapshot.index.searched[-1:])
    return summary.template_hash == state.template_hash and not (has_bred or state.spec_error)


def find_leak_warnings(status: TrialStatus, state: ExperimentState) -> Iterator[StatusWarning]:
    """Warn if a pod of its own or a fresh process has refuted the value that a worker gave."""
    *earlier, attempt = status.attempts
    doubted, values = _find_unsettled(tuple(earlier)), list_reported(status.metrics, state.spec)
    if doubted and doubted.doubt is Doubt.WORKER_FILES:
        yield WarningReason.WORKER_FILES_SHARED.warn(
            f"{doubted.message}. Workers now run one attempt at a time. Write to the working "
            "directory or $TMPDIR instead, or list the path in workers.shared if that is safe"
        )
    refuted = find_refuted(earlier, values)
    if doubted and not attempt.worker and doubted.values != values:
        refuted = doubted.values
    if refuted:
        was, now = (", ".join(map(format_value, each)) for each in (refuted, values))
        yield WarningReason.WORKER_KEPT_STATE.warn(
            f"After other trials on its worker it gave {was}, and by itself {now}. "
            "Trials that shared a process run again, and workers now load the script for every "
            "attempt. Have it keep nothing from an earlier trial, and seed it with trial.seed()"
        )


def _find_unsettled(attempts: tuple[Attempt, ...]) -> Attempt | None:
    """Return the latest attempt that a worker put in doubt, unless a later one has settled it."""
    for attempt in reversed(attempts):
        if attempt.doubt in _OF_WORKERS:
            return attempt
        if attempt.outcome not in INCONCLUSIVE:
            break
    return None


def _may_be_caused_by_another(
    failure: Failure, trial: Trial, turn: ObservedTurn, state: ExperimentState
) -> bool:
    """Whether another attempt on the worker may have caused this failure.

    A cause that has been seen on a fresh worker or in a pod of its own is believed from then on.
    """
    if turn.is_in_a_lane and (failure.outcome is Outcome.START_FAILED or not turn.has_ended):
        return True  # A load may have found the memory full, and any attempt can end the pod.
    if (turn.count <= 1 and not turn.is_in_a_lane) or failure.outcome not in OWN_FAILURES:
        return False
    if any(a.outcome == failure.outcome and not a.worker for a in trial.status.attempts):
        return False
    if failure.outcome in _EXHAUSTION:
        return True
    if failure.outcome is Outcome.DIVERGED and turn.is_reused:
        return True  # One NaN in what a script keeps makes all its later values NaN.
    known = (
        each for each in state.snapshot.index.failed if each.template_hash == state.template_hash
    )
    return not any(each.cause and each.cause.id == failure.cause for each in known)


def _doubt_tie(
    trial: Trial, turn: ObservedTurn, values: Reported, state: ExperimentState
) -> Unproven | None:
    """Doubt values that equal those of another point, as a script that keeps state would give."""
    others = list(_list_neighbours(trial, turn, state)) if values and turn.count > 1 else []
    same = [each for each in others if each.values == values]
    point, fidelity = trial.spec.parameters, trial.status.fidelity
    twin = next((n for n in same if n.fidelity == fidelity and n.point != point), None)
    is_frozen = len(same) == len(others)
    if twin is None or not (turn.is_reused or is_frozen):
        return None
    if _believes_ties(state, checks=_CHECKS_FOR_ONE_VALUE if is_frozen else _CHECKS):
        return None
    message = f"Trial {twin.number} gave the same value on the same worker, {_ALONE}"
    return Unproven(Doubt.WORKER_TIE, message, from_scratch=True, values=values)


def _list_neighbours(
    trial: Trial, turn: ObservedTurn, state: ExperimentState
) -> Iterator[_Neighbour]:
    """Yield the worker's other results: those on record, and those about to be recorded."""
    snapshot, job = state.snapshot, trial.status.attempts[-1].job
    for each in snapshot.index.summaries[-_RECENT_TRIALS:]:
        if each.job == job and each.reported:
            seen = each.observation
            yield _Neighbour(each.number, dict(seen.point), seen.fidelity, each.reported)
    for number, other in snapshot.attempts.items():
        if not isinstance(other, ObservedTurn):
            continue
        if other.count < turn.count and other.worker.job == turn.worker.job:
            live = snapshot.live[number]
            if values := list_reported(other.last_values, state.spec):
                yield _Neighbour(number, live.spec.parameters, live.status.fidelity, values)


def _believes_ties(state: ExperimentState, *, checks: int) -> bool:
    """Whether so many ties have been confirmed in pods of their own, and none refuted."""
    summaries = state.snapshot.index.summaries
    passed = (s for s in summaries if s.was_checked and s.template_hash == state.template_hash)
    return not has_leaked_state(state) and len(list(islice(passed, checks))) == checks
