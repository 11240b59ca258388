"""JSON lines. They are parsed, not searched, so that a number inside a string is no report."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sweeplet.logs.metrics.name_value import parse_number
from sweeplet.protocol.metric_labels import UNLABELLED, parse_split
from sweeplet.protocol.metric_rows import CONTAINERS

_DEPTH = 4
_DECODER = json.JSONDecoder(parse_int=float)
_SENTENCE_KEYS = ("message", "msg", "event")

JsonObject = Mapping[str, Any]


def parse(line: str) -> JsonObject | None:
    """The object on this line. A line that was cut short gives an empty one."""
    # The helper's line may follow output that had no newline, such as a row of dots.
    line = line[max(0, line.find('{"sweeplet":1,')) :].strip()
    if not line.startswith('{"'):
        return None
    try:
        record: JsonObject = _DECODER.decode(line)
    except (ValueError, RecursionError):
        # What closes its brace may be near enough: a shell's printf writes `.5` and `nan`.
        return None if "}" in line else {}
    return record


def is_from_helper(record: JsonObject) -> bool:
    return record.get("sweeplet") == 1


def numbers(record: JsonObject) -> dict[str, float]:
    """Every number by name. `{"val": {"loss": 1}}` is `val.loss`, `val/loss` and `val_loss`."""
    found: dict[str, float] = {}
    for path, value in sorted(_leaves(record, ()), key=lambda leaf: -len(leaf[0])):
        for joint in "./_" if len(path) > 1 else ".":
            found[joint.join(path)] = value
            if len(path) > 1 and path[0] in CONTAINERS:
                found[joint.join(path[1:])] = value
    name = record.get("metric", record.get("name"))
    if isinstance(name, str) and "value" in found:
        found[name] = found.pop("value")
    return found


def sentence(record: JsonObject) -> str:
    """What the program said, if a structured logger wrapped it."""
    return next((text for key in _SENTENCE_KEYS if isinstance(text := record.get(key), str)), "")


def find_split(record: JsonObject) -> str:
    """Return the split that a field such as `"mode": "val"` names, here or one level down."""
    for value in record.values():
        for each in value.values() if isinstance(value, dict) else (value,):
            if isinstance(each, str) and (split := parse_split(each)):
                return split
    return UNLABELLED


def _leaves(record: JsonObject, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], float]]:
    for key, value in record.items():
        if isinstance(value, str):
            value = parse_number(value)
        if isinstance(value, float):
            yield (*path, key), value
        elif isinstance(value, dict) and len(path) < _DEPTH and len(key) <= 64:
            yield from _leaves(value, (*path, key))
