"""Waiting for a change in the cluster by looking again and again."""

import time
from collections.abc import Iterator
from math import inf

_INTERVAL = 0.25


class Poll:
    """A loop that sleeps between its turns, and ends once `patience` seconds have passed.

    It always gives at least one turn. With `backs_off`, it sleeps as long as the last turn took, so
    that listing a large search again and again does not crowd out the operator.
    """

    def __init__(self, patience: float = inf, *, backs_off: bool = False) -> None:
        self._backs_off = backs_off
        self.renew(patience)

    def renew(self, patience: float) -> None:
        """Allow this many seconds from now, as when there has been progress."""
        self._deadline = time.monotonic() + patience

    def __iter__(self) -> Iterator[None]:
        while True:
            began = time.monotonic()
            yield
            if (now := time.monotonic()) >= self._deadline:
                return
            time.sleep(max(_INTERVAL, now - began if self._backs_off else 0))
