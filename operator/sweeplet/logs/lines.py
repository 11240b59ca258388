"""Bytes in any chunking, to lines of bounded length.

A progress bar can go on for megabytes without a newline, so a long line is passed on in pieces
rather than held or dropped. Where it is cut depends on its own bytes, never on the chunking.
"""

from collections.abc import Iterator

LONGEST = 64 * 1024
TO_BE_CONTINUED = b"\x1f\x1c\x1d\x1c\x1f"
"""Ends every piece of a long line but the last. No program prints these control characters."""
CONTINUATION = b"\x1e"
"""Begins every piece but the first."""
ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
"""A translation that leaves only the shape of a line."""

_OVERLAP = 256


def join_lines(lines: list[bytes]) -> bytes:
    """The text that these lines were split from."""
    return (b"\n".join(lines) + b"\n").replace(TO_BE_CONTINUED + b"\n", b"")


class LineSplitter:
    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> Iterator[list[bytes]]:
        """The lines that this chunk completes, in batches of bounded size."""
        for start in range(0, len(chunk), LONGEST):
            first, *others = chunk[start : start + LONGEST].split(b"\n")
            self._unfinished += first
            batch = []
            while len(self._unfinished) > LONGEST:
                batch.append(self._cut_piece())
            if others:
                batch.append(self.take_rest())
                self._unfinished += others.pop()
                batch += others
            if batch:
                yield batch

    def take_rest(self) -> bytes:
        """Remove and return what has come since the last newline."""
        rest = bytes(self._unfinished)
        self._unfinished.clear()
        return rest

    def _cut_piece(self) -> bytes:
        line = self._unfinished
        redraw = line.rfind(b"\r", LONGEST // 2, LONGEST)
        if redraw >= 0:
            piece = bytes(line[:redraw])
            line[:redraw] = CONTINUATION
        else:
            # The underscores spoil a name or number that is cut in two; the overlap has it whole.
            piece = bytes(line[:LONGEST]) + b"_"
            line[: LONGEST - _OVERLAP] = CONTINUATION + b"_"
        return piece + TO_BE_CONTINUED
