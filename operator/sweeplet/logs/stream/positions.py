"""Where each line of a `pods/log?timestamps=true` stream stands in the container's log.

A stamp alone does not order lines: stdout and stderr are stamped apart and can cross, and CRI-O
gives all lines of one write the same stamp. So a line's position is the newest stamp up to it,
followed by how many lines have come since that stamp, as further digits of the fraction.
Positions rise strictly, compare as bytes, and come out the same whenever the log is read again.
"""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import lt

from sweeplet.logs.lines import CONTINUATION, ZEROED

_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[-+]\d\d:\d\d)(?: |$)")
_STAMP_BYTES = 29
_USUAL_HEAD = b"0000-00-00T00:00:00.000000000Z "
_REMEMBERED = 1024
"""How many lines may overtake another before that one is taken for the start of a replay."""


@dataclass
class LineRun:
    """Consecutive lines of the log, without their stamps."""

    is_replay: bool = False
    """Whether the stream jumped back to get here."""
    positions: list[bytes] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)


def time_of(position: bytes) -> datetime:
    return datetime.fromisoformat(position[:26].decode()).replace(tzinfo=UTC)


def position_at(time: datetime) -> bytes:
    """Return the position of the first line that has this time, which is in UTC."""
    return time.isoformat(timespec="microseconds")[:26].encode() + b"000"


def replay_from(position: bytes) -> bytes:
    """Return a `sinceTime` early enough to bring back this line and all that crossed it."""
    return (time_of(position) - timedelta(seconds=1)).isoformat()[:19].encode()


class Positions:
    """Places the lines of one stream, which holds nothing from before `since`."""

    def __init__(self, since: bytes = b"") -> None:
        self.stray: bytes | None = None
        """The last line, if it had no stamp and so was not the trial's."""
        self._floor = since
        self._stamps: list[bytes] = []
        self._newest = self._previous = self._previous_text = self._second = b""
        self._since_newest = 0
        self._is_in_line = False

    def place(self, lines: list[bytes]) -> list[LineRun]:
        run = self._place_regular(lines)
        runs = [run] if run else self._place_each(lines)
        del self._stamps[: -_REMEMBERED - 1]
        return runs

    def _place_regular(self, lines: list[bytes]) -> LineRun | None:
        """Place all lines at once, if their stamps have the usual form and rise within a minute."""
        if not lines:
            return None
        heads = [line[:31] for line in lines]
        first, last = heads[0], heads[-1]
        if not (
            b"".join(heads).translate(ZEROED) == _USUAL_HEAD * len(lines)
            and first[:_STAMP_BYTES] > self._newest
            and first[:17] == last[:17]
            and _in_utc(last[:19] + b"Z")
            and all(map(lt, heads, heads[1:]))
        ):
            return None
        run = LineRun(
            positions=[head[:_STAMP_BYTES] for head in heads], texts=[line[31:] for line in lines]
        )
        self._stamps += run.positions
        self._newest = self._previous = run.positions[-1]
        self._previous_text, self._since_newest = run.texts[-1], 0
        self._is_in_line, self.stray = True, None
        return run

    def _place_each(self, lines: list[bytes]) -> list[LineRun]:
        runs = [LineRun()]
        for line in lines:
            # Within one second, checking three bytes is enough, and much faster than the pattern.
            if line[:20] == self._second and line[29:31] == b"Z " and line[20:29].isdigit():
                stamp, text = line[:_STAMP_BYTES], line[31:]
            elif split := self._split(line):
                stamp, text = split
            else:
                self._place_unstamped(line, runs[-1])
                continue
            if stamp > self._newest:
                self._stamps.append(stamp)
                position = self._newest = stamp
                self._since_newest = 0
            elif (stamp, text) == (self._previous, self._previous_text):
                self._is_in_line = False
                continue
            else:
                position = self._place_irregular(stamp, runs)
            self._previous, self._previous_text = stamp, text
            self._is_in_line, self.stray = True, None
            runs[-1].positions.append(position)
            runs[-1].texts.append(text)
        return [run for run in runs if run.positions]

    def _split(self, line: bytes) -> tuple[bytes, bytes] | None:
        match = _STAMP.match(line)
        second = _in_utc(match[1] + match[3]) if match else None
        if not match or not second:
            return None
        self._second = second + b"."
        return self._second + (match[2] or b"").ljust(9, b"0"), line[match.end() :]

    def _place_unstamped(self, line: bytes, run: LineRun) -> None:
        if self._is_in_line and line.startswith(CONTINUATION):
            run.positions.append(self._next_position())
            run.texts.append(line[1:])
        else:
            self._is_in_line, self.stray = False, line

    def _place_irregular(self, stamp: bytes, runs: list[LineRun]) -> bytes:
        index = bisect_left(self._stamps, stamp)
        if stamp == self._previous:
            return self._next_position()
        if stamp <= self._newest:
            is_known = self._stamps[index : index + 1] == [stamp]
            if not (is_known or stamp < self._floor or len(self._stamps) - index > _REMEMBERED):
                self._stamps.insert(index, stamp)
                return self._next_position()
            runs.append(LineRun(is_replay=True))
            self._floor, self._stamps = min(self._floor, stamp), []
        self._stamps.append(stamp)
        self._newest, self._since_newest = stamp, 0
        return stamp

    def _next_position(self) -> bytes:
        self._since_newest += 1
        return b"%b%06d" % (self._newest, self._since_newest)


@lru_cache(maxsize=64)
def _in_utc(second: bytes) -> bytes | None:
    try:
        time = datetime.fromisoformat(second.decode()).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return time.isoformat()[:19].encode() if time.year > 1 else None
