"""A worker's side of the protocol: which attempt is next, and one answer for each id."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from sweeplet.protocol.marks import REPEAT_SECONDS, Mark
from sweeplet.protocol.queue import FAILURES_BEFORE_RETURN, Entry, Queue

if TYPE_CHECKING:
    from sweeplet.runner.lanes import Lane

_REMEMBERED_MARKS = 1000
"""An id may be listed again, by an operator that acted on an old view."""


class _Clock(Protocol):
    def time(self) -> float: ...

    def monotonic(self) -> float: ...


class WorkerQueue:
    def __init__(
        self,
        file: Path,
        print_mark: Callable[[Mark], None],
        clock: _Clock = time,
        lane: Lane | None = None,
    ) -> None:
        self._lane = lane
        self._taken: set[str] = set()
        """The listed attempts that other lanes answer."""
        self._file, self._print, self._clock = file, print_mark, clock
        self._version: tuple[int, ...] = ()
        self._queue: Queue = {}
        self._listed: dict[str, Entry] = {}
        self._marks: dict[str, Mark] = {}
        self._running: Mark | None = None
        self._count = self._failures = 0
        self._repeated_at = self._clock.monotonic()

    @property
    def is_closed(self) -> bool:
        """Whether no other attempt may begin."""
        most = self._queue.get("maxTrials")
        return bool(self._queue.get("leave") or (most and self._count >= most) or self._is_closing)

    @property
    def _is_closing(self) -> bool:
        return bool(self._lane and self._lane.are_all_closed)

    @property
    def wants_stop(self) -> bool:
        """Whether the running attempt is to stop, as it is when the queue no longer lists it."""
        if self._running is None:
            return False
        entry = self._listed.get(self._running["id"])
        if self._lane and self._lane.find_shared_write(may_be_late=True):
            return True
        return entry is None or entry.get("stop", False)

    def list_waiting(self) -> list[Entry]:
        if self._lane and self._lane.number > self._queue.get("lanes", 1):
            return []
        others = (entry for id_, entry in self._listed.items() if id_ not in self._taken)
        return [entry for entry in others if entry["id"] not in self._marks]

    def claim(self, id_: str) -> bool:
        """Whether the attempt is this worker's to answer, and not another lane's."""
        if self._lane and not self._lane.claim(id_):
            self._taken.add(id_)
        return id_ not in self._taken

    def refresh(self) -> None:
        if self._read():
            self._return_waiting(only_withdrawn=not self.is_closed)
        if self._clock.monotonic() - self._repeated_at >= REPEAT_SECONDS:
            self._repeated_at = self._clock.monotonic()
            if self._lane and self._running:
                self._lane.note_work()
            for id_ in self._listed:
                if mark := self._marks.get(id_):
                    self._print({**mark, "again": True})

    def begin(self, id_: str) -> None:
        self._count += 1
        self._running = {"event": "begin", "id": id_, "startedAt": self._clock.time()}
        self._answer(self._running)
        if self.is_closed:
            self._return_waiting()

    def end(self, ending: Mark) -> None:
        assert self._running is not None
        self._answer({**self._running, "event": "end", "finishedAt": self._clock.time(), **ending})
        self._running = None
        self.refresh()
        if not ending.get("stopped"):
            self._failures = self._failures + 1 if ending["code"] else 0
            if self._failures >= FAILURES_BEFORE_RETURN:
                self._return_waiting()

    def _read(self) -> bool:
        """Whether there is news. The file is empty at first, and absent while it is swapped."""
        try:
            status = self._file.stat()
            version = status.st_ino, status.st_mtime_ns, status.st_size
            if version == self._version:
                return False
            self._queue = json.loads(self._file.read_bytes())
        except (OSError, ValueError):
            return False
        self._version = version
        self._listed = {entry["id"]: entry for entry in self._queue.get("attempts", ())}
        self._taken &= self._listed.keys()
        for id_ in list(self._marks)[:-_REMEMBERED_MARKS]:
            if id_ not in self._listed:
                del self._marks[id_]
                if self._lane:
                    self._lane.forget(id_)
        return True

    def _return_waiting(self, *, only_withdrawn: bool = False) -> None:
        for entry in self.list_waiting():
            is_returned = not only_withdrawn or entry.get("stop") or "launch" not in entry
            if is_returned and self.claim(entry["id"]):
                self._answer({"event": "return", "id": entry["id"]})

    def _answer(self, mark: Mark) -> None:
        mark = {**mark, "count": self._count}
        if self._lane:
            mark["lane"] = self._lane.number
            if self._is_closing:
                mark["closing"] = True
        self._marks[mark["id"]] = mark
        self._print(mark)
