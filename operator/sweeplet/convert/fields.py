"""An input that remembers which of its keys were read, so that none is dropped in silence."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sweeplet.api.model import Json

T = TypeVar("T")
_NAMES: dict[type, str] = {bool: "true or false", dict: "an object", list: "a list", str: "text"}


class ConversionError(Exception):
    def __init__(self, *reasons: str) -> None:
        super().__init__("; ".join(reasons))
        self.reasons = reasons
        """Each is `path: what has no equivalent, and what to do`."""


@dataclass
class Diagnostics:
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Fields:
    """One object of the input. A value of the wrong type ends the conversion at once."""

    def __init__(self, body: Json, diagnostics: Diagnostics, path: str = "") -> None:
        self._body = body
        self._diagnostics = diagnostics
        self._path = path
        self._read: set[str] = set()
        self._children: list[Fields] = []

    def __contains__(self, key: str) -> bool:
        return self._body.get(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._body)

    def get_raw(self, key: str) -> Any:
        """Return the value, unchecked. All the keys inside it count as read."""
        self._read.add(key)
        return self._body.get(key)

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        """Return a value of this type. With no default, the key is required."""
        value = self._get_or_default(key, default)
        if not isinstance(value, kind):
            raise self._build_type_error(key, _NAMES[kind])
        return value

    def get_number(self, key: str, default: float | None = None) -> float:
        """Return a number, which may be written as text, as Katib does."""
        value = self._get_or_default(key, default)
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not abs(number) <= 1e300:
            raise self._build_type_error(key, "a number")
        return int(number) if number.is_integer() and abs(number) < 2**63 else number

    def get_int(self, key: str, default: int | None = None, *, least: int = 0) -> int:
        number = self.get_number(key, default)
        if not isinstance(number, int) or number < least:
            raise self._build_type_error(key, f"a whole number of at least {least}")
        return number

    def get_enum(self, key: str, options: Mapping[str, T], default: str | None = None) -> T:
        if (name := self.get(key, str, default)) not in options:
            raise self._build_type_error(key, f"one of {', '.join(options)}")
        return options[name]

    def get_strings(self, key: str) -> list[str]:
        items = self.get(key, list, [])
        if not all(isinstance(item, str) for item in items):
            raise self._build_type_error(key, "a list of text")
        return items

    def get_object(self, key: str) -> "Fields":
        return self._add_child(self.get(key, dict, {}), self._join_path(key))

    def get_objects(self, key: str) -> list["Fields"]:
        items = self.get(key, list, [])
        if not all(isinstance(item, dict) for item in items):
            raise self._build_type_error(key, "a list of objects")
        return [
            self._add_child(item, f"{self._join_path(key)}[{i}]") for i, item in enumerate(items)
        ]

    def get_settings(self, key: str) -> "Fields":
        """Return a list of names and values as one object."""
        body: Json = {}
        for item in self.get_objects(key):
            if (name := item.get("name", str)) in body:
                raise item.error("name", f"{name} is set twice. Remove one")
            body[name] = item.get_raw("value")
        return self._add_child(body, self._join_path(key))

    def derive(self, key: str, body: Json) -> "Fields":
        """Wrap an object built from the key's value, so that its messages name that key."""
        return self._add_child(body, self._join_path(key))

    def warn(self, key: str, message: str) -> None:
        self._read.add(key)
        self._diagnostics.warnings.append(f"{self._join_path(key)}: {message}")

    def refuse(self, key: str, message: str) -> None:
        """Record an error and go on, so that one run reports them all."""
        self._diagnostics.errors.append(f"{self._join_path(key)}: {message}")

    def error(self, key: str, message: str) -> ConversionError:
        return ConversionError(*self._diagnostics.errors, f"{self._join_path(key)}: {message}")

    def list_unread(self) -> Iterator[str]:
        yield from (
            self._join_path(key) for key in self._body if key in self and key not in self._read
        )
        for child in self._children:
            yield from child.list_unread()

    def _get_or_default(self, key: str, default: object) -> Any:
        value = self.get_raw(key)
        if value is None and default is None:
            raise self.error(key, "is required")
        return default if value is None else value

    def _add_child(self, body: Json, path: str) -> "Fields":
        self._children.append(Fields(body, self._diagnostics, path))
        return self._children[-1]

    def _build_type_error(self, key: str, expected: str) -> ConversionError:
        return self.error(key, f"must be {expected}, not {json.dumps(self._body.get(key))[:40]}")

    def _join_path(self, key: str) -> str:
        return ".".join(filter(None, (self._path, key)))
