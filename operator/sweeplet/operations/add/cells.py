"""The values in a table's cells. A ValueError says why a cell has none."""

import ast
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress

from sweeplet.formatting import as_text
from sweeplet.search import Choice, Dimension, JsonValue

_BLANKS = ("", "-", "nan", "n/a", "na", "#n/a", "none", "null")
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)"
        r"(e[-+]?\d+)?",
        re.ASCII | re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in _BLANKS


def find_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that some cell proves. `1,024` proves neither."""
    readings = ([m for m in _NUMBERS if _parse(cell, m) is not None] for cell in cells)
    return {marks[0] for marks in readings if len(marks) == 1}


def is_ambiguous(cell: str) -> bool:
    return len({_parse(cell, mark) for mark in _NUMBERS} - {None}) > 1


def read_number(cell: str, mark: str) -> float:
    """Return a metric's value. As in a log, `95.5%` is 95.5."""
    if (number := _parse(cell, mark)) is None:
        raise ValueError(f"{cell.strip()[:40]!r} is not a finite number")
    return number


def read_value(cell: str, dimension: Dimension, mark: str) -> JsonValue:
    if not isinstance(dimension, Choice):
        number = read_number(cell, mark) / _find_scale(cell)
        return int(number) if number.is_integer() and abs(number) <= 2**53 else number
    for value in _list_readings(cell, mark):
        if not dimension.find_error(value):
            return value
    alike = [v for v in dimension.values if _fold(as_text(v)) == _fold(cell)]
    return alike[0] if len(alike) == 1 else cell.strip()


def _list_readings(cell: str, mark: str) -> Iterator[JsonValue]:
    """Yield a cell as text, without a formula's guarding quote, as a number, JSON or Python."""
    text = cell.strip()
    yield from (cell, text, text.removeprefix("'"))
    if (number := _parse(text, mark)) is not None:
        yield number / _find_scale(text)
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            yield json.loads(json.dumps(parse(text)))
    if is_blank(text):
        yield None


def _parse(cell: str, mark: str) -> float | None:
    text = unicodedata.normalize("NFKC", cell).strip().removeprefix("'").replace("\u2212", "-")
    digits = text.removesuffix("%").strip()
    if not _NUMBERS[mark].fullmatch(digits):
        return None
    number = float(re.sub(rf"[^-+\deE{mark}]", "", digits).replace(mark, "."))
    return number if math.isfinite(number) else None


def _find_scale(cell: str) -> int:
    """No script is passed a percent sign, so a parameter has one only as a spreadsheet's format."""
    return 100 if _fold(cell).endswith("%") else 1


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()
