"""The worker's end of the socket to `trial.serve`, for the life of one command.

The script says "loaded" and waits for an answer. It says "began" and "ended" around each attempt,
in lines of JSON, and is then sent the next attempt's variables, or is hung up on.
The socket has a name, since a wrapper may close the descriptors that it inherits.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import socket
import struct
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from sweeplet.protocol.pod import SHELLS
from sweeplet.runner.processes import find_parent, read_command

SOCKET_VARIABLE = b"SWEEPLET_WORKER_SOCKET"
VERSION_VARIABLE = b"SWEEPLET_WORKER_VERSION"
"""The image may bring its own `sweeplet.trial`, which must know whether it will be answered."""
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2
_CREDENTIALS = struct.Struct("3i")


class ServeChannel:
    def __init__(self, path: Path, on_loaded: Callable[[str | None], None]) -> None:
        """`on_loaded` gets the script's working directory, before its first attempt begins."""
        self._on_loaded: Callable[[str | None], None] | None = on_loaded
        path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        path.chmod(0o666)  # The command may change its user.
        self._listener.listen()
        self._listener.setblocking(False)
        self._peer: socket.socket | None = None
        self._unread = b""
        self.callers = 0
        self.pid: int | None = None
        """Of the serving process, while it is connected."""
        self.event: str | None = None
        """The last that it told of this attempt."""
        self.pipes: set[int] = set()
        """The inodes of those that it prints to."""
        self.early_reads: set[str] = set()
        """The variables that it read before it called `serve`."""
        self.reads: list[str] | None = None
        """Those that its function read in the last attempt, if it has said."""
        self.heeds_stop = self.has_sequel = False

    @property
    def descriptors(self) -> list[int]:
        return [each.fileno() for each in (self._listener, self._peer) if each]

    def read(self, ready: list[int]) -> None:
        if self._listener.fileno() in ready:
            self._accept()
        if not self._peer or self._peer.fileno() not in ready:
            return
        data = b""
        with suppress(ConnectionError):
            data = self._peer.recv(4096)
        if not data:
            self.hang_up()
        *lines, self._unread = (self._unread + data).split(b"\n")
        for message in map(json.loads, lines):
            if self._on_loaded:
                self._on_loaded(message.get("cwd"))
                self._on_loaded = None
            if message["event"] == "loaded":
                self.offer({})
                continue
            self.event, self.reads = message["event"], message.get("reads")
            self.pipes.update(message.get("pipes", ()))
            self.early_reads.update(message.get("early_reads", ()))
            self.heeds_stop = message.get("heeds_stop", False)

    def offer(self, variables: Mapping[str, str]) -> None:
        self.event = None
        if self._peer:
            with suppress(OSError):  # Reading will tell.
                self._peer.sendall(json.dumps(variables).encode() + b"\n")

    def hang_up(self) -> None:
        """Close the connection, which makes `trial.serve` return once its function has."""
        if self._peer:
            self._peer.close()
        self._peer = self.pid = None

    def close(self) -> None:
        self.read([self._listener.fileno()])
        self.hang_up()
        self._listener.close()

    def _accept(self) -> None:
        with suppress(BlockingIOError):
            peer, _ = self._listener.accept()
            self.callers += 1
            if self.callers > 1:
                peer.close()
                self.hang_up()
                return
            self._peer, self.pid = peer, _find_peer(peer)
            self.has_sequel = _may_run_more_after(self.pid)


def _find_peer(peer: socket.socket) -> int:
    """Return the id of the process at the other end."""
    if sys.platform == "darwin":
        return peer.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(credentials)[0])


def _may_run_more_after(pid: int) -> bool:
    """Whether a shell has, or may have, another command to run once this process has ended."""
    with suppress(OSError):
        while (parent := find_parent(pid)) != os.getpid():
            program, *arguments = read_command(parent)
            if Path(program).name in SHELLS and not _ends_with(arguments, pid):
                return True
            pid = parent
    return False


def _ends_with(shell_arguments: list[str], pid: int) -> bool:
    """Whether a shell's `-c` text ends in this process's arguments. A shim may change its name."""
    program, *words = read_command(pid)
    words = words or [program]
    for option, text in zip(shell_arguments, shell_arguments[1:]):
        if re.fullmatch(r"-[a-z]*c[a-z]*", option):
            with suppress(ValueError):
                return shlex.split(text.replace("\\\n", ""))[-len(words) :] == words
    return False
