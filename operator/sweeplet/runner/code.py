"""The options of the `unpack` subcommand."""

from __future__ import annotations

import argparse
from pathlib import Path

from sweeplet.protocol.code_bundle import KEY, CannotUnpack, unpack


def unpack_here(arguments: list[str]) -> list[str]:
    """Fill the working directory. Returns the subcommand that follows the options."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--archive", type=Path, required=True)
    parser.add_argument("--mounted", action="append", default=[])
    parser.add_argument("rest", nargs=argparse.REMAINDER)
    options = parser.parse_args(arguments)
    try:
        archive = options.archive.read_bytes()
    except OSError:
        raise CannotUnpack(f"its ConfigMap has no {KEY}") from None
    unpack(archive, Path.cwd(), spare=options.mounted)
    return arguments[len(arguments) - len(options.rest) :]
