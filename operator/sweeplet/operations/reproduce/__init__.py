"""`reproduce`: run an attempt again as it was, apart from its search."""

import os
import signal
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_trial
from sweeplet.operations.code.bundle import find_folder
from sweeplet.operations.errors import UsageError
from sweeplet.operations.reproduce.in_cluster import run_in_cluster
from sweeplet.operations.reproduce.local import prepare_command
from sweeplet.operations.reproduce.objects import build_objects, provide_stored_code
from sweeplet.operations.reproduce.original import Original, find_original


def reproduce(
    caller: Caller,
    trial: str,
    experiment: str | None = None,
    *,
    attempt: int | None,
    local: bool,
    code: str | None,
    dry_run: bool,
    shares_terminal: bool = False,
) -> int:
    """Print the attempt's output, and return its exit code. A dry run prints the local command.

    With `shares_terminal`, Ctrl-C is left for a local command to answer, as a debugger does.
    """
    if code is not None and not (local or dry_run):
        raise UsageError("--code needs --local. To try a fix in the cluster, use retry --code")
    if caller.cluster is None and not (local or dry_run):
        raise UsageError(f"{caller.archive} has no cluster to run in. Pass local=True")
    folder = None if code is None else find_folder(code)
    original = find_original(caller.source, find_trial(caller.source, trial, experiment), attempt)
    ran = original.attempt
    ending = f"ended as {ran.outcome}" if ran.outcome else "is still open"
    caller.note(f"Attempt {ran.number} of {original.trial.metadata.name} {ending}.")
    _warn(caller, original.differences)
    if dry_run:
        _print_command(caller, original, folder)
        return 0
    if not local:
        original = provide_stored_code(caller, original)
        objects = build_objects(caller.source, original, caller.session.namespace)
        _warn(caller, objects.differences)
        return run_in_cluster(caller, original, objects)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sweeplet-")))
        command = prepare_command(caller, original, scratch, folder, exported=os.environ)
        _warn(caller, command.differences)
        if shares_terminal:
            before = signal.signal(signal.SIGINT, lambda *_: None)
            stack.callback(signal.signal, signal.SIGINT, before)
        return command.run()


def _print_command(caller: Caller, original: Original, folder: Path | None) -> None:
    """Print a command whose files stay for it, and which shows none of the user's secrets."""
    scratch = Path(tempfile.mkdtemp(prefix="sweeplet-"))
    try:
        command = prepare_command(caller, original, scratch, folder, exported={})
    finally:
        with suppress(OSError):  # It stays unless it is empty.
            scratch.rmdir()
    _warn(caller, command.differences)
    print(command.format_for_shell())


def _warn(caller: Caller, differences: Iterable[str]) -> None:
    for difference in differences:
        caller.warn(difference)
