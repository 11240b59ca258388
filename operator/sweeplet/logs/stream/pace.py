"""How often an attempt prints, by the timestamps of its lines and to the second."""

from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from sweeplet.logs.stream.positions import time_of

_SECOND = len("2030-01-01T00:00:00")


class Pace(NamedTuple):
    lines: int = 0
    seconds: int = 0
    """In how many different seconds it has printed."""
    longest_silence: int = 0
    """The most seconds between two lines."""
    first_at: datetime | None = None
    last_at: datetime | None = None

    def add(self, positions: list[bytes]) -> "Pace":
        """Return the pace with these further lines."""
        is_one_second = positions[0][:_SECOND] == positions[-1][:_SECOND]
        seconds = {each[:_SECOND] for each in (positions[:1] if is_one_second else positions)}
        known = {self.last_at} if self.last_at else set()
        times = sorted(known.union(map(time_of, seconds)))
        silences = [int((later - earlier).total_seconds()) for earlier, later in pairwise(times)]
        return Pace(
            lines=self.lines + len(positions),
            seconds=self.seconds + len(times) - len(known),
            longest_silence=max([self.longest_silence, *silences]),
            first_at=self.first_at or times[0],
            last_at=times[-1],
        )
