"""A command's two streams, passed on to the pod's log and merged into the kept log."""

from __future__ import annotations

import time

from sweeplet.protocol.pod import LOG_NOT_KEPT
from sweeplet.runner.child import STREAMS, OnOutput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sweeplet.runner.kept_log import KeptLog

_HELD_SECONDS = 1.0
_HELD_BYTES = 64 * 1024


class Output:
    def __init__(self, log: KeptLog | None, pass_on: OnOutput) -> None:
        self._pass_on = pass_on
        self._log = log
        self._in_mid_line: set[int] = set()
        self._has_warned = False
        # An unfinished line is held for a moment, so that the other stream does not break into it.
        self._held: dict[int, tuple[float, bytes]] = {}
        self._kept_in_mid_line: int | None = None

    def write(self, stream: int, data: bytes) -> None:
        self._pass_on(stream, data)
        if data.endswith(b"\n"):
            self._in_mid_line.discard(stream)
        else:
            self._in_mid_line.add(stream)
        now = time.monotonic()
        since, held = self._held.pop(stream, (now, b""))
        data = held + data
        cut = len(data) if len(held) > _HELD_BYTES else data.rfind(b"\n") + 1
        self._keep(stream, data[:cut])
        if data[cut:]:
            self._held[stream] = now if cut else since, data[cut:]

    def tick(self) -> None:
        self._release(before=time.monotonic() - _HELD_SECONDS)
        if not self._in_mid_line:
            self._warn()

    def say(self, line: str) -> None:
        """Print a line of the runner's own, after ending any line that the trial has left open."""
        while self._in_mid_line:
            self._pass_on(self._in_mid_line.pop(), b"\n")
        self._pass_on(STREAMS[1], line.encode(errors="replace") + b"\n")

    def close(self) -> None:
        self._release(before=float("inf"))
        if self._log:
            self._log.close()
        self._warn()

    def _release(self, *, before: float) -> None:
        for stream in [stream for stream, (since, _) in self._held.items() if since < before]:
            self._keep(stream, self._held.pop(stream)[1])

    def _keep(self, stream: int, data: bytes) -> None:
        if self._log and data:
            self._log.append(data if self._kept_in_mid_line in (None, stream) else b"\n" + data)
            self._kept_in_mid_line = None if data.endswith(b"\n") else stream

    def _warn(self) -> None:
        if self._has_warned or not (problem := self._log and self._log.problem):
            return
        self._has_warned = True
        self.say(LOG_NOT_KEPT + " ".join(problem.split())[:400])
