"""What an attempt printed: from its pod while there is one, and then from the stored excerpt."""

import re
from collections.abc import Iterable, Iterator

from sweeplet.api.attempt import Attempt
from sweeplet.api.trial import INACTIVE, Trial
from sweeplet.formatting import format_ranges, format_value
from sweeplet.kube.api import POD
from sweeplet.logs.metrics.file_summary import parse_summary
from sweeplet.operations.cluster.lookup import find_trial
from sweeplet.operations.cluster.polling import Poll
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.protocol.pod import METRICS_READ, PREFIX, STILL_PRINTING
from sweeplet.terminal_text import one_line, screen_lines
from sweeplet.workload.observed.pod import Pod

_LONGEST_LINE = 2**20
_MARK = re.compile(rf'^({PREFIX}\S+ \{{"event":|{STILL_PRINTING}).*\n?'.encode(), re.MULTILINE)


def find_started_attempt(
    source: Source, trial: Trial, number: int | None, *, wait: bool
) -> Attempt:
    """The numbered attempt or the latest, once it has either started or ended."""
    name = trial.metadata.name
    for _ in Poll():
        status = trial.status
        attempts = [attempt for attempt in status.attempts if number in (None, attempt.number)]
        is_due = status.waiting_attempt and number in (None, status.counters.attempts + 1)
        if attempts and (attempts[-1].started_at or attempts[-1].outcome) and not (wait and is_due):
            break
        if not attempts and number and not is_due:
            kept = format_ranges(attempt.number for attempt in status.attempts) or "none"
            raise SweepletError(f"{name} has no attempt {number} on record. It has: {kept}")
        if not wait or status.phase in INACTIVE:
            fix = "" if status.phase in INACTIVE else ". Wait for it with --follow"
            why = explain_wait(attempts[-1] if attempts else None) or status.message or status.phase
            raise SweepletError(f"{name} has not started: {why}{fix}")
        trial = find_trial(source, name, None)
    return attempts[-1]


def explain_wait(attempt: Attempt | None) -> str | None:
    if attempt and attempt.worker and not attempt.outcome:
        return f"it is queued on the worker {attempt.job}"
    return None


def find_pod(source: Source, attempt: Attempt, rank: int) -> Pod | None:
    """Return that rank's pod, or None if it is gone or never ran."""
    name = attempt.pod_names[rank]
    if not (name and (attempt.started_at or attempt.ranks) and isinstance(source, Session)):
        return None
    try:
        pod = Pod.from_api(source.get(POD, name))
    except Missing:
        return None
    return pod if attempt.started_at or pod.started_at else None


def stream_pod_log(
    session: Session, pod: Pod, *, follow: bool, timestamps: bool
) -> Iterator[bytes]:
    where = session.namespace, pod.name, pod.container
    return session.stream(session.api.log(*where, since=None, follow=follow, timestamps=timestamps))


def read_stored_excerpt(trial: Trial, attempt: Attempt) -> str:
    failure = trial.status.failure if attempt.number == trial.status.counters.attempts else None
    return "\n".join(screen_lines(attempt.log or (failure.log if failure else "")))


def sanitize_stream(chunks: Iterable[bytes]) -> Iterator[str]:
    """Blocks of whole lines, without marks or escape codes, and with each line's last redraw."""
    rest = b""
    for chunk in chunks:
        block, newline, rest = (rest + chunk).rpartition(b"\n")
        if shown := _MARK.sub(b"", block + newline):
            yield _sanitize(shown[:-1])
        if len(rest) > _LONGEST_LINE:
            yield _sanitize(rest)
            rest = b""
    if rest:
        yield _sanitize(rest)


def _sanitize(block: bytes) -> str:
    return "\n".join(map(_spell_out, screen_lines(block.decode(errors="replace"))))


def _spell_out(line: str) -> str:
    """Shorten the runner's summary of a metrics file, which is JSON that holds whole curves."""
    if not line.startswith(METRICS_READ + "{"):
        return line
    summary = parse_summary(line.removeprefix(METRICS_READ))
    values = " ".join(f"{name}={format_value(value)}" for name, value in summary.last.items())
    return METRICS_READ + one_line(values or f"nothing. {summary.problem}", _LONGEST_LINE)
