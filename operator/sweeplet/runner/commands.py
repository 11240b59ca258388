"""The runner's subcommands. Only the operator writes these command lines."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from sweeplet.runner.clean import clean
from sweeplet.runner.inherit import inherit
from sweeplet.runner.run import run
from sweeplet.runner.work import work

COMMANDS: dict[str, Callable[[list[str]], int]] = {
    "run": run,
    "clean": clean,
    "inherit": inherit,
    "work": work,
}
"""Each takes its arguments, and returns the exit code."""


def main(arguments: list[str]) -> None:
    code = COMMANDS[arguments[0]](arguments[1:])
    sys.stdout.flush()
    os._exit(code)  # A thread or an exit hook of a store's driver may hang.
