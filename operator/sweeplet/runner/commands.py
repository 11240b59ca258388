"""The runner's subcommands. Only the operator writes these command lines."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from sweeplet.runner.check import check
from sweeplet.runner.clean import clean
from sweeplet.runner.inherit import inherit
from sweeplet.runner.protocol import fail_to_start
from sweeplet.runner.run import run
from sweeplet.runner.work import work


def unpack(arguments: list[str]) -> int:
    """Unpack the shipped code, and go on with another subcommand."""
    # Other pods need not pay for importing tarfile.
    from sweeplet.runner.code import CannotUnpack, unpack_here

    try:
        name, *rest = unpack_here(arguments)
    except CannotUnpack as error:
        return fail_to_start(f"cannot unpack the code: {error}")
    return COMMANDS[name](rest)


COMMANDS: dict[str, Callable[[list[str]], int]] = {
    "run": run,
    "clean": clean,
    "check": check,
    "inherit": inherit,
    "work": work,
    "unpack": unpack,
}
"""Each takes its arguments, and returns the exit code."""


def main(arguments: list[str]) -> None:
    code = COMMANDS[arguments[0]](arguments[1:])
    sys.stdout.flush()
    os._exit(code)  # A thread or an exit hook of a store's driver may hang.
