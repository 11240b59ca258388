"""What an install of the requirements gave, and how a pod tells the operator."""

from __future__ import annotations

import base64
import re
import zlib
from typing import NamedTuple

MAX_MESSAGE_BYTES = 4096
"""What a termination message holds. Compressed, that is about 300 packages."""
_WORD = re.compile(r"[\w.!+=#-]{1,200}", re.ASCII)
_MAX_TEXT_BYTES = 4 * MAX_MESSAGE_BYTES


class Packages(NamedTuple):
    recipe: str
    """A hash of what pip was asked for, so that a pod finds the cache without reading that."""
    pins: tuple[str, ...]
    """Each is `name==version`. One that came from a URL ends in `#` and its commit or hash."""

    def to_text(self) -> str:
        return " ".join([self.recipe, *self.pins])

    def to_message(self) -> str:
        return base64.b85encode(zlib.compress(self.to_text().encode(), 9)).decode()


def parse_packages(text: str) -> Packages | None:
    """Read what `to_text` wrote. Return None if it is malformed."""
    recipe, *pins = words = text.split(" ")
    is_valid = len(text) <= _MAX_TEXT_BYTES and all(map(_WORD.fullmatch, words))
    return Packages(recipe, tuple(pins)) if is_valid else None


def parse_message(message: str) -> Packages | None:
    """Read what `to_message` wrote. Return None if it is malformed, or was cut short."""
    try:
        return parse_packages(zlib.decompress(base64.b85decode(message.strip())).decode())
    except (ValueError, zlib.error):
        return None
