"""The runner's subcommands. Only the operator writes these command lines."""

from __future__ import annotations

import os
import sys

from sweeplet.protocol.pod import fail_to_start


def main(arguments: list[str]) -> None:
    code = _dispatch(*arguments)
    sys.stdout.flush()
    os._exit(code)  # A thread or an exit hook of a store's driver may hang.


def _dispatch(name: str, *arguments: str) -> int:
    """Call the function of that name in the module of that name, and import no other."""
    if name == "unpack":
        return _unpack(list(arguments))
    module = __import__(f"sweeplet.runner.{name}", fromlist=[name])
    return int(getattr(module, name)(list(arguments)))


def _unpack(arguments: list[str]) -> int:
    """Unpack the shipped code, and go on with another subcommand."""
    from sweeplet.protocol.code_bundle import CannotUnpack
    from sweeplet.runner.code import unpack_here

    try:
        rest = unpack_here(arguments)
    except CannotUnpack as error:
        return fail_to_start(f"cannot unpack the code: {error}")
    return _dispatch(*rest)
