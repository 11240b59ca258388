"""The interface that every sampler implements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from sweeplet.search.history import Observation
from sweeplet.search.values import Point


@dataclass(frozen=True, kw_only=True)
class Slot:
    """A trial that is about to be created."""

    number: int
    index: int
    """How many points this sampler has given before. Enqueued trials do not count."""


class Sampler(Protocol):
    """Proposes points as a function of the history, the slot and the seed. It keeps no state."""

    def suggest(self, history: Sequence[Observation], slots: Sequence[Slot]) -> list[Point]:
        """One point for each slot, given the history in number order. Safe to call in threads.

        A batch equals as many single calls, each seeing the earlier points as RUNNING. Asking for
        more points than a finite space has left is a ValueError, unless it has no dimensions.
        """
        ...
