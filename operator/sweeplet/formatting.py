"""Values, parameters, durations, counts and ranges of numbers, as text for people."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from datetime import timedelta
from itertools import groupby

from sweeplet.terminal_text import one_line

# What `kubectl get trials` has left of 120 columns, once every other column is at its widest.
_WIDTH_WITH_NAME = 120 - len(
    "-50000   Succeeded   -1.2345e-10   ATTEMPTS   OutOfGPUMemory      10m59s"
)
_MAX_RANGES = 1000
_TIME_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def format_cluster_flags(kubeconfig: str | None, context: str | None, namespace: str | None) -> str:
    """What a suggested command needs in order to reach the same place."""
    given = {"-n": namespace, "--context": context, "--kubeconfig": kubeconfig}
    return "".join(f" {flag} {shlex.quote(value)}" for flag, value in given.items() if value)


def format_value(value: float | None) -> str:
    return "" if value is None else f"{value:.5g}"


def format_mean(mean: float, deviation: float | None) -> str:
    """`0.93 ± 0.012`, with the standard deviation if there is one."""
    return format_value(mean) + ("" if deviation is None else f" ± {deviation:.3g}")


def format_parameter(value: object) -> str:
    """A number is rounded. Text is quoted if it would be invisible, or look like another type."""
    if isinstance(value, float):
        return format_value(value)
    if isinstance(value, str) and re.fullmatch(r'\s*|true|false|null|-?[0-9.]+|[\[{"].*', value):
        return json.dumps(value, ensure_ascii=False)
    return as_text(value)


def format_point(parameters: Mapping[str, object]) -> str:
    """Return the parameters on one line, as in `lr=0.001 optimizer=adam`."""
    return " ".join(
        f"{one_line(name)}={one_line(format_parameter(value), 60)}"
        for name, value in parameters.items()
    )


def format_display_parameters(
    parameters: Mapping[str, object], *, experiment: str, repeat_of: int | None = None
) -> str:
    """`status.display.parameters`: a point with fewer digits, cut to fit `kubectl get`."""
    text = " ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={as_text(value)}"
        for name, value in parameters.items()
    )
    text = f"(repeats {repeat_of}) {text}" if repeat_of else text
    return one_line(text, max(20, _WIDTH_WITH_NAME - len(experiment)))


def format_elapsed(span: timedelta) -> str:
    """The two largest units, as in `2h5m`. The report's cells.js writes durations alike."""
    left = max(0, round(span.total_seconds()))
    parts: list[str] = []
    for unit, size in _TIME_UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def format_ranges(numbers: Iterable[int]) -> str:
    """Return the numbers in order, with runs shortened, as in `1,2,15-20`."""
    parts: list[str] = []
    for _, run in groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0]):
        members = [str(number) for _, number in run]
        parts += members if len(members) < 3 else [f"{members[0]}-{members[-1]}"]
    text = ",".join(parts)
    return text if len(text) <= _MAX_RANGES else text[:_MAX_RANGES].rpartition(",")[0] + ",..."


def parse_ranges(text: str, *, highest: int) -> set[int]:
    """Trial numbers from `1,2,15-20`. A ValueError names the part that is wrong."""
    numbers: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,6})(?:-([0-9]{1,6}))?\s*", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= highest:
            raise ValueError(f"{part[:40]!r} is not a trial or a range. Write as in 1,2,15-20")
        numbers.update(range(first, last + 1))
    return numbers


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def as_text(value: object) -> str:
    """The exact value, as a trial receives it: text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
