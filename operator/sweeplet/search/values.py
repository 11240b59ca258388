"""JSON values, compared as the API server sees them.

Python's equality will not do: it holds that True is 1, and it cannot hash a list or an object.
"""

import json
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeAlias

JsonValue: TypeAlias = (
    "bool | int | float | str | Sequence[JsonValue] | Mapping[str, JsonValue] | None"
)
Point: TypeAlias = Mapping[str, JsonValue]

_MAX_SHOWN = 80


def value_key(value: JsonValue) -> Hashable:
    """Return a key that is equal for equal JSON. 1.0 equals 1, as it does to the API server."""
    if isinstance(value, bool):
        return (bool, value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Mapping):
        return frozenset((name, value_key(item)) for name, item in value.items())
    return (list, *map(value_key, value))


def format_json(value: JsonValue) -> str:
    """Return the value as JSON on one short line, for a message."""
    text = json.dumps(value)
    return text if len(text) <= _MAX_SHOWN else text[: _MAX_SHOWN - 3] + "..."
