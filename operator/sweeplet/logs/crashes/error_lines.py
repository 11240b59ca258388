"""The most telling line of a log that holds no Python traceback.

It is seldom the very last: R signs off with `Execution halted`, Go and Java with a stack.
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
    """R marks an error with an exclamation mark, and its context with an information sign."""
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
