"""Why a container failed: one line for people, and a signature that groups the same bug.

The evidence, best first: the helper's own record, the interpreter's dump on a fatal signal, a
Python traceback, what the trial wrote as its termination message, and the log's last words.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sweeplet.logs import json_lines
from sweeplet.logs.crashes.error_lines import (
    ErrorLine,
    find_child_error,
    find_child_signal,
    find_fatal_line,
    find_last_complaint,
    find_last_error,
    is_report,
)
from sweeplet.logs.crashes.known_errors import (
    is_broken_collective,
    may_have_lost_a_peer,
    says_gpu_is_full,
)
from sweeplet.logs.crashes.root_cause import (
    Crash,
    ends_in_a_crash,
    find_fatal_crash,
    points_elsewhere,
)
from sweeplet.logs.crashes.tracebacks import Frame, is_handled, parse_frame, split_prefix
from sweeplet.logs.metrics.whole_text import whole_lines
from sweeplet.masking import mask_secrets
from sweeplet.terminal_text import EXCERPT_BYTES, last_lines, one_line, screen_lines

_MESSAGE = 300
_LINES = 10_000
# Linux's numbers, which the `signal` module gives only when it runs there.
_SIGNAL_NAMES = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM"
_SIGNALS = dict(enumerate(_SIGNAL_NAMES.split(), 1)) | {24: "XCPU", 25: "XFSZ", 31: "SYS"}
_LONG_COMMAND = re.compile(r"(\[(?:'[^']{0,200}', ){3})(?:'[^']*+', )++'[^']*+'\]")
_VARYING = re.compile(
    r"(?<![\w.-])(?:/[\w.@=+-]+)+(?=/)"  # a path's directories
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}"  # UUIDs
    r"|\b(?=[a-z]{0,40}\d)\w{6,}(?:-\w{4,})*"  # addresses and ids
    r"|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
)


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    type: str | None
    """The exception's type."""
    message: str
    """One line of at most 300 characters."""
    signature: str
    """Equal for failures of the same bug."""
    excerpt: str
    """The telling part of the log, in at most 2,048 bytes."""
    out_of_gpu_memory: bool
    signal: str | None = None
    """The signal that killed the command or its child, if that is the cause."""

    @property
    def blames_a_peer(self) -> bool:
        """Whether this failure may only follow from that of another pod of the attempt."""
        return self.signal == "SIGTERM" or may_have_lost_a_peer(self.message)


def find_hidden_crash(tail: str) -> Diagnosis | None:
    """Find a crash at the end of the output of a command that exited with 0."""
    if "Traceback" in tail and ends_in_a_crash(screen_lines(tail)[-_LINES:]):
        return diagnose(tail=tail, message="", exit_code=1)
    return None


def diagnose(*, tail: str, message: str, exit_code: int) -> Diagnosis:
    """Explain an exit from the end of the log and the termination message; either may be empty."""
    said = screen_lines(whole_lines(message))
    lines = screen_lines(tail)[-_LINES:] if tail.strip() else said
    signal = _signal_of(exit_code)
    crash = find_fatal_crash(lines) or find_fatal_crash(said)
    if crash and signal and not (crash.reached_the_top and signal in ("SIGINT", "SIGABRT")):
        crash = None  # Python exits with 1 on an exception, so this one was not the end.
    if crash and not crash.is_second_hand:
        found = _from_crash(crash, lines)
    elif dump := _from_dump(lines, signal):
        found = replace(dump, signal=signal)
    elif crash:
        found = _from_messenger(crash, lines)
    else:
        found = _without_traceback(lines, said, exit_code)
        found = replace(found, signal=signal or found.signal)
    recorded = _from_record(said) or _from_record(lines)
    if recorded is None or (crash and _goes_deeper(crash, recorded)):
        return found
    if crash and is_broken_collective(recorded.message) and not is_broken_collective(found.message):
        return found  # The record is from a process that outlived the one which failed.
    if crash and not crash.is_second_hand and points_elsewhere(recorded.message):
        return found
    is_gpu = recorded.out_of_gpu_memory or (found.type == recorded.type and found.out_of_gpu_memory)
    return replace(recorded, excerpt=found.excerpt, out_of_gpu_memory=is_gpu)


def _diagnosis(
    text: str, *, type: str | None, frame: Frame | None = None, excerpt: str, evidence: str = ""
) -> Diagnosis:
    place = one_line(frame.place, 100) if frame else ""
    suffix = f" ({place})" if place else ""
    kind = one_line(type or "", 128) or None
    text = mask_secrets(text)
    if len(text) + len(suffix) > _MESSAGE:
        text = _LONG_COMMAND.sub(r"\1…]", text)  # How a command ended comes after its arguments.
    line = one_line(text, _MESSAGE - len(suffix))
    # Masked before it is cut, or a longer number would move the cut.
    masked = one_line(_VARYING.sub("#", one_line(text, 4 * _MESSAGE)), _MESSAGE // 2)
    return Diagnosis(
        type=kind,
        message=line + suffix,
        signature=f"{(kind or masked).rpartition('.')[2]} {place}" if place else masked,
        excerpt=excerpt,
        out_of_gpu_memory=says_gpu_is_full(f"{kind} {text}\n{evidence}"),
    )


def _headline(type: str, message: str) -> str:
    name = type.rpartition(".")[2]
    return f"{name}: {message}" if message else name


def _signal_of(exit_code: int) -> str | None:
    number = exit_code - 128
    if number in _SIGNALS:
        return f"SIG{_SIGNALS[number]}"
    return f"signal {number}" if 0 < number <= 64 else None


def _from_record(lines: Sequence[str]) -> Diagnosis | None:
    for line in reversed(lines):
        record = json_lines.parse(line) if '"exception"' in line else None
        exception = (
            record.get("exception") if record and json_lines.is_from_helper(record) else None
        )
        if isinstance(exception, dict) and isinstance(kind := exception.get("type"), str) and kind:
            path, number = exception.get("file"), exception.get("line")
            frame = None
            if isinstance(path, str) and isinstance(number, float) and number.is_integer():
                frame = Frame(path, int(number), "")
            text = _headline(kind, str(exception.get("message") or ""))
            return _diagnosis(text, type=kind, frame=frame, excerpt="")
    return None


def _goes_deeper(crash: Crash, recorded: Diagnosis) -> bool:
    """Whether the log shows what caused the recorded exception, or what that one only carried."""
    names = [each.type.rpartition(".")[2] for each in crash.tracebacks]
    # The record has only a message's first line.
    is_lead_in = crash.root.lines[-1].endswith(":") or bool(crash.root.cause)
    return (len(names) > 1 or is_lead_in) and (recorded.type or "").rpartition(".")[2] in names


def _from_crash(crash: Crash, lines: Sequence[str]) -> Diagnosis:
    root = crash.root
    shown = [line for each in crash.tracebacks for line in ("", *each.lines)]
    if sum(len(line.encode()) + 1 for line in shown) > EXCERPT_BYTES:
        shown = list(root.lines)
    headline = _headline(root.type, root.message)
    if root.cause:
        shown.append(root.cause)
        headline = f"{one_line(headline, _MESSAGE // 2)} … {root.cause}"
    evidence = [each.lines[-1] for each in crash.tracebacks]
    if root.type.endswith(("ResourceExhaustedError", "ChildFailedError")):
        evidence += lines[root.end :]  # These explain themselves many lines further down.
    return _diagnosis(
        headline,
        type=root.type,
        frame=crash.users_frame,
        excerpt=last_lines(shown),
        evidence="\n".join(evidence),
    )


def _from_messenger(crash: Crash, lines: Sequence[str]) -> Diagnosis:
    """Explain a crash that only says that another process failed, by that one's last words."""
    first = crash.chain[0][0]
    before = lines[: first.end - len(first.lines) + 1]
    number = find_child_signal(lines)
    # Once a peer is lost, a rank may abort as it exits, and the launcher ends those that are left.
    is_aftermath = crash.lost_a_peer and _SIGNALS.get(number or 0) in ("ABRT", "TERM")
    if number and not is_aftermath:
        return _from_killed_child(number, lines, before=before)
    is_launcher = crash.users_frame is None and not crash.lost_a_peer
    error_line = find_child_error(before) if is_launcher else find_fatal_line(before)
    return _from_error_line(error_line, lines) if error_line else _from_crash(crash, lines)


def _from_killed_child(number: int, lines: Sequence[str], *, before: Sequence[str]) -> Diagnosis:
    signal = _signal_of(128 + number) or f"signal {number}"
    text = f"A child process was killed by {signal} (exit code -{number})"
    if signal != "SIGKILL" and (error_line := find_child_error(before)):
        return replace(_from_error_line(error_line, lines, lead=f"{text}: "), signal=signal)
    return replace(_diagnosis(text, type=None, excerpt=last_lines(lines)), signal=signal)


def _from_dump(lines: Sequence[str], signal: str | None) -> Diagnosis | None:
    """What `faulthandler` prints: each thread's frames, the innermost first."""
    starts = [i for i, line in enumerate(lines) if "Fatal Python error: " in line]
    if not starts:
        return None
    dump = [split_prefix(line)[1] for line in lines[starts[-1] :]]
    current = next((i for i, line in enumerate(dump) if line.startswith("Current thread")), 0)
    frame = next((f for f in map(parse_frame, dump[current:]) if f and f.is_users), None)
    text = dump[0].partition("Fatal Python error: ")[2]
    last_words = find_fatal_line(lines[: starts[-1]])
    if last_words and is_broken_collective(last_words.text):
        text = last_words.text
    return _diagnosis(
        f"Killed by {signal}: {text}" if signal else text,
        type=None,
        frame=frame,
        excerpt=last_lines([dump[0], *dump[max(1, current) :][:12]]),
        evidence="\n".join(lines[max(0, starts[-1] - 5) : starts[-1]]),
    )


def _from_error_line(error_line: ErrorLine, lines: Sequence[str], *, lead: str = "") -> Diagnosis:
    shown = last_lines(lines[: error_line.index + 8])
    if mask_secrets(lines[error_line.index])[:100] not in shown:
        shown = last_lines(lines[: error_line.index + 1])
    text = lead + error_line.text.strip()
    around = lines[max(0, error_line.index - 3) : error_line.index + 4]
    evidence = "\n".join(line for line in around if not is_handled(line))
    return _diagnosis(text, type=error_line.type, excerpt=shown, evidence=evidence)


def _without_traceback(lines: Sequence[str], said: Sequence[str], exit_code: int) -> Diagnosis:
    signal = _signal_of(exit_code)
    lead = f"Killed by {signal}: " if signal else ""
    logged = set(lines)
    own = [line for line in said if line not in logged and not is_report(line)]
    if error_line := find_fatal_line(own) or find_last_error(own):
        return _diagnosis(lead + error_line.text, type=error_line.type, excerpt=last_lines(lines))
    error_line = find_last_error(lines)
    if not signal and error_line and (number := find_child_signal(lines[error_line.index :])):
        return _from_killed_child(number, lines, before=lines)
    if signal != "SIGKILL" and (fatal := find_fatal_line(lines)):
        return _from_error_line(fatal, lines, lead=lead)
    # A program aborts itself, and says why first.
    if signal == "SIGABRT" and (complaint := find_last_complaint(lines)):
        return _from_error_line(complaint, lines, lead=lead)
    if signal:
        return _diagnosis(f"Killed by {signal}", type=None, excerpt=last_lines(lines))
    if error_line and not is_report(error_line.text):
        return _from_error_line(error_line, lines)
    text = f"Exited with code {exit_code} and no {'error message' if error_line else 'output'}"
    return replace(_diagnosis(text, type=None, excerpt=last_lines(lines)), signature=text)
