"""Tables whose header names the metrics and whose rows hold only numbers, CSV included."""

import re
from collections.abc import Collection
from typing import NamedTuple

from sweeplet.protocol.metric_labels import FOLDS, SUMMARIES, UNLABELLED, parse_split
from sweeplet.protocol.metric_records import parse_number

_PATIENCE = 8
"""How many other lines may follow a header or a row before the table is taken to be over."""
_WIDTH = 2000
_BORDERS = " |│┃"
_BETWEEN_CELLS = re.compile(r" *[|│┃,\t] *| {2,}")
_DELIMITER = re.compile(r"[|│┃\t]|, ?")
_HEADING = re.compile(r"[^\W\d](?:[\w /.@%()'-]|:(?=\.?\d)){0,63}|#")
_BAR_AFTER = re.compile(r": +\d{1,3}%.*|(?<=\S) ++\d{1,3}%\|[^|]*\| *\d+/.*")
_COUNT = re.compile(r"(\d{1,15})/\d+")


class Row(NamedTuple):
    numbers: dict[str, float]
    """By heading."""
    counts: dict[str, float]
    """The same, and the 3 of each cell like `3/10`."""
    split: str
    labels: str
    """Its fold, as a line of text would give it."""


def find_headings(line: str) -> list[str]:
    """The cells of this line, if it could be a table's header. A bar may have it as its label."""
    cells = _split_cells(line) if len(line) <= _WIDTH else []
    if len(cells) < 2:
        return []
    if not all(_HEADING.fullmatch(cell) and parse_number(cell) is None for cell in cells):
        return []
    # A bracket may group several columns, as in `Box(P  R  mAP)`.
    return [cell if "(" in cell else cell.removesuffix(")") for cell in cells]


def _split_cells(line: str) -> list[str]:
    return _BETWEEN_CELLS.split(_BAR_AFTER.sub("", line).strip(_BORDERS))


def _find_delimiter(line: str) -> str:
    match = _DELIMITER.search(_BAR_AFTER.sub("", line))
    return match[0].replace("┃", "│") if match else " "


class TableParser:
    """The table being printed, if there is one.

    Another table of the same width may take turns with it. The rows under that one's header are
    not read, until one has numbers in the same cells as this table's rows, and unlike that one's.
    A line such as `INFO  saved` only looks like a header: the row after it counts on from ours.
    """

    def __init__(self, metrics: Collection[str]) -> None:
        self._metrics = metrics
        self._columns: list[str] = []
        self._delimiter = ""
        self._patience = 0
        self._has_summary = False
        self._shape: list[bool] = []
        """Which cells of the last row were numbers."""
        self._first: float | None = None
        """The first cell of the last row, unless the other table's first column is the same."""
        self._other_shape: list[bool] | None = None
        """The same for another table that has begun since. It is empty until the first row."""

    @property
    def is_open(self) -> bool:
        """Whether the next line can hold a report without holding a name."""
        return self._patience > 0

    def is_header(self, line: str) -> bool:
        return any(name in line for name in self._metrics) and any(
            heading in self._metrics for heading in find_headings(line)
        )

    def read(self, line: str, *, is_redrawn: bool = False) -> Row | None:
        """Return the row on this line, if it is one. It may be the label of a progress bar."""
        self._patience = max(0, self._patience - (not is_redrawn))
        if len(line) > _WIDTH or self._read_header(line) or not self.is_open:
            return None
        cells = _split_cells(line)
        if len(cells) != len(self._columns):
            return None
        values = list(map(parse_number, cells))
        shape = [value is not None for value in values]
        if not any(shape):
            # Before the first row, such a line is the rest of this table's header.
            is_header = self._shape and all(cell[:1].isalpha() or cell == "#" for cell in cells)
            if is_header and _find_delimiter(line) == self._delimiter:
                self._other_shape = []
                self._first = None if cells[0] == self._columns[0] else self._first
            return None
        splits = list(filter(None, map(parse_split, cells)))
        is_summary = cells[0].lower() in SUMMARIES
        if 2 * (sum(shape) + len(splits) + is_summary) <= len(cells):
            return None
        first = float(count[1]) if (count := _COUNT.fullmatch(cells[0])) else values[0]
        if self._is_others(shape, first):
            return None
        self._patience, self._shape, self._first, self._other_shape = _PATIENCE, shape, first, None
        # The rows under one for all classes are its parts, not later reports.
        self._has_summary |= is_summary
        if self._has_summary and not (is_summary or shape[0]):
            return None
        named = dict(zip(self._columns, cells, strict=True))
        numbers = {k: v for k, v in zip(self._columns, values, strict=True) if v is not None}
        counts = {k: float(match[1]) for k, v in named.items() if (match := _COUNT.fullmatch(v))}
        labels = " ".join(f"{k} {v}" for k, v in named.items() if k.lower() in FOLDS)
        return Row(numbers, counts | numbers, splits[0] if splits else UNLABELLED, labels)

    def _read_header(self, line: str) -> bool:
        """Open a table if this line is its header, and say whether it was."""
        headings = find_headings(line) if self.is_header(line) else []
        if not headings or len(set(headings)) < len(headings):
            return False
        self._columns, self._delimiter, self._patience = headings, _find_delimiter(line), _PATIENCE
        self._has_summary, self._shape, self._first, self._other_shape = False, [], None, None
        return True

    def _is_others(self, shape: list[bool], first: float | None) -> bool:
        if self._other_shape is None:
            return False
        counts_on = first is not None and self._first is not None and first > self._first
        if not self._other_shape and counts_on and shape == self._shape:
            return False
        self._other_shape = self._other_shape or shape
        return shape == self._other_shape or shape != self._shape
