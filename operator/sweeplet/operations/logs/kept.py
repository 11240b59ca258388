"""Reading back what the runner stored. `protocol/store_layout.py` describes the format."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, NamedTuple

from sweeplet.api.attempt import Attempt
from sweeplet.api.outcomes import DISRUPTIONS
from sweeplet.api.trial import Trial
from sweeplet.operations.stores import Store
from sweeplet.protocol.store_layout import LOG_FILE, LOG_FOLDER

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
    """Return the folders of a trial's logs by attempt and rank, even for unlisted attempts.

    After a restore, the original may have kept logs under the same numbers. Only the pod's name
    tells whose a folder is, so a number that several folders have and no pod settles is left out.
    """
    status = trial.status
    assert status.logs is not None
    listed = {each.number: each for each in status.attempts}
    pods = {
        (each.number, rank): pod
        for each in status.attempts
        for rank, pod in enumerate(each.pod_names)
        if pod
    }
    # A Job's next pod still has the number of the attempt that the Job was made for.
    own_pods = {pod: key for key, pod in pods.items() if not listed[key[0]].worker}
    found = defaultdict(list)
    for match in filter(None, map(LOG_FOLDER.fullmatch, store.list_folders(status.logs.path))):
        number, pod = int(match[1]), match[3]
        key = own_pods.get(pod, (number, int(match[2] or 0)))
        if pods.get(key) == pod or (key not in pods and _may_have_run_unseen(key[0], listed)):
            found[key].append(f"{status.logs.path}/{match[0]}")
    return {key: paths[0] for key, paths in found.items() if key in pods or len(paths) == 1}


def _may_have_run_unseen(number: int, listed: dict[int, Attempt]) -> bool:
    if attempt := listed.get(number):
        return attempt.outcome in DISRUPTIONS
    return number < max(listed, default=0)


@contextmanager
def fetch_log(store: Store, folder: str) -> Iterator[KeptLog]:
    """Fetch a log into a temporary file, since a store gives the segments in any order."""
    with tempfile.TemporaryFile() as spool:
        segments, size = [], None
        for entry in store.read_folder(folder):
            match = LOG_FILE.fullmatch(entry.path)
            if match and match[2] == "end":
                size = int(match[1])
            elif match and entry.content and entry.size:
                segments.append(_Segment(int(match[1]), entry.size, spool.tell()))
                shutil.copyfileobj(entry.content, spool)
        yield KeptLog(spool, sorted(segments), size)
