"""One attempt's output, stored by a thread so that the trial never waits for the store."""

from __future__ import annotations

import errno
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from sweeplet.protocol.pod import POD_VARIABLE
from sweeplet.protocol.store_layout import name_log_file, name_log_folder
from sweeplet.protocol.url_store import UrlStore, explain_in_pod

_SEGMENT_BYTES = 1 << 20
_FEWEST_SEGMENTS = 16
# What waits for the store counts against the trial's memory limit.
_BACKLOG_BYTES = 32 << 20
_BACKLOG_BYTES_WHEN_DOWN = 2 << 20
_CANNOT_APPEND = (errno.EPERM, errno.EBADF, errno.EINVAL, errno.ENOTSUP)
_ANSWER_SECONDS = 5.0
_LAST_TRY_SECONDS = 0.25
_CLOSE_SECONDS = 20.0
"""Less than a pod's default grace period. Loading a driver may take all of it."""


def keep_log(address: str, attempt: str, max_bytes: int) -> KeptLog:
    name = name_log_folder(attempt, os.environ.get("SWEEPLET_RANK", "0"), os.environ[POD_VARIABLE])
    return KeptLog((_AtUrl if "://" in address else _OnClaim)(f"{address}/{name}"), max_bytes)


class _OnClaim:
    name = "the claim"
    interval_seconds = 0.25
    """How long new output may wait."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._parts: dict[str, list[str]] = {}
        """The files that continue a segment, on a claim that cannot append."""

    def load(self) -> None:
        pass

    def write(self, name: str, data: bytes, *, unchanged: int = 0) -> None:
        """The first `unchanged` bytes were written before."""
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / name
        start = unchanged if path.exists() else 0
        if not (start and self._parts):
            try:
                with path.open("r+b" if start else "wb") as file:
                    file.seek(start)
                    file.write(data[start:])
                return
            except OSError as error:
                if not start or error.errno not in _CANNOT_APPEND:
                    raise
        # The claim is a bucket, as with Mountpoint for S3.
        self.interval_seconds = _AtUrl.interval_seconds
        part = name_log_file(int(path.stem) + start)
        self._parts.setdefault(name, []).append(part)
        (self._folder / part).write_bytes(data[start:])

    def remove(self, name: str) -> None:
        for each in (name, *self._parts.get(name, ())):
            with suppress(PermissionError):  # A mounted bucket forbids deletes by default.
                (self._folder / each).unlink(missing_ok=True)

    def explain(self, error: Exception) -> str:
        return f"cannot write to the claim: {getattr(error, 'strerror', None) or error}"


class _AtUrl:
    interval_seconds = 3.0  # Each write is a request that is paid for.

    def __init__(self, url: str) -> None:
        self.name = url

    def load(self) -> None:
        """Load the driver, which is slow however well the store is."""
        import logging
        import warnings

        # What a driver prints would pass for the trial's output.
        logging.disable()
        warnings.simplefilter("ignore")
        self._store = UrlStore(self.name)
        # s3fs would spend seconds of a busy processor on its client, in the first write.
        if connect := getattr(self._store.filesystem, "connect", None):
            connect()

    def write(self, name: str, data: bytes, *, unchanged: int = 0) -> None:
        self._store.write(f"{self._store.root}/{name}", data)

    def remove(self, name: str) -> None:
        self._store.remove_file(f"{self._store.root}/{name}")

    def explain(self, error: Exception) -> str:
        return explain_in_pod(error, self.name, f"write to {self.name}")


class KeptLog:
    """A log on its way to a store. Beyond `max_bytes`, half of that is kept from either end."""

    def __init__(self, store: _OnClaim | _AtUrl, max_bytes: int) -> None:
        self._store = store
        self._segment_bytes = min(_SEGMENT_BYTES, max_bytes // _FEWEST_SEGMENTS)
        self._room = max_bytes // self._segment_bytes
        self._lock = threading.Lock()
        self._size = 0
        self._unsent: dict[int, bytearray] = {}
        self._stored: dict[int, int] = {}
        """How many bytes of each segment the store has, by the segment's index."""
        self._is_loaded = self._is_closed = False
        self._error: str | None = None
        self._answer_due: float | None = time.monotonic() + _CLOSE_SECONDS
        self._wakeup = threading.Event()
        self._thread = threading.Thread(target=self._keep_sending, daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        due = self._answer_due
        is_late = due is not None and time.monotonic() > due
        return self._error or (f"{self._store.name} does not answer in time" if is_late else None)

    def append(self, data: bytes) -> None:
        backlog = _BACKLOG_BYTES_WHEN_DOWN if self.problem else _BACKLOG_BYTES
        with self._lock:
            while data:
                index, used = divmod(self._size, self._segment_bytes)
                free = self._segment_bytes - used
                part, data = data[:free], data[free:]
                self._unsent.setdefault(index, bytearray()).extend(part)
                self._size += len(part)
                if len(part) == free:
                    self._drop_unsent(backlog)
                    self._wakeup.set()

    def close(self) -> None:
        """Wait for the rest to be stored, but only while the store answers."""
        self._is_closed = True
        self._wakeup.set()
        limit = time.monotonic() + _CLOSE_SECONDS
        while True:
            self._thread.join(_LAST_TRY_SECONDS)
            if not self._thread.is_alive():
                return
            if time.monotonic() > min(limit, self._answer_due or limit):
                self._answer_due = 0.0
                return

    def _is_wanted(self, index: int) -> bool:
        head, last = self._room // 2, (self._size - 1) // self._segment_bytes
        return index < head or index > last - (self._room - head)

    def _drop_unsent(self, backlog: int) -> None:
        wanted = [index for index in self._unsent if self._is_wanted(index)]
        if len(wanted) > (most := backlog // self._segment_bytes):
            wanted = wanted[: most // 2] + wanted[-(most // 2) :]
        self._unsent = {index: self._unsent[index] for index in wanted}

    def _keep_sending(self) -> None:
        while True:
            is_last = self._is_closed
            try:
                self._send(is_last=is_last)
            except Exception as error:  # Each driver has errors of its own.
                self._error = self._store.explain(error)
            if is_last:
                return
            self._wakeup.wait(self._store.interval_seconds)
            self._wakeup.clear()

    def _send(self, *, is_last: bool) -> None:
        if not self._is_loaded:
            self._store.load()
            self._is_loaded = True
            self._note_answer()
        with self._lock:
            indexes = list(self._unsent)
        for index in indexes:
            self._send_segment(index)
        if is_last:
            self._await_answer()
            self._store.write(name_log_file(self._size, is_end=True), b"")
            self._note_answer()

    def _send_segment(self, index: int) -> None:
        with self._lock:
            data = bytes(self._unsent.get(index, b""))
        if len(data) <= self._stored.get(index, 0):
            return
        self._await_answer()
        for old in [old for old in self._stored if not self._is_wanted(old)]:
            self._store.remove(self._name(old))
            del self._stored[old]
        # Noted first, since a write that fails may leave a part behind.
        self._stored.setdefault(index, 0)
        self._store.write(self._name(index), data, unchanged=self._stored[index])
        self._stored[index] = len(data)
        self._note_answer()
        if len(data) == self._segment_bytes:
            with self._lock:
                self._unsent.pop(index, None)

    def _name(self, index: int) -> str:
        return name_log_file(index * self._segment_bytes)

    def _await_answer(self) -> None:
        """Set a deadline unless one is running, so that a store that fails slowly gains no time."""
        if self._answer_due is None:
            self._answer_due = time.monotonic() + _ANSWER_SECONDS

    def _note_answer(self) -> None:
        self._answer_due = self._error = None
