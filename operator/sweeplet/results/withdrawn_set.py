"""Which trials are withdrawn, in a form that the status can hold however many they are.

It is a bitmap of their numbers, compressed. That is a few dozen characters for some trials or
one long range, and about 9,000 at most. A hash could not tell a deletion from an undo.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Set


def encode_numbers(numbers: Set[int]) -> str | None:
    if not numbers:
        return None
    bitmap = bytearray(max(numbers) // 8 + 1)
    for number in numbers:
        bitmap[number // 8] |= 1 << number % 8
    return b64encode(zlib.compress(bitmap)).decode()


def decode_numbers(text: str | None) -> Set[int]:
    """Return the numbers. Text that is no such bitmap has none, and so is written anew."""
    try:
        bitmap = zlib.decompress(b64decode(text or ""))
    except (ValueError, zlib.error):
        return set()
    bytes_set = ((place, byte) for place, byte in enumerate(bitmap) if byte)
    return {8 * place + bit for place, byte in bytes_set for bit in range(8) if byte >> bit & 1}
