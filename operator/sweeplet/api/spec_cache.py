"""What follows from a spec alone is worked out once, though every pass asks for it."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from sweeplet.api.spec import ExperimentSpec

T = TypeVar("T")


def cache_for_each_spec(function: Callable[[ExperimentSpec], T]) -> Callable[[ExperimentSpec], T]:
    """By identity, since a spec cannot be hashed. A result must not refer to its spec."""
    results: dict[int, T] = {}

    @wraps(function)
    def cached(spec: ExperimentSpec) -> T:
        if id(spec) not in results:
            results[id(spec)] = function(spec)
            weakref.finalize(spec, results.pop, id(spec), None)
        return results[id(spec)]

    return cached
