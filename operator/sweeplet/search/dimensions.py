"""The kinds of parameter, and the arithmetic that keeps their values exact.

A finite dimension numbers its values (`count`, `at`, `index`) and never lists them, so a range of
2^53 costs no more than a range of two. Every one maps to and from the unit interval
(`to_unit`, `from_unit`), where a sampler need not care about its scale.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from random import Random
from typing import Literal, NamedTuple, TypeAlias, cast

from sweeplet.search.values import JsonValue, Point, format_json, value_key

Confidence: TypeAlias = Literal["Low", "Medium", "High"]


class Misfit(NamedTuple):
    """Why a value or a point is not in the space."""

    problem: str
    alternative: str = ""
    """What to use in its place, if there is something."""

    def __str__(self) -> str:
        return f"{self.problem}; use {self.alternative}" if self.alternative else self.problem


@dataclass(frozen=True)
class ActiveWhen:
    """A parameter is active only while an earlier one is active and has one of these values."""

    parameter: str
    values: tuple[JsonValue, ...]

    @cached_property
    def keys(self) -> frozenset[Hashable]:
        return frozenset(map(value_key, self.values))

    def holds(self, point: Point) -> bool:
        return self.parameter in point and value_key(point[self.parameter]) in self.keys

    def __str__(self) -> str:
        return f"{self.parameter} is one of {format_json(self.values)}"


@dataclass(frozen=True, kw_only=True)
class Float:
    """A real number from `low` to `high`, inclusive. `log` and `step` are never combined."""

    name: str
    low: float
    high: float
    log: bool = False
    step: float | None = None
    prior: float | None = None
    confidence: Confidence = "Medium"
    when: ActiveWhen | None = None
    default: JsonValue = None

    @cached_property
    def count(self) -> int | None:
        """How many values there are, or None if they are continuous."""
        if self.low == self.high:
            return 1
        if self.step is None:
            return None
        low, high, step, _ = self._lattice
        return (high - low) // step + 1

    @cached_property
    def _lattice(self) -> tuple[int, int, int, int]:
        """Low, high and step as integers, and their common denominator.

        They are the decimals that the user wrote, so that three steps of 0.1 make 0.3.
        """
        low, high, step = (Fraction(str(x)) for x in (self.low, self.high, self.step or 1))
        # Steps finer than a float can tell apart would count one value several times.
        step *= Fraction(math.ulp(max(abs(self.low), abs(self.high)))) // step + 1
        scale = math.lcm(low.denominator, high.denominator, step.denominator)
        return int(low * scale), int(high * scale), int(step * scale), scale

    def at(self, index: int) -> float:
        low, _, step, scale = self._lattice
        return (low + index * step) / scale

    def index(self, value: JsonValue) -> int:
        """Return the index of the step nearest to the value."""
        low, high, step, scale = self._lattice
        top, bottom = cast(float, value).as_integer_ratio()
        nearest = (2 * (top * scale - low * bottom) + step * bottom) // (2 * step * bottom)
        return min(nearest, (high - low) // step)

    def to_unit(self, value: JsonValue) -> float:
        if self.count is not None:
            return (2 * self.index(value) + 1) / (2 * self.count)
        return _to_unit(cast(float, value), self.low, self.high, log=self.log)

    def from_unit(self, unit: float) -> float:
        if self.count is not None:
            return self.at(_cell(unit, self.count))
        return _from_unit(unit, self.low, self.high, log=self.log)

    def draw(self, rng: Random) -> float:
        return self.from_unit(rng.random())

    def key(self, value: JsonValue) -> Hashable:
        # The API server writes a large float as an integer that is close to it, but not equal.
        return float(cast(float, value))

    def typed(self, value: JsonValue) -> float:
        return float(cast(float, value))

    def find_error(self, value: JsonValue) -> Misfit | None:
        if isinstance(value, bool) or not isinstance(value, (int, float)):
            return Misfit("is not a number", f"one from {self.low} to {self.high}")
        return _find_range_error(self, value)


@dataclass(frozen=True, kw_only=True)
class Int:
    """A whole number from `low` to `high`, inclusive. `log` and `step` are never combined."""

    name: str
    low: int
    high: int
    log: bool = False
    step: int = 1
    prior: float | None = None
    confidence: Confidence = "Medium"
    when: ActiveWhen | None = None
    default: JsonValue = None

    @cached_property
    def count(self) -> int:
        return (self.high - self.low) // self.step + 1

    def at(self, index: int) -> int:
        return self.low + index * self.step

    def index(self, value: JsonValue) -> int:
        """Return the index of the step nearest to the value."""
        return min((self.typed(value) - self.low + self.step // 2) // self.step, self.count - 1)

    def to_unit(self, value: JsonValue) -> float:
        if self.log:
            return _to_unit(self.typed(value), self.low - 0.5, self.high + 0.5, log=True)
        return (self.index(value) + 0.5) / self.count

    def from_unit(self, unit: float) -> int:
        if self.log:
            # Half a step beyond each end, or rounding would give the ends half their share.
            value = round(_from_unit(unit, self.low - 0.5, self.high + 0.5, log=True))
            return min(max(value, self.low), self.high)
        return self.at(_cell(unit, self.count))

    def draw(self, rng: Random) -> int:
        return self.from_unit(rng.random()) if self.log else self.at(rng.randrange(self.count))

    def key(self, value: JsonValue) -> Hashable:
        return cast(int, value)

    def typed(self, value: JsonValue) -> int:
        return int(cast(float, value))

    def find_error(self, value: JsonValue) -> Misfit | None:
        if isinstance(value, bool) or not isinstance(value, (int, float)) or value % 1:
            return Misfit("is not a whole number", f"one from {self.low} to {self.high}")
        return _find_range_error(self, value)


@dataclass(frozen=True, kw_only=True)
class Choice:
    """One of some distinct JSON values, which have no order."""

    name: str
    values: tuple[JsonValue, ...]
    prior: JsonValue = None
    confidence: Confidence = "Medium"
    when: ActiveWhen | None = None
    default: JsonValue = None

    @property
    def count(self) -> int:
        return len(self.values)

    @cached_property
    def _indexes(self) -> dict[Hashable, int]:
        return {value_key(value): index for index, value in enumerate(self.values)}

    def at(self, index: int) -> JsonValue:
        return self.values[index]

    def index(self, value: JsonValue) -> int:
        return self._indexes[value_key(value)]

    def to_unit(self, value: JsonValue) -> float:
        return (self.index(value) + 0.5) / self.count

    def from_unit(self, unit: float) -> JsonValue:
        return self.values[_cell(unit, self.count)]

    def draw(self, rng: Random) -> JsonValue:
        return rng.choice(self.values)

    def key(self, value: JsonValue) -> Hashable:
        return value_key(value)

    def typed(self, value: JsonValue) -> JsonValue:
        index = self._indexes.get(value_key(value))
        return value if index is None else self.values[index]

    def find_error(self, value: JsonValue) -> Misfit | None:
        if value_key(value) in self._indexes:
            return None
        return Misfit("is not one of the values", f"one of {format_json(self.values)}")


Dimension: TypeAlias = Float | Int | Choice


def fits_type(dimension: Dimension, value: JsonValue) -> bool:
    """Whether the value has the dimension's type, whatever its bounds or its listed values."""
    if isinstance(dimension, Choice):
        return True
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return False
    return isinstance(dimension, Float) or not value % 1


def has_default(dimension: Dimension) -> bool:
    """Whether the dimension has a default.

    The API server drops `default: null`, so a Choice that lists null first has that as its default.
    """
    is_null_first = isinstance(dimension, Choice) and dimension.values[:1] == (None,)
    return dimension.default is not None or is_null_first


def _find_range_error(dimension: Float | Int, value: float) -> Misfit | None:
    if not dimension.low <= value <= dimension.high:
        return Misfit("is out of range", f"a value from {dimension.low} to {dimension.high}")
    if dimension.count is not None:
        nearest = dimension.at(dimension.index(value))
        if nearest != dimension.typed(value):
            return Misfit(
                f"is off the steps of {dimension.step} from {dimension.low}", str(nearest)
            )
    return None


def _cell(unit: float, count: int) -> int:
    """Which of `count` equal parts of the unit interval holds `unit`."""
    top, bottom = unit.as_integer_ratio()
    return min(top * count // bottom, count - 1)


def _to_unit(value: float, low: float, high: float, *, log: bool) -> float:
    if log:
        value, low, high = math.log(value), math.log(low), math.log(high)
    # Halved, because the width of a range can overflow where its ends do not.
    width = high / 2 - low / 2
    return min(max((value / 2 - low / 2) / width, 0.0), 1.0) if width else 0.5


def _from_unit(unit: float, low: float, high: float, *, log: bool) -> float:
    value = (
        math.pow(low, 1 - unit) * math.pow(high, unit) if log else low * (1 - unit) + high * unit
    )
    return float(min(max(value, low), high))
