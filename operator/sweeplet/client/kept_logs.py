"""Reading back what the runner stored. `runner/kept_log.py` describes the format."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, NamedTuple

from sweeplet.api.trial import Trial
from sweeplet.client.stores import Store

_FOLDER = re.compile(r"([0-9]{1,9})(?:\.([0-9]{1,9}))?-(.+)")
_FILE = re.compile(r"([0-9]{15})\.(log|end)")
_CHUNK_BYTES = 1 << 20


class _Segment(NamedTuple):
    offset: int
    size: int
    spooled_at: int


@dataclass(frozen=True)
class KeptLog:
    spool: IO[bytes]
    segments: list[_Segment]
    size: int | None
    """How much the attempt printed. None if the runner did not get to say so."""

    @property
    def reach(self) -> int:
        """How much it printed at least."""
        return max((each.offset + each.size for each in self.segments), default=0)

    def read(self) -> Iterator[bytes]:
        """The text, with a line of its own in the place of each part that is missing."""
        position, open_line = 0, b""
        for offset, size, spooled_at in self.segments:
            self.spool.seek(spooled_at)
            for start in range(offset, offset + size, _CHUNK_BYTES):
                chunk = self.spool.read(min(_CHUNK_BYTES, offset + size - start))
                end = start + len(chunk)
                if start > position:
                    # Half a line could show another name or number than was printed.
                    cut = chunk.find(b"\n") + 1
                    yield _mark_gap(len(open_line) + start - position + cut)
                    chunk, open_line = chunk[cut:], b""
                lines, newline, open_line = (open_line + chunk).rpartition(b"\n")
                yield lines + newline
                if len(open_line) > _CHUNK_BYTES:
                    yield open_line + b"\n"
                    open_line = b""
                position = end
        missing = (self.size or 0) - position
        yield _mark_gap(len(open_line) + missing) if missing > 0 else open_line


def _mark_gap(size: int) -> bytes:
    return f"[sweeplet: {size:,} bytes were not kept here]\n".encode()


def find_log_folders(store: Store, trial: Trial) -> dict[tuple[int, int], str]:
    """By the attempt's number, which may be one that the Trial no longer lists, and by rank."""
    assert trial.status.logs is not None
    root = trial.status.logs.path
    by_pod = {
        pod: (each.number, rank)
        for each in trial.status.attempts
        for rank, pod in enumerate(each.pod_names)
        # A worker's pod runs many attempts, so there only the number tells them apart.
        if pod and not each.worker
    }
    seen = set(by_pod.values())
    folders = {}
    for match in filter(None, map(_FOLDER.fullmatch, store.list_folders(root))):
        key, pod = (int(match[1]), int(match[2] or 0)), match[3]
        if pod in by_pod or key not in seen:
            folders[by_pod.get(pod, key)] = f"{root}/{match[0]}"
    return folders


@contextmanager
def fetch_log(store: Store, folder: str) -> Iterator[KeptLog]:
    """Through a file, since a store gives the segments in any order."""
    with tempfile.TemporaryFile() as spool:
        segments, size = [], None
        for entry in store.read_folder(folder):
            match = _FILE.fullmatch(entry.path)
            if match and match[2] == "end":
                size = int(match[1])
            elif match and entry.content and entry.size:
                segments.append(_Segment(int(match[1]), entry.size, spool.tell()))
                shutil.copyfileobj(entry.content, spool)
        yield KeptLog(spool, sorted(segments), size)
