"""Writes that failed, and when to try each again. One that keeps failing delays no other."""

import asyncio
import logging
from collections.abc import Container, Iterable
from dataclasses import dataclass

from sweeplet.kube.api import ApiError
from sweeplet.terminal_text import one_line

logger = logging.getLogger(__name__)

_LONGEST_WAIT = 20.0
_LASTING_WAIT = 2.0


@dataclass(frozen=True)
class Backoff:
    error: Exception
    wait: float
    retry_at: float

    @property
    def is_lasting(self) -> bool:
        """Whether to tell the user. An API call may fail once or twice, but a defect never may."""
        return self.wait >= _LASTING_WAIT or not isinstance(self.error, ApiError)


class Backoffs(dict[str, Backoff]):
    """The back-off of each failed write, by a description of the write."""

    def record(self, what: str, error: Exception) -> None:
        last = self.get(what)
        wait = min(last.wait * 2, _LONGEST_WAIT) if last else 0.5
        self[what] = Backoff(error, wait, asyncio.get_running_loop().time() + wait)
        if last is None or str(last.error) != str(error):
            defect = None if isinstance(error, ApiError) else error
            logger.warning("Cannot %s: %s", what, error, exc_info=defect)

    def explain(self, among: Iterable[str]) -> str | None:
        """Describe the first of these failures that is worth a user's attention."""
        what = min((w for w in among if w in self and self[w].is_lasting), default=None)
        if what is None:
            return None
        error = self[what].error
        name = "" if isinstance(error, ApiError) else f"{type(error).__name__}: "
        return one_line(f"Cannot {what}: {name}{error}", 1024)

    def not_yet_due(self, wanted: Container[str]) -> dict[str, float]:
        now = asyncio.get_running_loop().time()
        return {what: s.retry_at for what, s in self.items() if what in wanted and s.retry_at > now}

    def keep_only(self, wanted: Iterable[str]) -> None:
        for what in self.keys() - set(wanted):
            del self[what]
