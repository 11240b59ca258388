"""The files that a local search's trials can read, though its snapshot lacks them."""

import os
from collections import deque
from collections.abc import Container, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sweeplet.api.fingerprint import fingerprint
from sweeplet.operations.archive.layout import begins_archive
from sweeplet.operations.code.selection import LOG_FILES, is_environment
from sweeplet.own_output import OwnOutput

_MOST_ENTRIES = 5000
_NO_INPUT = (*LOG_FILES, ".*", "*.ipynb", "__pycache__", "node_modules", "mlruns", "wandb")


def hash_unsent_files(files: Mapping[str, str]) -> str:
    return fingerprint(files) if files else ""


def list_unsent_files(root: Path, sent: Container[str]) -> dict[str, str]:
    """Return the size and time of each. A folder with too many entries stands for them all."""
    found, pending, room, own = {}, deque([root]), _MOST_ENTRIES, OwnOutput(begins_archive)
    while pending:
        with suppress(OSError), os.scandir(folder := pending.popleft()) as listing:
            paths = sorted(map(Path, islice(listing, room + 1)))
            if len(paths) > room:
                found[f"{folder.relative_to(root)}/"] = f"0 {folder.stat().st_mtime_ns}"
                continue
            room -= len(paths)
            for path in (each for each in paths if not any(map(each.match, _NO_INPUT))):
                name = str(path.relative_to(root))
                if path.is_dir():
                    pending += [] if is_environment(path) else [path]
                elif name not in sent and path.is_file() and path not in own:
                    found[name] = f"{path.stat().st_size} {path.stat().st_mtime_ns}"
    return found
