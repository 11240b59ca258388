"""The warning Silent, which is written once when it is given and once when it goes."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sweeplet.api.attempt import Attempt
from sweeplet.api.names import format_namespace_flag
from sweeplet.api.trial import StatusWarning, TrialStatus, WarningReason
from sweeplet.formatting import format_elapsed, format_ranges
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.experiment.silence_limit import SHORTEST_LIMIT, Peers, Run
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.results.warnings import add_warnings

_SECONDS_FOR_A_PACE = 60
_REPORTS_FOR_A_PACE = 3
_NAMED = 50
_TO_STOP = ". To stop "


def watch_silence(status: TrialStatus, execution: Execution) -> TrialStatus:
    """Return the status with the warning given, kept or taken away.

    Only silence that this operator has watched counts, so neither an unread log nor a node's clock
    can give the warning. Only a later line takes it away, so it outlasts a restart.
    """
    attempt, state = status.attempts[-1], execution.state
    log, pod = execution.view.log, execution.view.pod
    if not (log and pod and attempt.started_at):
        return status
    if attempt.silent_since:
        has_spoken = log.pace.last_at and log.pace.last_at > attempt.silent_since
        return end_silence(status, log) if has_spoken else status
    silence = min(log.quiet_for, state.now - attempt.started_at)
    if silence.total_seconds() < SHORTEST_LIMIT or not log.live or log.done:
        return status
    if attempt.stop_cause or pod.deleted_at or pod.unreachable_since:
        return status
    since = log.pace.last_at or attempt.reported_at or attempt.started_at
    has_printed_long = log.pace.seconds >= _SECONDS_FOR_A_PACE
    reports = len(status.curve.steps) if status.curve and attempt.reported_at else 0
    own = Run(
        measure_longest_silence(attempt, log) or 0,
        (since - attempt.started_at).total_seconds(),
        attempt.fidelity or 1,
        has_pace=has_printed_long or bool(attempt.reported_at),
        is_steady=has_printed_long or reports >= _REPORTS_FOR_A_PACE,
    )
    if silence.total_seconds() < state.peers.find_limit(own):
        return status
    whose = f" from rank {attempt.find_reporter(state.spec.metrics.rank)}" if attempt.ranks else ""
    message = (
        f"No output{whose} for {format_elapsed(max(silence, state.now - since))}, as of "
        f"{state.now:%FT%TZ}; {_describe_usual(own, state.peers)}"
        f"{_suggest_stop(state, [execution.trial.spec.number])}"
    )
    status = status.with_last_attempt(attempt.but(silent_since=since))
    return add_warnings(status, [WarningReason.SILENT.warn(message)])


def end_silence(status: TrialStatus, log: ObservedLog | None) -> TrialStatus:
    """Take away any warning, and record the longest silence, for an attempt that spoke or ended."""
    attempt = status.attempts[-1]
    attempt = attempt.but(silent_since=None, longest_silence=measure_longest_silence(attempt, log))
    others = tuple(each for each in status.warnings if each.reason != WarningReason.SILENT)
    return status.with_last_attempt(attempt).but(warnings=others)


def measure_longest_silence(attempt: Attempt, log: ObservedLog | None) -> int | None:
    """Return the longest silence that has ended, with that before the first line and the exit."""
    if log is None or attempt.started_at is None:
        return attempt.longest_silence
    pace, known = log.pace, attempt.longest_silence
    # Once something is known, the first line that was read may be that of a later log file.
    start = attempt.started_at if known is None else None
    edges = _count(start, pace.first_at), _count(pace.last_at or start, attempt.finished_at)
    return max(known or 0, pace.longest_silence, *edges)


def find_silent_trials(state: ExperimentState) -> Iterator[StatusWarning]:
    """Yield the Experiment's warning, which quotes the first silent trial and names the rest."""
    silent = [
        (trial, warning)
        for trial in state.snapshot.live.values()
        for warning in trial.status.warnings
        if warning.reason == WarningReason.SILENT and trial.status.open_attempt
    ]
    if silent:
        (first, warning), numbers = silent[0], [trial.spec.number for trial, _ in silent]
        message = f"{first.metadata.name}: {warning.message.partition(_TO_STOP)[0]}"
        message += f". {len(silent)} trials are silent" if silent[1:] else ""
        yield warning.but(message=message + _suggest_stop(state, numbers))


def _describe_usual(own: Run, peers: Peers) -> str:
    if own.has_pace and (own.is_steady or not peers.complete):
        usual = f"it printed at least every {_format_seconds(own.longest_silence)} before"
        if peers.complete:
            usual += f", and most others do every {_format_seconds(peers.usual.longest_silence)}"
        return usual
    if peers.complete or peers.has_pace:
        return f"others print at least every {_format_seconds(peers.longest_silence)}"
    return "no trial has finished yet to compare it with"


def _suggest_stop(state: ExperimentState, numbers: list[int]) -> str:
    metadata = state.experiment.metadata
    whom = f"the first {_NAMED}" if numbers[_NAMED:] else "them" if numbers[1:] else "it"
    command = f"sweeplet stop {metadata.name} {format_ranges(numbers[:_NAMED])}"
    return f"{_TO_STOP}{whom}: {command}{format_namespace_flag(metadata.namespace)}"


def _format_seconds(seconds: float) -> str:
    return format_elapsed(timedelta(seconds=max(1, seconds)))


def _count(start: datetime | None, end: datetime | None) -> int:
    return round((end - start).total_seconds()) if start and end else 0
