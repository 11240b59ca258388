"""JSON lines. They are parsed, not searched, so that a number inside a string is no report."""

import json
from collections.abc import Mapping
from typing import Any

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


def sentence(record: JsonObject) -> str:
    """What the program said, if a structured logger wrapped it."""
    return next((text for key in _SENTENCE_KEYS if isinstance(text := record.get(key), str)), "")
