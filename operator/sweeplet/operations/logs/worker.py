"""One attempt's part of a worker's log."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from sweeplet.logs import LaneSplitter, LogStream, Piece
from sweeplet.logs.frames.splitter import CutOff, Loss
from sweeplet.logs.lines import join_lines
from sweeplet.logs.stream.positions import LineRun
from sweeplet.protocol.marks import claims_lines, is_first


def find_part(
    chunks: Iterable[bytes], pod_uid: str, attempt_id: str, *, on_gap: Callable[[], None]
) -> Iterator[bytes] | None:
    """Return the attempt's text from a log with timestamps, or None if that holds none of it."""
    pieces = (piece for piece in _split(chunks, pod_uid) if piece.id == attempt_id)
    if (first := next(pieces, None)) is None:
        return None
    mark = first.content if isinstance(first.content, dict) else None
    if mark and mark["event"] != "begin":
        return None
    return _read(chain([first], pieces), on_gap, is_whole=bool(mark and is_first(mark, "begin")))


def _split(chunks: Iterable[bytes], pod_uid: str) -> Iterator[Piece]:
    splitter = LaneSplitter(pod_uid)
    stream = LogStream(splitter)
    stream.connect()
    for chunk in chunks:
        stream.feed(chunk)
        yield from splitter.take()
    stream.finish()
    splitter.finish()
    yield from splitter.take()


def _read(
    pieces: Iterable[Piece], on_gap: Callable[[], None], *, is_whole: bool
) -> Iterator[bytes]:
    for piece in pieces:
        match content := piece.content:
            case LineRun() | CutOff():
                yield join_lines(content.texts)
            case Loss():
                is_whole = False
            case _ if content["event"] != "begin":
                is_whole &= claims_lines(content)
                break
    if not is_whole:
        on_gap()
