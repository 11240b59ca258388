"""How a JSON object or a row of CSV becomes numbers by name, in a log and in a file alike."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from sweeplet.protocol.metric_labels import UNLABELLED, parse_split

Row = dict[tuple[str, ...], object]
"""Cells, each under the keys that lead to it."""

CONTAINERS = frozenset(
    {"metrics", "result", "results", "logs", "scores", "values", "data", "extra"}
    | {"history", "log_history"}
)
"""Keys that only hold metrics. Any other, as in `{"train": {"loss": 1}}`, is part of the name."""
BLANKS = (None, "", "NA", "N/A")

# Julia writes the exponent of a 32-bit float with an `f`.
NUMBER = r"[-+]?(?:\d+\.\d+f-?\d+|(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?ai:nan|inf(?:inity)?))"
WRAPPER = r"(?:\w{1,12}\.){0,3}(?:\w{0,12}(?:[tT]ensor|[aA]rray)|b?float\d*|u?int\d*|Decimal)\("

_LONGEST_NAME = 200
"""Far more than a metric's name may be. It bounds the work that one record can cause."""


def build_value_pattern(number: str) -> str:
    """Return a verbose pattern for a number as programs print it, such as `tensor(0.3)`."""
    return rf"""
    (?: ["'](?P<quoted>{number})%?["']
      | (?:{WRAPPER})? \[{{1,3}} \ ? (?P<single>{number}) \ * \]
      | {WRAPPER} ["']? (?P<wrapped>{number}) ["']? (?: \) | ,\ ?[a-z_]+= )
      | <tf\.Tensor:\ shape=\(\),\ dtype=\w+,\ numpy=(?P<eager>{number})>
      | (?P<bare>{number}) (?! [\w/*=] | [.-]\w | [,:]\d | \ ?(?:-+>|=>|→) | \ [*/]\ )
    )"""


_LONE_VALUE = re.compile(rf"\s*{build_value_pattern(NUMBER)}\s*(?:%\s*)?", re.VERBOSE)


def read_value(match: re.Match[str]) -> float:
    """Return the number in a match of `build_value_pattern`."""
    text = match[match.lastgroup or 0]
    return float(text.replace("f", "e") if "." in text else text)


def parse_number(cell: object) -> float | None:
    """Return the number, if the cell holds one and nothing else. `95.5%` is 95.5."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, float) else None
    if cell[-1:].isdigit() and "_" not in cell:  # Most are plain, and this is much faster.
        try:
            return float(cell)
        except ValueError:
            pass
    match = _LONE_VALUE.fullmatch(cell)
    return read_value(match) if match else None


def flatten(document: object, keys: tuple[str, ...] = ()) -> Row:
    """Return everything in a JSON document that is no object. A list is one cell."""
    if not isinstance(document, dict):
        return {keys: document}
    row: Row = {}
    room = _LONGEST_NAME - len(".".join(keys))
    for key, value in document.items():
        if len(key) >= room:
            continue
        if isinstance(value, dict):
            row.update(flatten(value, (*keys, key)))
        else:
            row[(*keys, key)] = value
    return row


@lru_cache(maxsize=4096)
def list_spellings(keys: tuple[str, ...]) -> tuple[str, ...]:
    """Return the names of a cell. `{"val": {"loss": 1}}` is `val.loss`, `val/loss`, `val_loss`."""
    inner = keys[1:] if keys[1:] and keys[0] in CONTAINERS else keys
    return tuple(dict.fromkeys(joint.join(each) for each in (inner, keys) for joint in "./_"))


class Record(NamedTuple):
    """A row's cells under each of their names. Of two with one name, the less nested is meant."""

    numbers: dict[str, float]
    others: dict[str, object]
    """The cells that are neither numbers nor blank."""
    split: str
    """What a field such as `"mode": "val"` names, at the top of the row or one level down."""


def read_record(row: Row) -> Record:
    numbers: dict[str, float] = {}
    others: dict[str, object] = {}
    split, ordered = None, sorted(row, key=len)
    for keys in ordered:
        cell = row[keys]
        if (number := parse_number(cell)) is not None:
            for name in list_spellings(keys):
                numbers.setdefault(name, number)
        elif cell not in BLANKS:
            for name in list_spellings(keys):
                others.setdefault(name, cell)
            if not split and isinstance(cell, str) and len(keys) <= len(ordered[0]) + 1:
                split = parse_split(cell)
    # As in {"metric": "loss", "value": 0.3}
    if "value" in numbers and isinstance(metric := others.get("metric", others.get("name")), str):
        numbers.setdefault(metric, numbers["value"])
    return Record(numbers, others, split or UNLABELLED)


_OTHER_SECTION = re.compile(
    r"(?<![a-z])(?:best|max|total|config|cfg|args|(?:h|hyper)?param(?:eter)?s|settings)(?![a-z]).*/"
)


def find_counter(numbers: Mapping[str, float], name: str) -> float | None:
    """Return the field with this lower-case name, in whichever case it is written.

    It may be in a section, as in `time/total_timesteps`, if no other section has another value
    for it. But `best/epoch` and `config/epoch` do not say how far the training has come.
    """
    if name in numbers:
        return numbers[name]
    found, ending = set(), f"/{name}"
    for key, value in zip(map(str.lower, numbers), numbers.values()):
        if key == name:
            return value
        if key.endswith(ending) and not _OTHER_SECTION.search(key):
            found.add(value)
    return found.pop() if len(found) == 1 else None
