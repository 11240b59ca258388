"""The scalars in one of TensorBoard's event files, read with neither TensorFlow nor protobuf.

A file is a row of TFRecords: a length, its checksum, an `Event` message and its checksum. The
field numbers are those of TensorFlow's event.proto, summary.proto and tensor.proto.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Container, Iterator
from functools import cache, lru_cache, reduce
from typing import BinaryIO, NamedTuple

_SMALL_RECORD = 1024
"""A larger one holds an image, a histogram or a graph. Only its outline is read, unchecked."""
_LONGEST_TAG = 256
_ONE_VALUE = re.compile(rb"\t.{8}(?:\x10[\x80-\xff]*.)?\*(.)\n(.)\n(.)", re.DOTALL)
"""How an event with one value begins: its time, its step, and three lengths up to the tag."""
_TYPES = {
    **{1: ("f", 5), 2: ("d", 6), 19: ("e", 13), 14: ("bfloat16", 13), 10: ("?", 11)},
    **{6: ("b", 7), 5: ("h", 7), 3: ("i", 7), 9: ("q", 10)},
    **{4: ("B", 7), 17: ("H", 7), 22: ("I", 16), 23: ("Q", 17)},
}
"""For each `DataType`, its format for `struct` and the field of a tensor that lists its values."""


class Event(NamedTuple):
    end: int
    """Where in the file it ends."""
    time: float
    step: int
    values: dict[str, float | None]
    """By tag. None stands for what is no single number."""


class Damaged(Exception):
    """A record is not as it was written, so that nothing after it can be trusted."""


class CutShort(Damaged):
    """The file ends within a record."""


class _OnDisk:
    """A record that is read only where it is looked at."""

    def __init__(self, file: BinaryIO, start: int) -> None:
        self._descriptor, self._start = file.fileno(), start

    def __getitem__(self, span: slice) -> bytes:
        return os.pread(self._descriptor, span.stop - span.start, self._start + span.start)


def read_events(file: BinaryIO, ignored: Container[bytes]) -> Iterator[Event]:
    """Yield a file's events. Most of those with an ignored tag are passed over, to save time."""
    start, size = 0, os.fstat(file.fileno()).st_size
    while start < size:
        if len(header := file.read(12)) < 12:
            raise CutShort
        if (length := _read_length(header)) is None:
            raise Damaged
        if (end := start + length + 16) > size:
            raise CutShort
        if length > _SMALL_RECORD:
            file.seek(end)
            yield _read_event(_OnDisk(file, start + 12), length, end)
        else:
            data = file.read(length + 4)
            if _find_only_tag(data) not in ignored:
                if _checksum(data[:length]) != data[length:]:
                    raise Damaged
                yield _read_event(data, length, end)
        start = end


@lru_cache(maxsize=1024)
def _read_length(header: bytes) -> int | None:
    return int.from_bytes(header[:8], "little") if _checksum(header[:8]) == header[8:] else None


@cache
def _build_crc_table() -> list[int]:
    return [reduce(lambda c, _: c >> 1 ^ 0x82F63B78 * (c & 1), range(8), n) for n in range(256)]


def _checksum(data: bytes) -> bytes:
    """Return the masked CRC-32C, which is not the CRC that zlib has."""
    crc, table = 0xFFFFFFFF, _build_crc_table()
    for byte in data:
        crc = table[crc & 255 ^ byte] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF)


def _find_only_tag(data: bytes) -> bytes | None:
    match = _ONE_VALUE.match(data)
    if not match or not ord(match[1]) == ord(match[2]) + 2 < 128:
        return None
    return data[match.end() : match.end() + ord(match[3])]


def _read_event(data: bytes | _OnDisk, length: int, end: int) -> Event:
    try:
        event = dict(_list_fields(data, slice(0, length)))
        values = {}
        for number, span in _list_fields(data, event.get(5)):
            if number == 1:
                value = dict(_list_fields(data, span))
                tag = _take(data, value.get(1), _LONGEST_TAG).decode(errors="replace")
                values[tag] = _read_scalar(data, value)
        (time,) = struct.unpack("<d", _take(data, event.get(1), 8) or bytes(8))
        return Event(end, time, _read_integer(data, event.get(2)), values)
    except (struct.error, KeyError):
        raise Damaged from None


def _read_scalar(data: bytes | _OnDisk, value: dict[int, slice]) -> float | None:
    if 2 in value:  # PyTorch and tensorboardX write `simple_value`, and TensorFlow 2 a tensor.
        return _unpack("f", _take(data, value[2], 4))
    tensor = dict(_list_fields(data, value.get(8)))
    kind, field = _TYPES.get(_read_integer(data, tensor.get(1)), ("", 0))
    axes = (span for number, span in _list_fields(data, tensor.get(2)) if number == 2)
    if not kind or any(_read_integer(data, dict(_list_fields(data, a)).get(1)) != 1 for a in axes):
        return None
    if 4 in tensor or kind in ("f", "d"):
        return _unpack(kind, _take(data, tensor.get(4, tensor.get(field)), 8))
    return _unpack(kind, struct.pack("<q", _read_integer(data, tensor.get(field))))


def _unpack(kind: str, data: bytes) -> float:
    """Return the number. A float32 gets the fewest digits that give it back, such as 0.1."""
    if kind == "bfloat16":
        return _unpack("f", bytes(2) + data[:2])
    value = float(struct.unpack_from(f"<{kind}", data or bytes(8))[0])
    for digits in (6, 7, 8, 9) if kind == "f" and abs(value) < 3.4e38 else ():
        if struct.pack("<f", short := float(f"{value:.{digits}g}")) == data[:4]:
            return short
    return value


def _list_fields(data: bytes | _OnDisk, message: slice | None) -> Iterator[tuple[int, slice]]:
    """Yield the number of each field in a protobuf message, and where its content lies."""
    at, end = (message.start, message.stop) if message else (0, 0)
    while at < end:
        key, start = _read_varint(data, at)
        if key & 7 == 2:
            length, start = _read_varint(data, start)
            at = start + length
        else:
            at = start + {1: 8, 5: 4}[key & 7] if key & 7 else _read_varint(data, start)[1]
        if at > end or key < 8:
            raise Damaged
        yield key >> 3, slice(start, at)


def _read_varint(data: bytes | _OnDisk, at: int) -> tuple[int, int]:
    """Return the number, and where it ends."""
    number = 0
    for index, byte in enumerate(data[at : at + 10]):
        number |= (byte & 127) << 7 * index
        if byte < 128:
            return number, at + index + 1
    raise Damaged


def _read_integer(data: bytes | _OnDisk, span: slice | None) -> int:
    return (_read_varint(data, span.start)[0] + 2**63) % 2**64 - 2**63 if span else 0


def _take(data: bytes | _OnDisk, span: slice | None, most: int) -> bytes:
    return data[span.start : min(span.stop, span.start + most)] if span else b""
