"""The runner's own output: its marks, and between them its commands' lines.

A pod's log does not keep the order between two streams, so everything goes to one. An end mark then
proves that all before it has arrived.
"""

from __future__ import annotations

import fcntl
import json
import os
import stat
import sys
import termios
import time
from contextlib import suppress

from sweeplet.protocol.pod import STILL_PRINTING, mark_prefix
from sweeplet.runner.child import STREAMS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sweeplet.protocol.marks import Mark

_HELD_BYTES = _PIPE_BYTES = 64 * 1024
_OWN = 0
_UNHEARD_SECONDS = 30
_DELIVERY_SECONDS = 10
_BUFFERS_AFTER_THE_PIPE = 4
_SETTLING_SECONDS = 0.1


def format_mark(pod_uid: str, mark: Mark) -> str:
    return mark_prefix(pod_uid) + json.dumps(mark, separators=(",", ":")) + "\n"


class PodLog:
    def __init__(self, pod_uid: str) -> None:
        self._pod_uid = pod_uid
        self._prefix = mark_prefix(pod_uid).encode()
        self._defanged = mark_prefix(f"(quoted) {pod_uid}").encode()
        self._held: dict[int, bytes] = {}
        self._in_mid_line: int | None = None
        self._size = 0
        self._heard_at = time.monotonic()

    def write(self, stream: int, data: bytes) -> None:
        data = self._held.pop(stream, b"") + data
        cut = data.rfind(b"\n") + 1
        if len(data) - cut > _HELD_BYTES:
            cut = len(data)
        if data[cut:]:
            self._held[stream] = data[cut:]
        if cut:
            self._print(stream, data[:cut].replace(self._prefix, self._defanged))
        elif self._in_mid_line is None and time.monotonic() - self._heard_at > _UNHEARD_SECONDS:
            # A progress bar is held until its newline, and would meanwhile pass for a hang.
            self._print(stream, STILL_PRINTING.encode() + b"\n")
        else:
            return
        self._heard_at = time.monotonic()

    def end_lines(self) -> None:
        for stream in STREAMS:
            if stream in self._held or stream == self._in_mid_line:
                self.write(stream, b"\n")

    def mark(self, mark: Mark) -> None:
        self._print(_OWN, format_mark(self._pod_uid, mark).encode())

    def relay(self, lines: bytes) -> None:
        """Print a lane's lines, among which are its marks."""
        if lines:
            self._print(_OWN, lines)

    def await_delivery(self) -> None:
        """Wait until the runtime has copied the output, since it drops what is left at the exit.

        Only the first pipe can be watched. The time that this takes to empty tells how long the
        runtime's own buffers will take.
        """
        began = time.monotonic()
        while _count_unread() and time.monotonic() - began < _DELIVERY_SECONDS:
            time.sleep(0.002)
        if self._size > _PIPE_BYTES:
            rest = _SETTLING_SECONDS + _BUFFERS_AFTER_THE_PIPE * (time.monotonic() - began)
            time.sleep(min(rest, _DELIVERY_SECONDS))

    def _print(self, source: int, data: bytes) -> None:
        if self._in_mid_line not in (None, source):
            data = b"\n" + data
        self._in_mid_line = None if data.endswith(b"\n") else source
        self._size += len(data)
        with suppress(OSError):  # The trial goes on, and its log may still be kept.
            while data:
                data = data[os.write(STREAMS[0], data) :]


def _count_unread() -> int:
    with suppress(OSError):
        if sys.platform == "darwin":  # There the ioctl answers only at a pipe's reading end.
            found = os.fstat(STREAMS[0])
            return found.st_size if stat.S_ISFIFO(found.st_mode) else 0
        if not os.isatty(STREAMS[0]):
            count = fcntl.ioctl(STREAMS[0], termios.FIONREAD, bytes(4))
            return int.from_bytes(count, sys.byteorder)
    return 0
