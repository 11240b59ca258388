"""The most telling line of a log that holds no Python traceback.

It is seldom the very last: R signs off with `Execution halted`, Go and Java with a stack. And a
launcher, such as torchrun, writes its own lines after those of a child that has died.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sweeplet.logs.crashes.tracebacks import split_prefix

_REACH = 300
_WEAK_REACH = 20
_WORK_AFTER_FATAL = 3
"""More lines of training than this, after an error, show that the program survived it."""

_FATAL = re.compile(
    r"""^Error(?:\ in\ .*?)?\ ?:                        # R, Rust's main, Node
      | ^Caused\ by\ error(?:\ in\ .*)?:$                # R's rlang
      | Watchdog\ caught\ collective\ operation\ timeout  # NCCL
      | Terminating\ process\ because\ the\ JAX
      | ^(?:panic|fatal\ error):\                        # Go
      | ^thread\ .*\ panicked\ at\                       # Rust
      | ^(?:Exception\ in\ thread\ "[^"]*"|Caused\ by:)\ (?P<java>[\w$]+(?:\.[\w$]+)+)
      | ^ERROR:\ (?:LoadError:\ )*(?P<julia>[A-Z]\w+(?:Error|Exception))\b
      | ^ERROR:\ LoadError:
      | ^(?:Uncaught\ )?(?P<named>[\w.]*[a-zA-Z](?:Error|Exception))(?:\ \[\w+\])?:\  # Node
      | ^terminate\ called\ (?:after\ throwing\ an\ instance\ of\ '(?P<cpp>[^']+)')?
      | ^\((?P<catboost>\w+(?:::\w+)*(?:Error|Exception))\)\  # CatBoost
      | :\ Assertion\ .*\ failed | ^F\d{4}\ \d\d:       # C, glog
      | ^\S+:\ error:\                                   # argparse, compilers
      | ^\S+:\ (?:line\ )?\d+:\ .*(?:not\ found|denied|No\ such\ file|unbound|[sS]yntax\ error)
      | ^\S*python[\d.]*:\ (?:can't\ open|No\ module) | ^exec\ \S+:\ \w
    """,
    re.VERBOSE,
)
_COMPLAINT = re.compile(
    r"(?i)\b(?:error|fatal|failed|cannot|can't|unable to|not found|no such|denied|invalid"
    r"|out of memory|killed|could not|couldn't|timed out|timing out)\b"
)
_SIGN_OFF = re.compile(
    r"\W*$|Execution halted|exit status \d|note: run with|Node\.js v|make.*\*\*\*|npm (?:ERR|error)"
    r"|wandb: |\s+at |\s+\.\.\. \d+ more|(?:Aborted|Segmentation fault)(?: \(core dumped\))?$"
    r"|frame #\d|Exception raised from |See https?://|Set the environment variable \w+=1 for"
    r"|\s+(?:full_key|reference_type|object_type)\b"
)
_WORK = re.compile(
    r"(?i)^(?!wandb:).*?\b(?:(?:epoch|step|iter\w{0,5})\W{1,3}\d|\w{0,20}loss\W{1,4}\d)"
)
_PAIR = re.compile(r"""(?<![\w/.-])[\w/.-]++["']? ?[=:] ?["']?(?:[-+.\d]\S*|nan|inf)""")
_WORD = re.compile(r"[^\W\d]{2,}")
_SIGTERM = 15
_SIGNAL_NUMBER = re.compile(
    r"(?i)(?:(?:exit|return) ?(?:code|status)[ :=]{1,6}-|\bSIG[A-Z]{3,4}\(-"
    r"|<Signals\.\w{1,10}: |exited on signal )([1-9]\d?)\b"
)
_LAUNCHERS_OWN = re.compile(
    r"torch[./]distributed[./]elastic|\[launch\.py:|Primary job +terminated|non-zero exit code\."
)


@dataclass(frozen=True, kw_only=True)
class ErrorLine:
    text: str
    index: int
    type: str | None = None


def find_last_training_line(lines: Sequence[str]) -> int:
    """The index of the last line that shows training going on, or -1."""
    return next((i for i in reversed(range(len(lines))) if _shows_work(lines[i])), -1)


def find_fatal_line(lines: Sequence[str]) -> ErrorLine | None:
    """The last line with which some runtime is known to announce its death."""
    work = 0
    for index in _last(lines, _REACH):
        process, line = split_prefix(lines[index][:1000])
        if match := _FATAL.search(line):
            following = _find_next_line(process, lines[index + 1 : index + _WEAK_REACH])
            if line.endswith(":") or following.startswith("what():"):
                line = f"{line} {following}"
            return ErrorLine(
                text=line, index=index, type=match.lastgroup and match[match.lastgroup]
            )
        work += _shows_work(line)
        if work > _WORK_AFTER_FATAL:
            break
    return None


def find_last_complaint(lines: Sequence[str]) -> ErrorLine | None:
    """The last complaint since the program last did any work."""
    for index in _list_real_lines(lines)[:_WEAK_REACH]:
        if _is_complaint(lines[index]):
            return ErrorLine(text=lines[index], index=index)
        if _shows_work(lines[index]):
            break
    return None


def find_last_error(lines: Sequence[str]) -> ErrorLine | None:
    """The last complaint, or else the last real line."""
    if complaint := find_last_complaint(lines):
        return complaint
    said = _list_real_lines(lines) or [i for i in _last(lines, len(lines)) if lines[i]]
    return ErrorLine(text=lines[said[0]], index=said[0]) if said else None


def is_report(line: str) -> bool:
    """Whether the line is only progress, and so explains nothing."""
    if _shows_work(line) or line.startswith('{"sweeplet"'):
        return True
    rest, pairs = _PAIR.subn("", line[:300])
    return pairs > 0 and len(_WORD.findall(rest)) <= 1 and not _is_complaint(rest)


def _find_next_line(process: str, following: Sequence[str]) -> str:
    """Return the same process's next line, passing over the context that R puts first."""
    own = (text.strip() for tag, text in map(split_prefix, following) if tag == process)
    return next((text for text in own if not text.startswith("\u2139")), "").removeprefix("! ")


def _list_real_lines(lines: Sequence[str]) -> list[int]:
    """The indexes, last first, of lines that are not part of a stack or a sign-off."""
    return [
        i for i in _last(lines, _REACH) if not _SIGN_OFF.match(split_prefix(lines[i])[1][:1000])
    ]


def _is_complaint(line: str) -> bool:
    return bool(_COMPLAINT.search(line)) and "warn" not in line.lower()


def _last(lines: Sequence[str], count: int) -> range:
    return range(len(lines))[: -count - 1 : -1]


def _shows_work(line: str) -> bool:
    return bool(_WORK.match(line[:300])) and not _is_complaint(line[:300])


def find_child_signal(lines: Sequence[str]) -> int | None:
    """The number of the signal that killed a child after training had stopped."""
    last = lines[-_REACH:]
    since = last[find_last_training_line(last) + 1 :]
    numbers = [int(number) for line in since for number in _SIGNAL_NUMBER.findall(line)]
    # A launcher ends the other children with SIGTERM, so any other signal is the cause.
    causes = [number for number in numbers if number != _SIGTERM] or numbers
    return causes[-1] if causes else None


def find_child_error(lines: Sequence[str]) -> ErrorLine | None:
    """The children's last error, among lines that the launcher has also written to."""
    theirs = [
        "" if _LAUNCHERS_OWN.search(line) or _SIGNAL_NUMBER.search(line) else line for line in lines
    ]
    return find_fatal_line(theirs) or find_last_complaint(theirs)
