"""Terminal output made safe to store in a status and to print on someone's screen."""

import re
import shlex
from collections.abc import Sequence

from sweeplet.masking import mask_secrets

# Colours and cursor moves, window titles and links, character sets. None spans lines, so a block
# of lines is cleaned the same however it was cut.
_ESCAPES = r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,512}(?:\x07|\x1b\\)|[()][0-B])"
_TEXT_ESCAPES = re.compile(_ESCAPES)
_BYTE_ESCAPES = re.compile(_ESCAPES.encode())
# Control characters, and those that break or reorder a line or cannot be encoded.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
EXCERPT_BYTES = 2048
_EXCERPT_LINE = 400


def strip_escapes(block: bytes) -> bytes:
    """Drop escape sequences, and let a carriage return stand for every way to redraw."""
    if b"\x1b" in block:
        block = _BYTE_ESCAPES.sub(b"", block)
    return block.replace(b"\b", b"\r")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def screen_lines(text: str) -> list[str]:
    """The lines as a terminal would leave them: only the last redraw of each."""
    lines = _TEXT_ESCAPES.sub("", text).split("\n")
    return [_UNSAFE.sub("", line.rstrip().rpartition("\r")[2]).rstrip() for line in lines]


def one_line(text: str, limit: int = 300) -> str:
    """A single line of at most `limit` characters, with no control character and no secret."""
    if not text:
        return text
    spaced = " ".join(_TEXT_ESCAPES.sub("", text).split())
    return shorten(mask_secrets(" ".join(_UNSAFE.sub("", spaced).split())), limit)


def quote_around(line: str, at: int, limit: int) -> str:
    """As `one_line`, but a long line is cut at both ends, so that offset `at` shows."""
    masked = mask_secrets(line)
    start = len(mask_secrets(line[:at])) - limit // 2 if len(masked) > limit else 0
    return one_line(f"…{masked[start : start + 4 * limit]}" if start > 0 else masked, limit)


def shorten(line: str, limit: int) -> str:
    if len(line) <= limit:
        return line
    return line[: limit - 1] + "…" if limit > 0 else ""


def excerpt(tail: str) -> str:
    """The last lines of a log, cleaned and masked, in at most 2,048 bytes."""
    return last_lines(screen_lines(tail))


def last_lines(lines: Sequence[str], *, room: int = EXCERPT_BYTES) -> str:
    """As many of the last lines as fit in `room` bytes. No one line crowds out the others."""
    kept: list[str] = []
    for line in reversed(lines):
        if not line and not kept:
            continue
        short = shorten(mask_secrets(line), _EXCERPT_LINE)
        room -= len(short.encode()) + 1
        if room < 0:
            break
        kept.append(short)
    return "\n".join(reversed(kept)).lstrip("\n")


def quote_for_shell(word: str) -> str:
    """Quote a word. A control character gets bash's `$'...'`, to be both harmless and exact."""
    if word == escape_unprintable(word):
        return shlex.quote(word)
    return "$'" + escape_unprintable(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"


def escape_unprintable(text: str) -> str:
    """Spell out the bytes of each character that a terminal would not simply show."""

    def spell(character: str) -> str:
        return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))

    return "".join(c if c.isprintable() or c in "\n\t" else spell(c) for c in text)
