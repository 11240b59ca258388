"""The end of a log, cut to a size that fits in a status."""

from collections.abc import Sequence

from sweeplet.masking import mask_secrets
from sweeplet.terminal_text import screen_lines, shorten

EXCERPT_BYTES = 2048


_EXCERPT_LINE = 400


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
