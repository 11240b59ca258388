"""Paths as users type them."""

import os
from pathlib import Path


def expand_home(path: str | os.PathLike[str]) -> Path:
    """As a shell does. Unlike `Path.expanduser`, it leaves a name such as `~draft` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
