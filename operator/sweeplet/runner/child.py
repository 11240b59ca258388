"""The user's command as a child process, with the runner doing the duties of process 1."""

from __future__ import annotations

import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from sweeplet.protocol.pod import PACKAGES_VARIABLE, POD_UID_VARIABLE, POD_VARIABLE, SHELLS
from sweeplet.runner.processes import find_program

STREAMS = (1, 2)
_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGQUIT}
_READ_BYTES = 64 * 1024
_LARGEST_PIPE = 1 << 20
_FILTER_SECONDS, _FILTER_BYTES = 1.0, 4 * _LARGEST_PIPE
# These cannot be caught, or are about the runner itself.
_OWN_SIGNALS = "KILL STOP CHLD SEGV BUS FPE ILL TRAP SYS PIPE XFSZ TTIN TTOU"

OnOutput = Callable[[int, bytes], None]
_LIBRARY = os.path.normpath(f"{__file__}/../../../lib")


class CannotStart(Exception):
    pass


class Child:
    """A command in a process group of its own."""

    def __init__(self, command: Sequence[str], environment: Mapping[bytes, bytes]) -> None:
        (out, child_out), (err, child_err) = map(_open_channel, STREAMS)
        self.channels = dict(zip((out, err), STREAMS))
        self.inodes = {os.fstat(end).st_ino for end in (child_out, child_err)}
        try:
            self.process = subprocess.Popen(
                command, env=environment, stdout=child_out, stderr=child_err, start_new_session=True
            )
        except (OSError, ValueError) as error:
            self.close()
            why = getattr(error, "strerror", error)
            if isinstance(error, FileNotFoundError) and shutil.which(command[0]):
                why = "its interpreter or loader is missing. If it is a script, correct its #! line"
            raise CannotStart(f'exec: "{command[0]}": {why}') from None
        finally:
            os.close(child_out)
            os.close(child_err)

    @property
    def code(self) -> int | None:
        """Its exit code, as a container runtime would report it."""
        code = self.process.returncode
        return code if code is None or code >= 0 else 128 - code

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    def ask(self, number: int) -> None:
        """Signal the command alone, as a runtime does, since it may need its helpers to wind up.

        A shell would pass nothing on, so with one the whole group gets the signal.
        """
        with suppress(OSError):
            if find_program(self.process.pid).rpartition("/")[2] not in (*SHELLS, "busybox"):
                os.kill(self.process.pid, number)
                return
        self.send(number)

    def relay(self, channel: int, on_output: OnOutput) -> int:
        try:
            data = os.read(channel, _READ_BYTES)
        except BlockingIOError:
            return 0
        except OSError:  # This is how a terminal ends.
            data = b""
        if data:
            on_output(self.channels[channel], data)
        else:
            del self.channels[channel]
            os.close(channel)
        return len(data)

    def drain(self, on_output: OnOutput) -> None:
        """Relay all that has been written so far, even if more keeps coming."""
        for channel in list(self.channels):
            left = _LARGEST_PIPE
            while left > 0 and (count := self.relay(channel, on_output)):
                left -= count

    def await_filters(self, on_output: OnOutput) -> None:
        """Relay what a `tee` or the like still holds when the command has ended.

        A process that was left running may never close its output, so both time and size are bound.
        """
        seconds, size = _FILTER_SECONDS, _FILTER_BYTES
        while self.code is not None and self.channels and seconds > 0 and size > 0:
            began = time.monotonic()
            ready = select.select(list(self.channels), [], [], seconds)[0]
            seconds -= time.monotonic() - began
            size -= sum(self.relay(channel, on_output) for channel in ready)

    def close(self) -> None:
        while self.channels:
            os.close(self.channels.popitem()[0])


class Supervisor:
    """Passes signals on, and collects what ends. There can be only one, in the main thread."""

    def __init__(self) -> None:
        self.received: set[int] = set()
        self.early_signals: list[int] = []
        """Those that found no child, and wait for the next."""
        self._children: list[Child] = []
        self._wakeup, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        own = {getattr(signal, f"SIG{name}") for name in _OWN_SIGNALS.split()}
        for number in signal.valid_signals() - own:
            signal.signal(number, lambda number, _: self._forward(number))

    @property
    def is_terminated(self) -> bool:
        """Whether the container has been told to stop."""
        return not _STOP_SIGNALS.isdisjoint(self.received)

    def start(self, command: Sequence[str], environment: Mapping[bytes, bytes]) -> Child:
        child = Child(command, environment)
        self._children.append(child)
        while self.early_signals:
            child.ask(self.early_signals.pop(0))
        return child

    def poll(self, on_output: OnOutput, seconds: float, also: Sequence[int] = ()) -> list[int]:
        """Wait until something happens. Returns those of `also` that can be read."""
        owners = {channel: child for child in self._children for channel in child.channels}
        ready = self.select([*owners, *also], seconds)
        for each in ready:
            if each in owners:
                owners[each].relay(each, on_output)
        self.reap()
        return [each for each in ready if each in also]

    def select(self, descriptors: Sequence[int], seconds: float) -> list[int]:
        """Wait for a signal, or until one of these can be read. Returns those that can."""
        ready = select.select([*descriptors, self._wakeup], [], [], seconds)[0]
        if self._wakeup in ready:
            os.read(self._wakeup, _READ_BYTES)
        return [each for each in ready if each != self._wakeup]

    def finish(self, child: Child, on_output: OnOutput) -> None:
        """Kill what the command has left running, as the end of a container would."""
        child.send(signal.SIGKILL)
        self._children.remove(child)
        child.drain(on_output)
        child.close()

    def reap(self) -> bool:
        """Collect every process that has ended, orphans too. Returns whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                for child in self._children:
                    if child.process.pid == ended[0]:
                        child.process.returncode = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def _forward(self, number: int) -> None:
        self.received.add(number)
        if not self._children:
            self.early_signals.append(number)
        for child in self._children:
            child.ask(number)


def _open_channel(stream: int) -> tuple[int, int]:
    """A pipe, or a terminal if the container has one."""
    if os.isatty(stream):
        import tty

        reader, writer = os.openpty()
        tty.setraw(writer)
    else:
        reader, writer = os.pipe()
    os.set_blocking(reader, False)
    return reader, writer


def read_environment() -> dict[bytes, bytes]:
    """Return the container's variables, without those that are meant for the runner."""
    try:  # Python sets LC_CTYPE as it starts.
        with open("/proc/self/environ", "rb") as file:  # noqa: PTH123
            entries = file.read().split(b"\0")
        environment = dict(entry.partition(b"=")[::2] for entry in entries if entry)
    except OSError:
        environment = dict(os.environb)
    for name in (POD_VARIABLE, POD_UID_VARIABLE):
        environment.pop(name.encode(), None)
    return environment


def add_library(environment: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """Return the variables with the requirements and `sweeplet.trial` on the Python path.

    The image's own scripts, such as torchrun, start its own Python, and must see them too.
    """
    paths = [environment.get(b"PYTHONPATH"), os.fsencode(_LIBRARY)]
    if venv := environment.get(PACKAGES_VARIABLE.encode()):
        from pathlib import Path

        paths[1:1] = map(bytes, Path(os.fsdecode(venv)).glob("lib/*/site-packages"))
        programs = venv + b"/bin:" + environment.get(b"PATH", os.defpath.encode())
        environment = environment | {b"PATH": programs, b"VIRTUAL_ENV": venv}
    return environment | {b"PYTHONPATH": b":".join(filter(None, paths))}
