"""Shortens long texts so that they can still be told apart."""

import re
import sys
from collections.abc import Iterable, Sequence
from itertools import pairwise
from os.path import commonprefix

from sweeplet.terminal_text import one_line, shorten

_WORD = re.compile(r"[^\W_]+")


def shorten_apart(texts: Iterable[str], limit: int) -> dict[str, str]:
    """Return a distinct label for each text, of at most `limit` characters."""
    lines = {text: one_line(text, sys.maxsize) for text in texts}
    whole = list(lines.values())
    for cut in (_keep_start, _drop_shared_words, _keep_difference, _number):
        labels = [shorten(label, limit) for label in cut(whole, limit)]
        if len(set(labels)) == len(labels):
            break
    return dict(zip(lines, labels, strict=True))


def _keep_start(lines: Sequence[str], limit: int) -> Sequence[str]:
    return lines


def _drop_shared_words(lines: Sequence[str], limit: int) -> Sequence[str]:
    words = [set(_WORD.findall(line)) for line in lines if len(line) > limit]
    shared = set.intersection(*words) if words else set()

    def drop(line: str) -> str:
        gapped = _WORD.sub(lambda word: "…" if word[0] in shared else word[0], line)
        return re.sub(r"[\W_]*…[\W_]*", "…", gapped)

    dropped = [line if len(line) <= limit else drop(line) for line in lines]
    return lines if "…" in dropped else dropped


def _keep_difference(lines: Sequence[str], limit: int) -> Sequence[str]:
    """Keep each line's start, and the place where it first differs from the most similar line."""
    ordered, head = sorted(lines), limit // 4
    room = limit - head - 1
    parting = dict.fromkeys(lines, 0)
    for pair in pairwise(ordered):
        for line in pair:
            parting[line] = max(parting[line], len(commonprefix(pair)))  # noqa: RUF071

    def cut(line: str) -> str:
        start = min(parting[line] - room // 3, len(line) - room)
        return line if len(line) <= limit or start <= head else f"{line[:head]}…{line[start:]}"

    return list(map(cut, lines))


def _number(lines: Sequence[str], limit: int) -> Sequence[str]:
    return [f"#{place} {line}" for place, line in enumerate(lines, 1)]
