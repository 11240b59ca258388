"""The set of points that an experiment may try.

Conditions make the dimensions a forest. A point holds only its active parameters, and points are
counted and numbered by arithmetic on that forest. Only `where` makes it necessary to list them.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from sweeplet.search.dimensions import Dimension, Float, Misfit, fits_type, has_default
from sweeplet.search.values import JsonValue, Point, format_json
from sweeplet.search.where import Where, WhereError

MAX_LISTED = 50_000
"""A larger space with `where` is searched as if it had no end."""

_INACTIVE = object()


@dataclass(frozen=True, kw_only=True)
class SpaceError:
    """A declaration that makes no sense."""

    index: int
    field: str
    """`prior`, `default`, `when.parameter` or `when.values`."""
    message: str


class Space:
    """The dimensions of a search. Call `find_errors` before anything else.

    With no dimensions, it has the one point `{}`.
    """

    def __init__(self, dimensions: Sequence[Dimension], *, where: str | None = None) -> None:
        self.dimensions, self.where = tuple(dimensions), where
        self.conditional = any(d.when for d in self.dimensions)

    def find_errors(self) -> list[SpaceError]:
        errors = []
        for index, dimension in enumerate(self.dimensions):
            if dimension.prior is not None and (problem := dimension.find_error(dimension.prior)):
                message = f"{format_json(dimension.prior)} {problem}"
                errors.append(SpaceError(index=index, field="prior", message=message))
            if dimension.default is not None and not fits_type(dimension, dimension.default):
                kind = "number" if isinstance(dimension, Float) else "whole number"
                message = f"{format_json(dimension.default)} is not a {kind}"
                errors.append(SpaceError(index=index, field="default", message=message))
            if found := self._find_condition_error(index):
                errors.append(SpaceError(index=index, field=found[0], message=found[1]))
        return errors

    def _find_condition_error(self, index: int) -> tuple[str, str] | None:
        name, when = self.dimensions[index].name, self.dimensions[index].when
        if when is None:
            return None
        earlier = {d.name: d for d in self.dimensions[:index]}
        parent, wanted = earlier.get(when.parameter), format_json(when.parameter)
        if parent is None and any(d.name == when.parameter for d in self.dimensions[index + 1 :]):
            return "when.parameter", f"{wanted} is declared later; move it above {name}"
        if parent is None or isinstance(parent, Float):
            usable = [d.name for d in earlier.values() if not isinstance(d, Float)]
            fix = f"use one of {format_json(usable)}" if usable else "declare one above it"
            return "when.parameter", f"{wanted} is not an earlier Choice or Int; {fix}"
        if not when.values:
            return "when.values", f"{name} would never be used; list a value of {parent.name}"
        for value in when.values:
            if problem := parent.find_error(value):
                return "when.values", f"{parent.name}: {format_json(value)} {problem}"
        return None

    def build(self, choose: Callable[[Dimension], JsonValue]) -> dict[str, JsonValue]:
        """Return the point that has the chosen value for each active dimension, asked in order."""
        point: dict[str, JsonValue] = {}
        for dimension in self.dimensions:
            if dimension.when is None or dimension.when.holds(point):
                point[dimension.name] = choose(dimension)
        return point

    def key(self, point: Point) -> Hashable:
        """Return a key that is equal for equal points, however their numbers are written."""
        if not self.conditional:
            return tuple([d.key(point[d.name]) for d in self.dimensions])
        point = self.build(lambda d: point[d.name])
        return tuple(
            [d.key(point[d.name]) if d.name in point else _INACTIVE for d in self.dimensions]
        )

    def typed(self, point: Point) -> dict[str, JsonValue]:
        """The active parameters in declared order, each in its declared type. Checks nothing."""
        typed: dict[str, JsonValue] = {}
        for d in self.dimensions:
            if d.name in point and (d.when is None or d.when.holds(typed)):
                typed[d.name] = d.typed(point[d.name])
        return typed

    def complete(self, point: Point) -> dict[str, JsonValue]:
        """Return the values that a trial runs with: its own, and defaults for newer parameters."""
        values: dict[str, JsonValue] = {}
        for d in self.dimensions:
            if d.name in point or (has_default(d) and (d.when is None or d.when.holds(values))):
                value = point.get(d.name, d.default)
                values[d.name] = d.typed(value) if fits_type(d, value) else value
        return values | {name: value for name, value in point.items() if name not in values}

    def can_run(self, point: Point) -> bool:
        """Whether it gives a value to every parameter that needs one, in range or not."""
        values = self.complete(point)
        return all(d.when or d.name in values for d in self.dimensions)

    def place(self, point: Point) -> Point | None:
        """Return the point with the defaults that it lacks, or None if that is not in the space."""
        if not self.find_error(point):
            return point
        point = self.complete(point)
        return None if self.find_error(point) else point

    def find_error(self, point: Point) -> Misfit | None:
        """Return why a point that a user typed is not in the space, and how to fix it."""
        names = [d.name for d in self.dimensions]
        for name in point:
            if name not in names:
                fix = f"remove it or use one of {format_json(names)}" if names else "remove it"
                return Misfit(f"{format_json(name)} is not a parameter; {fix}")
        for dimension in self.dimensions:
            name, when = dimension.name, dimension.when
            if when and not when.holds(point):
                if name in point:
                    return Misfit(f"{name} is used only when {when}; remove it")
            elif name not in point:
                fix = f"it is needed when {when}" if when else "give a value for every parameter"
                return Misfit(f"{name} is missing; {fix}")
            elif misfit := dimension.find_error(point[name]):
                return Misfit(
                    f"{name}: {format_json(point[name])} {misfit.problem}", misfit.alternative
                )
        return (
            None if self.allows(point) else Misfit(f"it does not pass search.where: {self.where}")
        )

    def allows(self, point: Point) -> bool:
        """Whether the point passes `where`. One for which the expression fails does not."""
        try:
            return self.evaluate_where(point)
        except WhereError:
            return False

    def evaluate_where(self, point: Point) -> bool:
        return self._where is None or self._where.evaluate(self.typed(point))

    @cached_property
    def _where(self) -> Where | None:
        return None if self.where is None else Where(self.where, [d.name for d in self.dimensions])

    def draw(self, rng: Random) -> Point:
        """Return a point with each active parameter drawn uniformly. It may not pass `where`."""
        return self.build(lambda dimension: dimension.draw(rng))

    @cached_property
    def size(self) -> int | None:
        """The number of distinct points that pass `where`, or None if they cannot be counted."""
        if self.where is None:
            return self.combinations
        return None if self._passing is None else len(self._passing)

    @cached_property
    def _passing(self) -> list[int] | None:
        if self.combinations is None or self.combinations > MAX_LISTED:
            return None
        return [i for i in range(self.combinations) if self.allows(self._combination_at(i))]

    @cached_property
    def combinations(self) -> int | None:
        """The number of distinct points, whatever `where` says. None if there is no end to them."""
        if any(d.count is None for d in self.dimensions):
            return None
        return math.prod(self._trees[d.name][0] for d in self.dimensions if d.when is None)

    def at(self, index: int) -> Point:
        """Return a finite space's point by its index. The last active dimension varies fastest."""
        if self.size is None or not 0 <= index < self.size:
            raise ValueError(f"the space has no point at index {index}")
        return self._combination_at(self._passing[index] if self.where and self._passing else index)

    def _combination_at(self, index: int) -> Point:
        points = self.combinations or 0  # that agree with the values chosen so far

        def choose(dimension: Dimension) -> JsonValue:
            nonlocal index, points
            size, branches = self._trees[dimension.name]
            others = points // size
            position, before = _locate(index // others, branches)
            index, points = index - before * others, branches.get(position, 1) * others
            return dimension.at(position)

        return self.build(choose)

    @cached_property
    def _trees(self) -> dict[str, tuple[int, dict[int, int]]]:
        """For each dimension, how many ways there are to set it and all that depends on it.

        First in all, and then by the index of each value that has dependants, in order.
        """
        by_name = {d.name: d for d in self.dimensions}
        branches: dict[str, dict[int, int]] = {name: {} for name in by_name}
        trees = {}
        for dimension in reversed(self.dimensions):
            own = dict(sorted(branches[dimension.name].items()))
            size = (dimension.count or 0) + sum(own.values()) - len(own)
            trees[dimension.name] = size, own
            if when := dimension.when:
                parent, ways = by_name[when.parameter], branches[when.parameter]
                for position in {parent.index(value) for value in when.values}:
                    ways[position] = ways.get(position, 1) * size
        return trees


def _locate(way: int, branches: dict[int, int]) -> tuple[int, int]:
    """The index of the value that holds this way, and how many ways come before that value."""
    extra = 0
    for position, ways in branches.items():
        if way < position + extra:
            break
        if way < position + extra + ways:
            return position, position + extra
        extra += ways - 1
    return way - extra, way
