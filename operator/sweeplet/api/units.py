"""Durations and resource quantities, as users write them."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from sweeplet.api.rules import Rule

_DURATION = "([0-9]{1,6}([.][0-9]{1,3})?[dhms]){1,3}"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}

_MEMORY = "[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])"
_SCALES = {"n": "1e-9", "u": "1e-6", "m": "1e-3", "": "1"}
_SCALES |= {unit: str(1000**power) for power, unit in enumerate("kMGTPE", start=1)}
_SCALES |= {f"{unit}i": str(1024**power) for power, unit in enumerate("KMGTPE", start=1)}
_QUANTITY = re.compile(r"\+?([0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]{1,2})?)([A-Za-z]*)")


def is_duration(text: str) -> bool:
    return bool(re.fullmatch(_DURATION, text) and re.search("[1-9]", text))


def is_memory(text: str) -> bool:
    """Whether it is an amount with a unit. A bare `2` or `512m` is usually a mistake."""
    return bool(re.fullmatch(_MEMORY, text) and re.search("[1-9]", text))


Duration = Annotated[
    str,
    Field(max_length=20),
    Rule(
        "must be a duration above zero, such as 90s, 15m, 1h30m or 2d",
        f"self.matches('^{_DURATION}$') && self.matches('[1-9]')",
    ),
]

Memory = Annotated[
    str,
    Field(max_length=24),
    Rule(
        "must be an amount of memory, such as 512Mi or 8Gi",
        f"self.matches('^{_MEMORY}$') && self.matches('[1-9]')",
    ),
]


def parse_duration(text: str) -> timedelta:
    parts = re.findall("([0-9.]+)([dhms])", text)
    return timedelta(seconds=sum(float(amount) * _SECONDS[unit] for amount, unit in parts))


def format_duration(span: timedelta) -> str:
    minutes, seconds = divmod(round(span.total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "m"), (seconds, "s")]
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount) or "1s"


def parse_quantity(quantity: object) -> Decimal | None:
    """Return the amount in a Kubernetes quantity, or None if it is not one."""
    match = _QUANTITY.fullmatch(str(quantity))
    if match is None or match[2] not in _SCALES:
        return None
    return Decimal(match[1]) * Decimal(_SCALES[match[2]])


def format_memory(amount: Decimal) -> str:
    mebibytes = max(1, round(amount / 1024**2))
    return f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"
