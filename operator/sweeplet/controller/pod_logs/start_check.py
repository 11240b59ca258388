"""Knowing whether the start of a log may be missing."""

from datetime import datetime, timedelta

# The kubelet looks every ten seconds for logs to rotate.
_WHOLE_FOR = timedelta(seconds=10)
_FIRST_LINE_WITHIN = timedelta(seconds=3)


class StartCheck:
    """Whether the start of a log may have been rotated away while nobody followed it.

    Once a line has been read, a gap shows in that line not coming back. Until then only the time
    can tell. `see` and `disconnect` return whether they have found it in doubt.
    """

    def __init__(self, started_at: datetime, *, done: bool) -> None:
        self._started_at = self._followed_until = started_at
        self._has_a_line = done
        self._is_late = False

    def connect(self, now: datetime) -> None:
        self._is_late = not self._has_a_line and now - self._followed_until > _WHOLE_FOR

    def see(self, chunk: bytes) -> bool:
        if not chunk or self._has_a_line:
            return False
        self._has_a_line = True
        return self._check(_find_time(chunk))

    def disconnect(self, now: datetime) -> bool:
        self._followed_until = now
        return self._check(None)

    def _check(self, first_line_at: datetime | None) -> bool:
        from_the_start = first_line_at and first_line_at - self._started_at <= _FIRST_LINE_WITHIN
        is_late, self._is_late = self._is_late, False
        return is_late and not from_the_start


def _find_time(line: bytes) -> datetime | None:
    try:
        time = datetime.fromisoformat(line.partition(b" ")[0].decode())
    except ValueError:
        return None
    return time if time.tzinfo else None
