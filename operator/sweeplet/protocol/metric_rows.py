"""JSON, JSON lines or CSV, as rows of named cells in the order in which they were written."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from sweeplet.protocol.metric_records import Row, flatten, parse_number

_DECODER = json.JSONDecoder(parse_int=float)
_NOT_BLANK = re.compile(r"\S")
_FORMATS = "Write JSON, JSON lines, or CSV with a header"
_PRINT_IT = f"{_FORMATS}. Or print its lines, and remove spec.metrics.file"
_DELIMITERS = ",\t;"
_HEADER_WITHIN = 30
_JSON = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|$))')
_REPORT = re.compile(r"\w\s*[=:]\s*[-+]?\.?\d|\w +[-+]?\d*\.\d")


class Unreadable(Exception):
    """What is wrong with a file, in words that follow its name, and what to do about it."""

    def __init__(self, what: str, fix: str) -> None:
        super().__init__(f"{what}. {fix}")
        self.fix = fix


def read_rows(data: bytes, names: Collection[str]) -> Iterator[Row]:
    """The line that has one of `names` is a CSV file's header, whatever stands above it."""
    try:
        text = data.decode("utf-8-sig")
        yield from _read_json(text) if _JSON.match(text) else _read_csv(text, names)
    except UnicodeDecodeError:
        raise Unreadable("is not UTF-8 text", _FORMATS) from None
    except (json.JSONDecodeError, csv.Error, RecursionError) as error:
        raise Unreadable(f"is malformed ({error})", f"{_FORMATS}, and close the file") from None


def _read_json(text: str) -> Iterator[Row]:
    end = 0
    while start := _NOT_BLANK.search(text, end):
        document, end = _DECODER.raw_decode(text, start.start())
        yield from _unfold(document, ())


def _unfold(document: object, keys: tuple[str, ...]) -> Iterator[Row]:
    """Yield a row for each item of a list, and last the single values, which sum the lists up."""
    singles: Row = {}
    columns: dict[int, dict[tuple[str, ...], list[Any]]] = {}
    for path, value in flatten(document, keys).items():
        if not isinstance(value, list):
            singles[path] = value
        elif any(isinstance(item, dict) for item in value):
            for item in value:
                yield from _unfold(item, path)
        else:
            columns.setdefault(len(value), {})[path] = value
    for table in columns.values():
        yield from (dict(zip(table, cells)) for cells in zip(*table.values()))
    yield singles


def _find_header(lines: list[str], names: Collection[str]) -> int:
    """Return its index. If no line has one of the names, it is the first that is no comment."""
    top = [(index, line) for index, line in enumerate(lines[:_HEADER_WITHIN]) if line.strip()]
    for index, line in top:
        cells = [cell.strip().strip('"') for cell in re.split(f"[{_DELIMITERS}]", line.lstrip("#"))]
        for cell, following in zip(cells, [*cells[1:], ""]):
            # In `loss,0.3` the name is no heading.
            if cell in names and (parse_number(following) is None or following.isdigit()):
                return index
    index, first = next((each for each in top if not each[1].startswith("#")), (0, ""))
    has_name = any(name in re.split(r"[\s,;=:]+", line) for name in names for _, line in top)
    if has_name or _REPORT.search(first) or parse_number(first) is not None:
        raise Unreadable("is neither JSON nor CSV with a header", _PRINT_IT)
    return index


def _read_csv(text: str, names: Collection[str]) -> Iterator[Row]:
    lines = list(io.StringIO(text, newline="")) or [""]
    above = _find_header(lines, names)
    first = lines[above].lstrip("#")
    # A comment is made blank rather than dropped, so that the lines keep their numbers.
    rest = ("" if line.startswith("#") else line for line in lines[above + 1 :])
    reader = csv.reader(
        [first, *rest], delimiter=max(_DELIMITERS, key=first.count), skipinitialspace=True
    )
    header: list[str] = []
    for cells in filter(any, ([cell.strip() for cell in line] for line in reader)):
        if not header or sorted(cells) == sorted(header):  # A run that appends may repeat it.
            header = cells
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise Unreadable(f"has two columns named {twice[0][:64]}", "Rename one")
        elif len(cells) < len(header) or any(cells[len(header) :]):
            raise Unreadable(
                f"has {len(cells)} cells in line {above + reader.line_num}, and {len(header)} in "
                f"its header, on line {above + 1}",
                f"{_FORMATS}, and close the file",
            )
        else:
            yield {(name,): cell for name, cell in zip(header, cells)}
