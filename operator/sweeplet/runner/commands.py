"""The runner's subcommands. Only the operator writes these command lines."""

from __future__ import annotations

import os
import sys

from sweeplet.protocol.pod import (
    DRIVER_FOLDER,
    LOCAL_COPIES_VARIABLE,
    LOCAL_FOLDER_VARIABLE,
    PACKAGES_VARIABLE,
    TERMINATED_CODE,
    fail_to_start,
)


def main(arguments: list[str]) -> None:
    if venv := os.environ.get(PACKAGES_VARIABLE):  # The install may have brought a store's driver.
        site = f"{venv}/lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
        sys.path.insert(1, f"{venv.rpartition('/')[0]}/{DRIVER_FOLDER}")
        sys.path.append(site)
    code = _dispatch(*arguments)
    sys.stdout.flush()
    os._exit(code)  # A thread or an exit hook of a store's driver may hang.


def _dispatch(name: str = "", *arguments: str) -> int:
    """Call the function of that name, and import no module but the one that has it."""
    if not name:
        return 0
    if name in ("install", "borrow"):
        from sweeplet.runner import install

        return int(getattr(install, name)(list(arguments), _dispatch))
    if name == "unpack":
        return _unpack(*arguments)
    home = name if name in ("run", "work") else "store_commands"
    module = __import__(f"sweeplet.runner.{home}", fromlist=[name])
    return int(getattr(module, name)(list(arguments)))


def _unpack(*arguments: str) -> int:
    """`unpack OPTION... SUBCOMMAND...`: fill the working directory, and go on."""
    import signal
    from itertools import takewhile

    from sweeplet.protocol.code_bundle import CannotUnpack
    from sweeplet.runner.shipped_code import fill_working_directory

    # Process 1 ignores a signal that it has no handler for, and would go on to start the trial.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(TERMINATED_CODE))
    options = list(takewhile(lambda word: word.startswith("--"), arguments))
    try:
        fill_working_directory(options)
    except CannotUnpack as error:
        return fail_to_start(f"cannot unpack the code: {error}")
    if folder := os.environ.get(LOCAL_FOLDER_VARIABLE):
        from sweeplet.runner.local_folder import fill_in

        fill_in(folder, os.environ[LOCAL_COPIES_VARIABLE])
    return _dispatch(*arguments[len(options) :])
