"""A local pod's log: a file of lines, each with a timestamp that is later than the one before."""

import asyncio
import os
import re
import time
from bisect import bisect_left
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_SECOND = 10**9
_STAMPS = re.compile(rb"^\S{30} ", re.MULTILINE)
_CHUNK_BYTES, _LONGEST_LINE = 32 * 1024, 2**20
_MESSAGE_LINES, _MESSAGE_BYTES = 80, 2048
_POLL_SECONDS = (0.005, 0.1)


class LogWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab")
        self._held, self._stamp = b"", 0
        self._last_lines: deque[bytes] = deque(maxlen=_MESSAGE_LINES)

    @property
    def tail(self) -> bytes:
        """What a kubelet would take for the termination message of a failure that left none."""
        return b"".join(line + b"\n" for line in self._last_lines)[-_MESSAGE_BYTES:]

    def write(self, data: bytes) -> None:
        *lines, self._held = (self._held + data).split(b"\n")
        if len(self._held) > _LONGEST_LINE:
            lines, self._held = [*lines, self._held], b""
        second, first = divmod(max(time.time_ns(), self._stamp), _SECOND)
        if first + len(lines) >= _SECOND:
            second, first = second + 1, 0
        head = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second)).encode()
        self._file.writelines(b"%b.%09dZ %b\n" % (head, *each) for each in enumerate(lines, first))
        self._file.flush()
        self._stamp = second * _SECOND + first + len(lines)
        self._last_lines.extend(lines[-_MESSAGE_LINES:])

    def close(self) -> None:
        """Put it on the disk, since the pod's end is recorded next."""
        with self._file:
            if self._held:
                self.write(b"\n")
            os.fsync(self._file)


async def read_log(
    path: Path,
    since: str | None,
    last_lines: int | None,
    may_grow: Callable[[], bool],
    *,
    timestamps: bool,
) -> AsyncIterator[bytes]:
    """Yield whole lines from that time on, until the file has ended and may not grow."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        if since:
            _seek_time(file, since.removesuffix("Z").encode())
        if last_lines:
            file.seek(-sum(map(len, deque(file, last_lines))), os.SEEK_CUR)
        held, (pause, longest), is_last = b"", _POLL_SECONDS, False
        while (data := file.read(_CHUNK_BYTES)) or not is_last:
            lines, newline, held = (held + data).rpartition(b"\n")
            if newline:
                yield (lines if timestamps else _STAMPS.sub(b"", lines)) + newline
            is_last = not (data or may_grow())
            pause = _POLL_SECONDS[0] if data else min(2 * pause, longest)
            await asyncio.sleep(0 if data or is_last else pause)


def _seek_time(file: BinaryIO, since: bytes) -> None:
    """Go to the first line that is not older, by bisection."""

    def seek_line(offset: int) -> None:
        file.seek(max(0, offset - 1))
        file.readline(-1 if offset else 0)

    def read_stamp(offset: int) -> bytes:
        seek_line(offset)
        return file.read(len(since)) or since

    seek_line(bisect_left(range(file.seek(0, os.SEEK_END)), since, key=read_stamp))
