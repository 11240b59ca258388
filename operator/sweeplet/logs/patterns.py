"""Users' regular expressions. They run in RE2, so that none can stall the operator."""

from functools import lru_cache

import re2

from sweeplet.terminal_text import one_line, quote_around, strip_escapes, to_bytes

MATCHED_LINE = 200


class Pattern:
    """A pattern that matches within one line of UTF-8, and can search many lines at once."""

    def __init__(self, regex: str) -> None:
        options = re2.Options()
        options.log_errors = False
        options.never_nl = True
        # Compiled first as it was written, so that an error quotes only the user's own text.
        self.groups: int = re2.compile(to_bytes(regex), options).groups
        self._compiled = re2.compile(b"(?m)" + to_bytes(regex), options)

    def find(self, text: bytes, start: int = 0) -> int:
        """The offset of the next match, or -1."""
        match = self._compiled.search(text, start)
        return int(match.start()) if match else -1

    def capture(self, line: str) -> str | None:
        match = self._compiled.search(to_bytes(line))
        group: bytes | None = match.group(1) if match and self.groups else None
        return None if group is None else group.decode(errors="replace")

    def first_line(self, text: bytes) -> tuple[int, str] | None:
        """The offset of the first match, and its line made safe and short."""
        at = self.find(text)
        if at < 0 or (at == len(text) and text[-1:] in (b"", b"\n")):
            return None
        start, end = text.rfind(b"\n", 0, at) + 1, text.find(b"\n", at)
        line = text[start : len(text) if end < 0 else end].decode(errors="ignore")
        return at, quote_around(line, len(text[start:at].decode(errors="ignore")), MATCHED_LINE)


@lru_cache(maxsize=256)
def compile_pattern(regex: str) -> Pattern | None:
    """Return the pattern, or None if it is invalid. It is for validation to report that."""
    try:
        return Pattern(regex)
    except re2.error:
        return None


def searchable(block: bytes) -> bytes:
    """A block of lines in which each redraw is a line of its own, at the same offset."""
    return block.replace(b"\r", b"\n")


def valid_utf8(block: bytes) -> bytes:
    """Replace each invalid byte with a character, since RE2's `.` would not match it."""
    return block if block.isascii() else block.decode(errors="replace").encode()


def pattern_error(regex: str, *, groups: int | None = None) -> str | None:
    """What is wrong with a pattern, on one line, or None."""
    try:
        found = Pattern(regex).groups
    except re2.error as error:
        reason = error.args[0]
        return one_line(reason.decode(errors="replace") if isinstance(reason, bytes) else reason)
    if groups is not None and found != groups:
        return f"needs exactly {groups} capturing group{'' if groups == 1 else 's'}, has {found}"
    return None


def first_match(regex: str, text: str) -> str | None:
    """The first line that matches, made safe and cut to 200 characters around the match."""
    pattern = compile_pattern(regex)
    found = pattern.first_line(searchable(strip_escapes(to_bytes(text)))) if pattern else None
    return found[1] if found else None
