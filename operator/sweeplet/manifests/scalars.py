"""Unquoted text as go-yaml reads it, for reading and writing. kubectl uses it; PyYAML differs."""

import math
import re
from collections.abc import Iterable
from typing import Any

import yaml

Scalar = str | int | float | bool | None


def _spellings(*words: str) -> set[str]:
    return {form for word in words for form in (word, word.title(), word.upper())}


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y", "yes", "on", "true"), True),
    **dict.fromkeys(_spellings("n", "no", "off", "false"), False),
    **dict.fromkeys(_spellings("", "~", "null"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **dict.fromkeys((".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"), math.inf),
    **dict.fromkeys(("-.inf", "-.Inf", "-.INF"), -math.inf),
}
_WHOLE = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_UNSURPRISING = re.compile(r"[-+]?(0|[1-9][0-9]*)?(\.[0-9]*)?([eE][-+]?[0-9]+)?")


def parse_scalar(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or text.startswith("._"):
        return text
    digits = text.replace("_", "")
    if _WHOLE.fullmatch(digits):
        whole = int(digits, 8 if _OCTAL.fullmatch(digits) else 0)
        if -(2**63) <= whole < 2**64:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def normalize_number(value: Scalar) -> Scalar:
    """Return a number as Go would write it: 1.0 is 1, and an integer beyond 64 bits a float."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    return int(value) if abs(value) < 2**63 and value == int(value) else float(value)


def is_surprising(text: str, value: Scalar) -> bool:
    """Whether the writer of `text` may well not have meant `value`: `no`, `010` or `3.10`."""
    if isinstance(value, bool):
        return text.lower() not in ("true", "false")
    if isinstance(value, int | float):
        looks_like_version = re.fullmatch(r"[1-9][0-9]?\.[1-9]0", text)
        plain = _UNSURPRISING.fullmatch(re.sub(r"_(?=[0-9]{3}(?![0-9]))", "", text))
        return bool(looks_like_version or not plain)
    return False


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # PyYAML would leave `y` and `1e-5` bare, and kubectl would not take those for text.
    style = "|" if "\n" in text else None if parse_scalar(text) == text else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _represent_text)


def to_yaml(documents: Iterable[dict[str, Any]]) -> str:
    """Return YAML that kubectl reads back to the same values. It is ASCII, to suit any shell."""
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=1000)
