"""A worker's own output: its marks, and between them its commands' lines.

A pod's log does not keep the order between two streams, so everything goes to one.
"""

from __future__ import annotations

from sweeplet.runner.child import STREAMS
from sweeplet.runner.output import write_all
from sweeplet.runner.worker_protocol import Mark, format_mark, mark_prefix

_HELD_BYTES = 64 * 1024
_OWN = 0


class PodLog:
    def __init__(self, pod_uid: str) -> None:
        self._pod_uid = pod_uid
        self._prefix = mark_prefix(pod_uid).encode()
        self._defanged = mark_prefix(f"(quoted) {pod_uid}").encode()
        self._held: dict[int, bytes] = {}
        self._in_mid_line: int | None = None

    def write(self, stream: int, data: bytes) -> None:
        data = self._held.pop(stream, b"") + data
        cut = data.rfind(b"\n") + 1
        if len(data) - cut > _HELD_BYTES:
            cut = len(data)
        if data[cut:]:
            self._held[stream] = data[cut:]
        if cut:
            self._print(stream, data[:cut].replace(self._prefix, self._defanged))

    def end_lines(self) -> None:
        for stream in STREAMS:
            if stream in self._held or stream == self._in_mid_line:
                self.write(stream, b"\n")

    def mark(self, mark: Mark) -> None:
        self._print(_OWN, format_mark(self._pod_uid, mark).encode())

    def _print(self, source: int, data: bytes) -> None:
        write_all(STREAMS[0], data if self._in_mid_line in (None, source) else b"\n" + data)
        self._in_mid_line = None if data.endswith(b"\n") else source
