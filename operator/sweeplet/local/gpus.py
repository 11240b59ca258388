"""This machine's NVIDIA GPUs, which are shared out through CUDA_VISIBLE_DEVICES."""

import os
import subprocess
from contextlib import suppress
from itertools import takewhile

from sweeplet.api.model import Json
from sweeplet.api.units import parse_quantity

GPU = "nvidia.com/gpu"
VISIBLE = "CUDA_VISIBLE_DEVICES"


def list_gpus() -> list[str]:
    """Return the devices that this process may use. To CUDA, `-1` ends the list."""
    if VISIBLE in os.environ:
        names = os.environ[VISIBLE].replace(",", " ").split()
        return list(dict.fromkeys(takewhile(lambda name: not name.startswith("-"), names)))
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True, timeout=30).split()
    return []


def count_wanted_gpus(container: Json) -> int:
    return int(read_limit(container, GPU) or 0)


def read_limit(container: Json, resource: str) -> float | None:
    match container:
        case {"resources": {"limits": dict(limits)}} if amount := parse_quantity(
            limits.get(resource)
        ):
            return float(amount)
    return None
