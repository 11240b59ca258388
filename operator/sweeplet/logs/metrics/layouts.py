"""Where the numbers are in lines that have been parsed before.

A loud trial prints the same few lines over and over, with other digits. The parser treats all
digits alike, except in a name, a fold and a step's total, so lines of one shape have their values
in the same places.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sweeplet.logs.lines import ZEROED
from sweeplet.logs.metrics.counters import CounterContext
from sweeplet.logs.metrics.reports import Source
from sweeplet.logs.metrics.selection import Reading, Span
from sweeplet.terminal_text import to_bytes

_REMEMBERED_BYTES = 128 * 1024
_PLAIN_NUMBER = re.compile(rb"(?i)[-+.\de]+|[-+]?(?:nan|inf)")


class Layout(NamedTuple):
    values: tuple[tuple[str, slice], ...]
    sources: Mapping[str, Source]
    step: tuple[slice, CounterContext] | None
    fixed: tuple[tuple[slice, bytes], ...]
    """The digits that must be the same in another line."""


class Layouts:
    def __init__(self, names: Iterable[str]) -> None:
        self.by_shape: dict[bytes, Layout] = {}
        self._size = 0
        words = {word for name in names for word in to_bytes(name).lower().split()}
        self._words_with_digits = sorted(word for word in words if re.search(rb"\d", word))

    def find_shapes(self, block: bytes) -> Sequence[bytes]:
        """Each line with its digits zeroed, and then once more for each name that has digits."""
        shapes = block.translate(ZEROED).split(b"\n")
        for word in self._words_with_digits:
            marked = block.lower().replace(word, b"A").translate(ZEROED).split(b"\n")
            shapes = list(map(bytes.__add__, shapes, marked))
        return shapes

    def remember(
        self,
        shape: bytes,
        line: bytes,
        reading: Reading,
        step: tuple[re.Match[str], CounterContext] | None,
    ) -> None:
        text = line.decode(errors="replace")
        if reading.spans is None or "\ufffd" in text:
            return

        def in_bytes(span: Span) -> slice:
            return slice(*(len(text[:at].encode()) for at in span))

        total = step[0].span("total") if step and step[1].total else None
        layout = Layout(
            values=tuple((name, in_bytes(span)) for name, span in reading.spans.items()),
            sources=reading.sources,
            step=(in_bytes(step[0].span("step")), step[1]) if step else None,
            fixed=tuple(
                (at, line[at]) for at in map(in_bytes, filter(None, (reading.fold_span, total)))
            ),
        )
        places = [place for _, place in layout.values] + ([layout.step[0]] if layout.step else [])
        if not all(_PLAIN_NUMBER.fullmatch(line[place]) for place in places):
            return
        self._size += 0 if shape in self.by_shape else len(shape)
        if self._size > _REMEMBERED_BYTES:
            self.by_shape.clear()
            self._size = len(shape)
        self.by_shape[shape] = layout
