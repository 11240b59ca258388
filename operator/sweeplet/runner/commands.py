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
    """Call the function of that name, and import no module but the one that has it."""
    if name == "unpack":
        return _unpack(*arguments)
    home = name if name in ("run", "work") else "store_commands"
    module = __import__(f"sweeplet.runner.{home}", fromlist=[name])
    return int(getattr(module, name)(list(arguments)))


def _unpack(*arguments: str) -> int:
    """`unpack --archive=PATH [--mounted=PATH]... SUBCOMMAND...`: fill the working directory."""
    from itertools import takewhile
    from pathlib import Path

    from sweeplet.protocol.code_bundle import KEY, CannotUnpack, unpack

    options = takewhile(lambda word: word.startswith("--"), arguments)
    archive, *mounted = (word.partition("=")[2] for word in options)
    try:
        unpack(Path(archive).read_bytes(), Path.cwd(), spare=mounted)
    except (CannotUnpack, OSError) as error:
        why = error if isinstance(error, CannotUnpack) else f"its ConfigMap has no {KEY}"
        return fail_to_start(f"cannot unpack the code: {why}")
    return _dispatch(*arguments[1 + len(mounted) :])
