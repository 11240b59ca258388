"""Conversions that Katib and W&B files share."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction

from sweeplet.api.model import Json
from sweeplet.api.search import is_parameter_name
from sweeplet.convert.fields import Fields

_MAX_STEM = 59  # leaves room for a number within a name's 63 characters
DEFAULT_TRIALS = 20
UNBOUNDED_FIDELITY = 1_000_000
"""Stands in for `fidelity.max`, where trials decide for themselves how long they train."""
REPORT_COUNT_FIDELITY = "reports"
"""Both tools count reports. So does Sweeplet, when no trial prints its fidelity's name."""
GENERATION_FIDELITY = "generation"
"""Under Katib's PBT, one run of the command is one generation."""


def convert_budget(fields: Fields, key: str, *, is_grid: bool) -> Json:
    if key in fields:
        return {"trials": fields.get_int(key)}
    if is_grid:
        return {}
    fields.warn(key, f"not set, but a search needs an end. budget.trials is {DEFAULT_TRIALS}")
    return {"trials": DEFAULT_TRIALS}


def convert_range(
    fields: Fields, low: float, high: float, *, whole: bool, log: bool, step: float | None, key: str
) -> Json:
    """Return a Float or an Int parameter. `key` is the input's name for the step."""
    parameter: Json = {"type": "Int" if whole else "Float", "min": low, "max": high}
    if whole and step == 1:
        step = None
    if log and step and whole:
        # Keep the step: a batch size that is not a multiple of it may crash the trial.
        fields.warn(key, "a step and a log scale do not combine. The scale is now linear")
        log = False
    elif log and step:
        fields.warn(key, "a step and a log scale do not combine. Values are no longer rounded")
        step = None
    return parameter | ({"log": True} if log else {}) | ({} if step is None else {"step": step})


def round_range(low: float, high: float, step: float, *, log: bool) -> tuple[float, float]:
    """Return the least and the greatest multiple of `step` that a draw can be rounded to."""
    start, end, unit = (Fraction(repr(number)) for number in (low, high, step))
    # A bound halfway between two multiples rounds inwards, as no draw falls on it exactly.
    first = math.floor(start / unit + Fraction(1, 2))
    last = math.ceil(end / unit - Fraction(1, 2))
    first = max(first, 1) if log else first
    last = max(first, last) if low <= high else last
    kind = int if isinstance(step, int) else float
    return kind(first * unit), kind(last * unit)


def rename_parameters(parameters: list[Json], source: Fields) -> dict[str, str]:
    """Replace the names that Sweeplet cannot take. Returns the input's name for each new one."""
    names, originals = choose_names([parameter["name"] for parameter in parameters]), {}
    for parameter in parameters:
        original = parameter["name"]
        if (name := names[original]) != original:
            source.warn("parameters", f"{original} is now {name} in results and SWEEPLET_PARAMS")
        parameter["name"], originals[name] = name, original
    return originals


def choose_names(originals: Sequence[str]) -> dict[str, str]:
    """Return the name that each of another tool's parameters has in Sweeplet."""
    names = {original: original for original in originals}
    for original in [each for each in names if not is_parameter_name(each)]:
        plain = re.sub(r"[^\w./-]+", "_", re.sub(r"^\W+", "", original), flags=re.ASCII)
        name = stem = re.sub(r"^(?![A-Za-z_])", "_", plain)[:_MAX_STEM]
        number = 1
        while name in names.values():
            name = f"{stem}_{(number := number + 1)}"
        names[original] = name
    return names
