"""A worker that runs several attempts at once: each lane is an ordinary worker in its own process.

The lanes read one queue. Their parent tags their lines, and passes signals on.
"""

from __future__ import annotations

import argparse
import os
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path

from sweeplet.protocol.pod import LOCAL_POD_VARIABLE, TERMINATED_CODE, find_message_file, lane_tag
from sweeplet.protocol.queue import Launch
from sweeplet.runner import container, processes
from sweeplet.runner.child import STREAMS, Supervisor
from sweeplet.runner.leftovers import Scope
from sweeplet.runner.pod_log import PodLog
from sweeplet.runner.shared_files import SharedFiles

KILLED = 128 + signal.SIGKILL
_VISIBLE = "CUDA_VISIBLE_DEVICES"
_LOOK_SECONDS = 5
_READ_BYTES, _LONGEST_LINE = 64 * 1024, 4 * 2**20


class Lane:
    """What one lane has to itself, and how it agrees with the others."""

    def __init__(self, number: int, options: argparse.Namespace, shared: list[SharedFiles]) -> None:
        self.number, self._options, self._shared = number, options, shared
        self._common: Path = options.home / "lanes"
        self.home = self._common / str(number)
        self._message_file = find_message_file()
        self._written: str | None = None
        self._next_look = 0.0

    def enter(self, *, copies_directory: bool) -> dict[str, str]:
        """Move into the lane's own folders, and return the variables that lead there."""
        (self.home / "tmp").mkdir(parents=True)
        (self.home / "tmp").chmod(0o1777)
        (self.home / "message").touch()
        if copies_directory:
            top = Path(os.environ.get(LOCAL_POD_VARIABLE) or "/").resolve()
            os.chdir(self._shared[0].mirror(Path.cwd(), top, self.home / "root"))
        variables = {
            "TMPDIR": str(self.home / "tmp"),
            "SWEEPLET_TERMINATION_LOG": str(self.home / "message"),
            "PWD": str(Path.cwd()),
        }
        if devices := self._choose_gpus(os.environ):
            variables[_VISIBLE] = ",".join(devices)
        os.environ.update(variables)
        return variables

    def adapt(self, launch: Launch) -> Launch:
        """Return the launch with the lane's own paths.

        The checkpoint directory gets its real path. A script may save that, and a link of the
        lane's would later lead to another trial's files.
        """
        paths = {
            f"{self._options.home}/checkpoint": launch.get("checkpoint"),
            f"{self._options.home}/params": f"{self.home}/params",
            self._message_file: f"{self.home}/message",
        }
        pattern = re.compile(f"({'|'.join(map(re.escape, paths))})" + r"(?![\w.-])")

        def move(text: str) -> str:
            return pattern.sub(lambda match: paths[match[1]] or match[1], text)

        return {
            **launch,
            "command": list(map(move, launch["command"])),
            "prepare": list(map(move, launch.get("prepare", ()))),
            "env": [(name, move(value)) for name, value in launch.get("env", ())],
        }

    def claim(self, id_: str) -> bool:
        """Whether this lane is the first to take the attempt, and so the one to answer it."""
        try:
            (self._common / "claims" / id_.replace("/", "_")).touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def forget(self, id_: str) -> None:
        (self._common / "claims" / id_.replace("/", "_")).unlink(missing_ok=True)

    def note_work(self) -> None:
        os.utime(self._common / "claims")

    def measure_idleness(self) -> float:
        """Return the seconds since any lane was at work."""
        return time.time() - (self._common / "claims").stat().st_mtime

    def close_all(self) -> None:
        (self._common / "closed").touch()

    @property
    def are_all_closed(self) -> bool:
        return (self._common / "closed").exists()

    def find_shared_write(self, *, may_be_late: bool = False) -> str | None:
        """Return a path that all lanes see, if any attempt has written it."""
        if not (self._written or (may_be_late and time.monotonic() < self._next_look)):
            self._written = next(filter(None, (each.find_change() for each in self._shared)), None)
            self._next_look = time.monotonic() + _LOOK_SECONDS
        return self._written

    def _choose_gpus(self, variables: Mapping[str, str]) -> list[str]:
        every = ",".join(map(str, range(self._options.gpus)))
        devices = variables.get(_VISIBLE, every).replace(",", " ").split()
        step = min(len(devices), self._options.lanes)
        return devices[(self.number - 1) % step :: step] if step > 1 else []


def run_lanes(
    options: argparse.Namespace,
    spared: list[str],
    pod_uid: str,
    work: Callable[[Lane, dict[str, str]], int],
) -> int:
    """Run `work` in each lane, and return the code to exit with."""
    local_pod, home = os.environ.get(LOCAL_POD_VARIABLE, ""), options.home
    (home / "lanes/claims").mkdir(parents=True)
    scratch = [*options.scratch, str(home)]
    spared = [*spared, "/dev/shm", str(home / "lanes"), str(home / "queue")]
    scope = Scope(["."], spared=spared, scratch=scratch, boundary=local_pod)
    own = set(scope.roots)
    for root in filter(None, ["/", "/var/tmp", os.environ.get("TMPDIR"), *options.clean, *scratch]):
        scope.add(root)
    shared = [SharedFiles(scope, own), SharedFiles(scope, scope.roots - own, [find_message_file()])]
    oom = container.OomWatch(options.cgroups)
    pipes: dict[int, _Pipe] = {}
    for number in range(1, options.lanes + 1):
        reader, writer = os.pipe()
        if not (pid := os.fork()):
            code = 1
            try:
                os.setsid()
                os.dup2(writer, STREAMS[0])
                for each in (reader, writer, *pipes):
                    os.close(each)
                lane = Lane(number, options, shared)
                code = work(lane, lane.enter(copies_directory=bool(own)))
            except Exception:
                traceback.print_exc()
                sys.stderr.flush()
            finally:
                os._exit(code)
        os.close(writer)
        pipes[reader] = _Pipe(pid, lane_tag(pod_uid, number).encode())
    return _supervise(pipes, PodLog(pod_uid), oom)


class _Pipe:
    def __init__(self, pid: int, tag: bytes) -> None:
        self.pid, self._tag, self._held = pid, tag, b""

    def tag_lines(self, data: bytes) -> bytes:
        """Return the lines that are now whole, each with the tag. A long progress bar is broken."""
        whole, end, rest = (self._held + data).rpartition(b"\n")
        lines = whole.split(b"\n") if end else []
        if len(rest) > _READ_BYTES and b"\r" in rest[1:]:
            line, _, rest = rest.rpartition(b"\r")
            lines.append(line)
        if len(rest) > _LONGEST_LINE or (rest and not data):
            lines, rest = [*lines, rest], b""
        self._held = rest
        return b"".join(self._tag + line + b"\n" for line in lines)


def _supervise(pipes: dict[int, _Pipe], log: PodLog, oom: container.OomWatch) -> int:
    """Relay until all lanes have left. If one breaks, all end, and the pod's fate decides."""
    supervisor, code = Supervisor(), 0
    processes.adopt_orphans()
    while pipes:
        ready = supervisor.select(list(pipes), 0.5)
        while supervisor.early_signals:
            number = supervisor.early_signals.pop(0)
            for pipe in pipes.values():
                os.kill(pipe.pid, number)
        for reader in ready:
            log.relay(pipes[reader].tag_lines(data := os.read(reader, _READ_BYTES)))
            if not data:
                ended = os.waitstatus_to_exitcode(os.waitpid(pipes.pop(reader).pid, 0)[1])
                code = code or (ended if ended >= 0 else 128 - ended)
        code = code or (KILLED if oom.has_killed() else 0)
        if code and not supervisor.is_terminated:
            processes.kill_children()
    log.await_delivery()
    return TERMINATED_CODE if supervisor.is_terminated else code
