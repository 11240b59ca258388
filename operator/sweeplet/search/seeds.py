"""Seeds and generators that follow from stored facts, and so are the same in every process."""

import hashlib
import json
from random import Random


def derive_seed(*parts: int | str) -> int:
    """Return a stable hash of the parts, below 2^31 so that every library takes it as a seed."""
    return _digest(parts) % 2**31


def derive_rng(*parts: int | str) -> Random:
    """Return a generator seeded from the whole hash. With 31 bits, a long search would repeat."""
    return Random(_digest(parts))


def _digest(parts: tuple[int | str, ...]) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest(), "big")
