"""JSON, JSON lines or CSV, as rows of named cells in the order in which they were written."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

Row = dict[tuple[str, ...], object]
"""A cell is named by the keys that lead to it."""

CONTAINERS = frozenset(
    {"metrics", "result", "results", "logs", "scores", "values", "data", "extra"}
)
"""Keys that only hold metrics. Any other, as in `{"train": {"loss": 1}}`, is part of the name."""
_IN_FILES = CONTAINERS | {"history", "log_history"}
_DECODER = json.JSONDecoder(parse_int=float)
_NOT_BLANK = re.compile(r"\S")
_FORMATS = "Write JSON, JSON lines, or CSV with a header"


class Unreadable(Exception):
    """What is wrong with a file and what to do, in words that follow its name."""


def read_rows(data: bytes) -> Iterator[Row]:
    try:
        text = data.decode("utf-8-sig")
        yield from _read_json(text) if text.lstrip()[:1] in ("{", "[") else _read_csv(text)
    except UnicodeDecodeError:
        raise Unreadable(f"is not UTF-8 text. {_FORMATS}") from None
    except (json.JSONDecodeError, csv.Error, RecursionError) as error:
        raise Unreadable(f"is malformed ({error}). {_FORMATS}, and close the file") from None


@lru_cache(maxsize=4096)
def list_spellings(keys: tuple[str, ...]) -> tuple[str, ...]:
    """The names of a cell, as in a log: `val.loss`, `val/loss` and `val_loss`."""
    inner = keys[1:] if keys[1:] and keys[0] in _IN_FILES else keys
    return tuple(dict.fromkeys(joint.join(each) for each in (inner, keys) for joint in "./_"))


def _read_json(text: str) -> Iterator[Row]:
    end = 0
    while start := _NOT_BLANK.search(text, end):
        document, end = _DECODER.raw_decode(text, start.start())
        yield from _unfold(document, ())


def _unfold(document: object, keys: tuple[str, ...]) -> Iterator[Row]:
    """A list is a history, and the single values beside it sum that up, so they come last."""
    singles: Row = {}
    columns: dict[int, dict[tuple[str, ...], list[Any]]] = {}
    for path, value in _list_leaves(document, keys):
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


def _list_leaves(value: object, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _list_leaves(inner, (*keys, key))
    else:
        yield keys, value


def _read_csv(text: str) -> Iterator[Row]:
    first = re.split(r"[\r\n]", text.lstrip(), maxsplit=1)[0]
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=max(",\t;", key=first.count), skipinitialspace=True
    )
    header: list[str] = []
    for cells in filter(any, ([cell.strip() for cell in line] for line in reader)):
        if not header or sorted(cells) == sorted(header):  # A run that appends may repeat it.
            header = cells
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise Unreadable(f"has two columns named {twice[0][:64]}. Rename one")
        elif len(cells) < len(header) or any(cells[len(header) :]):
            raise Unreadable(
                f"has {len(cells)} cells in line {reader.line_num}, and {len(header)} in its "
                f"header. {_FORMATS}, and close the file"
            )
        else:
            yield {(name,): cell for name, cell in zip(header, cells)}
