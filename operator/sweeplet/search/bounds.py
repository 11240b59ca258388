"""Finds the bounds that hold a search back, and how far to move them.

A bound does so if the best point is near it, and a model of the results is sure that they get
worse away from it. The best point alone does not show that: a sampler often leaves a parameter
that has no effect on a bound.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal, NamedTuple, TypeAlias

from sweeplet.search.dimensions import Choice, Float, Int
from sweeplet.search.space import Space
from sweeplet.search.values import JsonValue, Point

Side: TypeAlias = Literal["min", "max"]

_NEAR = 0.05
"""How close to a bound the best point must be, as a share of the range."""
_INWARDS = 0.25
_SIGNIFICANCE = 2.0
_LEAST_GAIN = 0.05
"""In standard deviations of the results. With no noise, any slope at all would be significant."""


class Widening(NamedTuple):
    name: str
    side: Side
    bound: float
    """The bound to use in place of the present one."""


def list_near_bounds(space: Space, best: Point) -> Iterator[Widening]:
    """Yield the bounds that the point is near, if they can be moved well away from it."""
    for each in space.dimensions:
        if isinstance(each, Choice) or each.name not in best or (each.count or 3) < 3:
            continue
        if side := _find_near_side(each, best[each.name]):
            bound = _widen(each, side)
            edit: dict[str, Any] = {"low" if side == "min" else "high": bound}
            is_valid = abs(bound) <= 2**53 and (bound > 0 or not each.log)
            if is_valid and side != _find_near_side(replace(each, **edit), best[each.name]):
                yield Widening(each.name, side, bound)


def select_binding(
    space: Space, near: Sequence[Widening], best: Point, results: Sequence[tuple[Point, float]]
) -> list[Widening]:
    """Return those bounds towards which the finite losses improve."""
    # NumPy and SciPy are slow to import, which only a search that uses them should pay.
    from sweeplet.search.smoothing import measure_rises

    moves = []
    for name, side, _ in near:
        each = next(each for each in space.dimensions if each.name == name)
        edge, reach = float(side == "max"), max(_INWARDS, 1.5 / (each.count or math.inf))
        moves.append([{**best, name: each.from_unit(u)} for u in (edge, abs(edge - reach))])
    points, losses = zip(*results, strict=True)
    rises = measure_rises(space, points, losses, moves)
    return [
        each
        for each, (rise, error) in zip(near, rises, strict=True)
        if rise > max(_SIGNIFICANCE * error, _LEAST_GAIN)
    ]


def _find_near_side(dimension: Float | Int, value: JsonValue) -> Side | None:
    unit = dimension.to_unit(value)
    if unit <= dimension.to_unit(dimension.low) + _NEAR:
        return "min"
    return "max" if unit >= dimension.to_unit(dimension.high) - _NEAR else None


def _widen(dimension: Float | Int, side: Side) -> float:
    """Return a bound that lies further out, or the same if there is a natural limit.

    A logarithmic range grows by a factor, and a linear one by half, in whole steps. A Float goes
    at most halfway to a limit, or else one step.
    """
    low, high = Fraction(str(dimension.low)), Fraction(str(dimension.high))
    step = Fraction(str(dimension.step or 0))
    high -= (high - low) % step if step else 0
    bound, sign = (high, 1) if side == "max" else (low, -1)
    factor = Fraction(2 if isinstance(dimension, Int) or high < 100 * low else 10)
    move = abs(bound * factor**sign - bound) if dimension.log else (high - low) / 2
    room = _measure_room(dimension, bound, sign)
    if room is not None and isinstance(dimension, Float) and not (dimension.log and sign < 0):
        move = min(move, room / 2)
    if step:
        steps = max(1, move // step)
        move = step * (steps if room is None else min(steps, room // step))
    return (int if isinstance(dimension, Int) else float)(bound + sign * move)


def _measure_room(dimension: Float | Int, bound: Fraction, sign: int) -> Fraction | None:
    """Return the distance to the next value that parameters seldom cross, if there is one.

    Those are 0, and 1 for a count that falls or a share that rises.
    """
    if isinstance(dimension, Int) and sign < 0 and bound >= 1:
        return bound - 1
    if isinstance(dimension, Float) and sign > 0 and dimension.low >= 0 and bound <= 1:
        return None if dimension.log and bound == 1 else 1 - bound
    return abs(bound) if bound * sign <= 0 else None
