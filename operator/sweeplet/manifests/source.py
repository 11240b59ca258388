"""The text of a manifest file, or of standard input."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from yaml.reader import Reader, ReaderError

MAX_BYTES = 3 * 1024**2  # the most that the API server takes in one request


class ManifestError(Exception):
    """A file cannot be read. The message gives the file, the line and the fix."""


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    def error(self, message: str, *, line: int | None = None) -> ManifestError:
        place = f"{self.name}, line {line}" if line else self.name
        return ManifestError(f"{place}: {message}")


class _Decoder(Reader):
    """PyYAML's decoding: UTF-8, or UTF-16 after a byte-order mark, as in kubectl."""

    def check_printable(self, data: str) -> None:
        """Accept any character, since JSON allows some that YAML does not."""


def read_up_to(limit: int, path_or_dash: str) -> bytes:
    """Read a file, or standard input for `-`. One byte past the limit shows that there is more."""
    if path_or_dash == "-":
        return sys.stdin.buffer.read(limit + 1)
    with Path(path_or_dash).open("rb") as file:
        return file.read(limit + 1)


def read_source(path_or_dash: str) -> Source:
    name = "standard input" if path_or_dash == "-" else path_or_dash
    try:
        data = read_up_to(MAX_BYTES, path_or_dash)
    except OSError as error:
        raise ManifestError(
            f"{name}: {error.strerror}. Name a YAML or JSON file, or - for standard input"
        ) from None
    if len(data) > MAX_BYTES:
        raise ManifestError(
            f"{name}: larger than the limit of {MAX_BYTES // 1024**2} MiB. "
            "Move scripts and data to the image"
        )
    try:
        text = _Decoder(data).buffer[:-1]  # it appends a NUL
    except ReaderError as error:
        raise Source(name, "").error(
            f"this is not {error.encoding.upper()} text. Save the file as UTF-8",
            line=data.count(b"\n", 0, error.position) + 1,
        ) from None
    # Files that were joined with `cat` have a byte-order mark at the start of each.
    return Source(name, re.sub("(?m)^\ufeff+", "", re.sub("\r\n?", "\n", text)))
