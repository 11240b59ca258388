"""Keeps an error in one part of a plan from stopping the other parts."""

from collections.abc import Iterator
from contextlib import contextmanager


class Defects(dict[str, Exception]):
    """The errors that planning has met, by a description of what could not be planned."""

    @contextmanager
    def isolate(self, what: str) -> Iterator[None]:
        """Record an error in the block, and go on after it. The controller reports each one."""
        try:
            yield
        except Exception as error:
            self[what] = error
