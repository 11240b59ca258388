"""Python tracebacks, picked out of a log whatever they are wrapped or prefixed in."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sweeplet.logs.crashes.known_errors import says_gpu_is_full

HANDLED = re.compile(r"(?i)warn|retry|ignor|skip|continu|fall(?:ing)? ?back")

_PROCESS = re.compile(
    r"(?:\[[a-z_]{1,32}\d+\]: ?|\[\d+,\d+\]<std\w+>:|\([\w. ]{0,80}pid=\d+[^)]{0,80}\) ){1,4}"
)
_MARGIN_OF_HEADER = re.compile(r"(\s{0,8}\S.{0,200}?)Traceback \(most recent call last\):$")
_MARGIN_OF_FRAME = re.compile(r'(.{1,210}?)  File "[^"]+", line \d')
_TIME = re.compile(r"\d++(?:[-:/.,T ]\d++){2,}")
_MARGINS = 8
_GROUP_MARGIN = re.compile(r" {2,40}[|+](?: |$)")
_HEADER = re.compile(r"Traceback \(most recent call last\)|^ *\+-\+-+ 1 -+$")
_FRAME = re.compile(r'( *+)File "([^"]+)", line (\d{1,9})(?:,? in (.+))?$')
_RICH_FRAME = re.compile(r"()│ (\S+):(\d{1,9}) in (\S+)")
_EXCEPTION = re.compile(r"([^\W\d][\w.<>]{0,200})(?:\([\w.]+\))?(?::(?: (.*))?)?")
_EXCEPTION_NAME = re.compile(r"(?:Error|Exception|Interrupt|Exit|Group|\.\w+)$")
_LIBRARY = re.compile(
    r"[/\\](?:site|dist)-packages[/\\]|/lib(?:64)?/python[\d.]+/|^<frozen|\.p(?:yx|xi|xd)$"
    r"|/bin/[\w-]+$|^<\S+ |/__autograph_generated"
    r"|^<eval_with_key|/torchinductor_|/\.(?:cache|triton)/"  # generated or downloaded code
)
_QUOTED_STACK = re.compile(r"defined at \(most recent call last\):$")
_INSIDE_QUOTED_STACK = re.compile(r"$|  (?!\(\d+\) )|Node: |<stack traces|\d+ root error")
_MESSAGE_REACH = 500
_CAUSE_REACH = 6
_INTRUDERS = 3
"""How many lines of other output may cut into a traceback."""
_CONTEXT = 12


@dataclass(frozen=True)
class Frame:
    path: str
    line: int
    function: str

    @property
    def is_users(self) -> bool:
        return not _LIBRARY.search(self.path)

    @property
    def place(self) -> str:
        return f"{self.path.rpartition('/')[2]}:{self.line}"


@dataclass(frozen=True, kw_only=True)
class Traceback:
    type: str
    message: str
    cause: str
    """A later line of the message that says what the first does not."""
    frames: tuple[Frame, ...]
    """The outermost first."""
    before: tuple[str, ...]
    """The last lines since the previous traceback, and this one's header if it has one."""
    follows_closely: bool
    """Whether `before` goes all the way back to the previous traceback."""
    process: str
    lines: tuple[str, ...]
    end: int
    """The index in the log of the exception's own line."""

    @property
    def users_frame(self) -> Frame | None:
        return next((frame for frame in reversed(self.frames) if frame.is_users), None)


def parse_frame(line: str) -> Frame | None:
    match = _FRAME.match(line) or _RICH_FRAME.match(line)
    return Frame(match[2], int(match[3]), match[4] or "") if match else None


def split_prefix(line: str) -> tuple[str, str]:
    """The launcher's tag for the process that printed a line, and the line as it was printed."""
    tag = _PROCESS.match(line)
    text = line[tag.end() :] if tag else line
    margin = _GROUP_MARGIN.match(text)
    return tag[0].strip() if tag else "", text[margin.end() :] if margin else text


def is_handled(line: str) -> bool:
    """Whether the program says that it goes on after this error."""
    return HANDLED.search(line) is not None


def find_tracebacks(lines: Sequence[str]) -> Iterator[Traceback]:
    """Every traceback, process by process, since the lines of several can be interleaved."""
    processes: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for index, (process, text) in enumerate(_split_margins(list(map(split_prefix, lines)))):
        processes[process].append((index, text))
    for process, numbered in processes.items():
        texts = list(_blank_quoted_stacks(text for _, text in numbered))
        previous = 0
        for start, end, exception in _spans(texts):
            has_header = bool(_HEADER.search(texts[start]))
            yield Traceback(
                type=exception[1],
                message=_message(exception, texts[end + 1 : end + _MESSAGE_REACH]),
                cause=_find_cause(texts[end : end + _CAUSE_REACH + 1]),
                frames=tuple(filter(None, map(parse_frame, texts[start:end]))),
                before=tuple(texts[max(previous, start - _CONTEXT) : start + has_header]),
                follows_closely=0 < previous >= start - _CONTEXT,
                process=process,
                lines=tuple(texts[start : end + 1]),
                end=numbered[end][0],
            )
            previous = end + 1


def _split_margins(tagged: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Move to the tag whatever else a logger or a launcher puts before each line of a traceback.

    A margin is known by standing before both a header and a frame. Apart from the time in it, it
    tells one process from another.
    """
    headers = (_MARGIN_OF_HEADER.match(text) for _, text in tagged if "Traceback (" in text)
    frames = (_MARGIN_OF_FRAME.match(text) for _, text in tagged if '  File "' in text)
    before_frames = {_to_pattern(match[1]) for match in frames if match}
    before_headers = dict.fromkeys(_to_pattern(match[1]) for match in headers if match)
    known = [each for each in before_headers if each in before_frames][-_MARGINS:]
    margin = re.compile("|".join(sorted(known, key=len, reverse=True))) if known else None
    for tag, text in tagged:
        # An empty line has lost the blanks that end its margin.
        if margin and (match := margin.match(f"{text}  ")):
            # A header keeps its margin, which may say that this is only a warning.
            rest = text if "Traceback (" in text else text[match.end() :]
            yield tag + _TIME.sub("", match[0]), rest
        else:
            yield tag, text


def _to_pattern(margin: str) -> str:
    return r"\d++".join(map(re.escape, re.split(r"\d+", margin)))


def _find_cause(texts: Sequence[str]) -> str:
    """Return a later line of the message that has the real error, as NCCL's last does."""
    if texts[0].endswith(":") or says_gpu_is_full(texts[0]):
        return ""
    for previous, text in pairwise(texts):
        if _HEADER.search(text) or not text:
            break
        if previous == "Last error:" or (says_gpu_is_full(text) and not is_handled(text)):
            return text.strip()
    return ""


def _blank_quoted_stacks(texts: Iterable[str]) -> Iterator[str]:
    """Blank each stack that a message quotes to show where a graph's node was defined."""
    is_quoted = False
    for text in texts:
        goes_on = is_quoted and _INSIDE_QUOTED_STACK.match(text)
        is_quoted = bool(goes_on or _QUOTED_STACK.search(text))
        yield "" if is_quoted else text


def _spans(texts: Sequence[str]) -> Iterator[tuple[int, int, re.Match[str]]]:
    """Where each traceback starts, and the line on which it names its exception."""
    start: int | None = None
    indent = intruders = 0
    for index, text in enumerate(texts):
        if _HEADER.search(text):
            start, indent, intruders = index, 1, 0
        elif frame := _FRAME.match(text):
            # There is no header on a SyntaxError, from Ray, or where the log's start was cut.
            start = index if start is None else start
            indent, intruders = max(1, len(frame[1])), 0
        elif start is None or not text or text[:indent].isspace() or text[0] in "│╰":
            continue
        elif exception := _exception_on(text, texts[index + 1 : index + 2]):
            yield start, index, exception
            start = None
        elif (intruders := intruders + 1) > _INTRUDERS or "most recent call first" in text:
            start = None


def _exception_on(text: str, following: Sequence[str]) -> re.Match[str] | None:
    match = _EXCEPTION.fullmatch(text.strip())
    if not match or _EXCEPTION_NAME.search(match[1]):
        return match
    # Only its place tells a class like `BadConfig: x` from an intruding `Epoch: 3`.
    name = match[1]
    goes_on = any(
        line.startswith("  ") or _EXCEPTION_NAME.search(line.partition(":")[0][:200])
        for line in following
    )
    return match if name[0].isupper() and not name.isupper() and not goes_on else None


def _message(exception: re.Match[str], following: Sequence[str]) -> str:
    """The first line, and the next if the first is only a lead-in."""
    first = exception[2] or ""
    if not exception[0].endswith(":"):
        return first
    worded = (text.strip() for text in following if text.strip(" =-*_#~"))
    return f"{first} {next(worded, '')}".strip()
