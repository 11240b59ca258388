"""The `Caller` that a command passes to its operation."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NoReturn

from sweeplet.cli import messages
from sweeplet.cli.options import Command, option, with_cluster
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster import Cluster


class _Terminal(Caller):
    say = staticmethod(messages.say)
    note = staticmethod(messages.note)
    warn = staticmethod(messages.warn)
    progress = staticmethod(messages.show_progress)


def in_cluster(command: Command, **more_options: Any) -> Command:
    """Give a command kubectl's options, which it receives as a `Caller` in its first parameter."""

    @wraps(command)
    def call(cluster: Cluster, archive: str | None = None, **arguments: Any) -> None:
        with _Terminal(cluster, archive) as caller:
            command(caller, **arguments)

    return with_cluster(call, **more_options)


def in_cluster_or_archive(command: Command, **more_options: Any) -> Command:
    """Give a command those options, and `--archive`."""
    archive = option("FILE", "Read what export wrote, in place of the cluster.", "--archive")
    return in_cluster(command, archive=archive, **more_options)


@contextmanager
def interrupt_on_termination() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP as Ctrl-C, so that a pod or a Job that was started is removed."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [each for each in numbers if signal.getsignal(each) != signal.SIG_IGN]  # As by nohup.

    def interrupt(*_: object) -> NoReturn:
        # `timeout` and a closing terminal signal twice, and the second would stop the removal.
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
