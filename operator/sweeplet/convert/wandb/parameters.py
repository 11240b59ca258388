"""A sweep's parameters and their distributions."""

import math
from decimal import Decimal

from sweeplet.api.model import Json
from sweeplet.convert.common import convert_range, round_range
from sweeplet.convert.fields import Fields

_CHOICES = ("constant", "categorical", "categorical_w_probabilities")
_LOGS = ("log_uniform", "log_uniform_values", "log_normal")
_ROUNDABLE = ("uniform", "normal", *_LOGS)
_RANGES = (
    *_ROUNDABLE,
    *(f"q_{name}" for name in _ROUNDABLE),
    "int_uniform",
    "inv_log_uniform",
    "inv_log_uniform_values",
)
_SIGMAS = 2
_MAX_EXPONENT = 690  # e to this power is about the largest bound that a parameter takes


def convert_parameters(source: Fields, prefix: str = "", *, is_grid: bool) -> list[Json]:
    parameters = []
    for key in source:
        entry, name = source.get_object(key), prefix + key
        if "parameters" in entry:
            entry.warn("parameters", f"they are passed one by one, as {name}.NAME")
            parameters += convert_parameters(
                entry.get_object("parameters"), f"{name}.", is_grid=is_grid
            )
            continue
        distribution = entry.get("distribution", str, _infer_distribution(entry))
        if distribution in _CHOICES:
            parameters.append({"name": name, "type": "Choice", "values": _read_values(entry)})
        elif distribution == "q_uniform" and is_grid:
            parameters.append({"name": name} | _convert_grid_steps(entry))
        elif distribution in _RANGES:
            parameters.append({"name": name} | _convert_distribution(entry, distribution))
        else:
            entry.refuse("distribution", f"{distribution} has no equivalent. Use uniform or values")
    return parameters


def _infer_distribution(entry: Fields) -> str:
    if {"value", "values"} & {*entry}:
        return "categorical"
    if "distribution" in entry:
        return ""
    return (
        "int_uniform"
        if type(entry.get_raw("min")) is type(entry.get_raw("max")) is int
        else "uniform"
    )


def _read_values(entry: Fields) -> list[object]:
    if "probabilities" in entry:
        entry.warn("probabilities", "left out. All values are equally likely")
    if "value" in {*entry}:
        return [entry.get_raw("value")]
    return entry.get("values", list)


def _read_step(entry: Fields) -> float:
    if (step := entry.get_number("q", 1)) <= 0:
        raise entry.error("q", "must be above zero")
    return step


def _convert_grid_steps(entry: Fields) -> Json:
    """Convert `q_uniform` in a grid, for which W&B takes `numpy.arange(min, max, q)`."""
    low, end, step = entry.get_number("min"), entry.get_number("max"), _read_step(entry)
    if not 0 < (steps := (end - low) / step) < math.inf:
        raise entry.error("max", "must be above min, by a finite number of steps")
    whole = isinstance(low, int) and isinstance(step, int)
    last = Decimal(repr(low)) + (math.ceil(steps) - 1) * Decimal(repr(step))
    high = int(last) if whole else float(last)
    entry.warn("q", f"as in W&B's grid, the values run from {low} to {high}")
    return convert_range(entry, low, high, whole=whole, log=False, step=step, key="q")


def _convert_distribution(entry: Fields, distribution: str) -> Json:
    shape = distribution.removeprefix("q_")
    low, high = _compute_bounds(entry, shape)
    whole, log, step = shape == "int_uniform", "log" in shape, None
    if shape != distribution:
        step = _read_step(entry)
        whole = isinstance(step, int)
        if whole or not log:
            low, high = round_range(low, high, step, log=log)
            entry.warn("q", f"the values run from {low} to {high}, and no longer favour the middle")
    return convert_range(entry, low, high, whole=whole, log=log, step=step, key="q")


def _compute_bounds(entry: Fields, shape: str) -> tuple[float, float]:
    if shape.endswith("normal"):
        mean, spread = entry.get_number("mu", 0), _SIGMAS * entry.get_number("sigma", 1)
        low, high = _round_to_12_digits(mean - spread), _round_to_12_digits(mean + spread)
        entry.warn("distribution", f"now even, within {_SIGMAS} sigma of mu, and not {shape}")
    else:
        low, high = entry.get_number("min"), entry.get_number("max")
    if "log" not in shape or shape.endswith("_values"):
        return low, high
    if max(abs(low), abs(high)) > _MAX_EXPONENT:
        raise entry.error("distribution", f"{shape} takes exponents. Use log_uniform_values")
    # The inverse of a log-uniform number is log-uniform too.
    low, high = (-high, -low) if shape.startswith("inv_") else (low, high)
    return _round_to_12_digits(math.exp(low)), _round_to_12_digits(math.exp(high))


def _round_to_12_digits(number: float) -> float:
    return float(f"{number:.12g}")
