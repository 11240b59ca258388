"""A worker's processes: one attempt at a time, and between attempts a script that serves."""

from __future__ import annotations

import math
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sweeplet.protocol.marks import Mark
from sweeplet.protocol.pod import (
    CANNOT_START,
    SCRIPT_RELOADED,
    START_ERROR_CODE,
    TERMINATED_CODE,
    VERSION,
)
from sweeplet.runner import container, processes
from sweeplet.runner.child import STREAMS, CannotStart, Child, Supervisor
from sweeplet.runner.invocation import Invocation
from sweeplet.runner.kept_log import keep_log
from sweeplet.runner.leftovers import Inventory, Scope
from sweeplet.runner.local_folder import describe_shared_change
from sweeplet.runner.metrics_file import watch_metrics_file
from sweeplet.runner.output import Output
from sweeplet.runner.params_file import write_params_file
from sweeplet.runner.pod_log import PodLog
from sweeplet.runner.script import Script, mentions_serve
from sweeplet.runner.serve_channel import SOCKET_VARIABLE, VERSION_VARIABLE, ServeChannel
from sweeplet.runner.worker_queue import WorkerQueue

_POLL_SECONDS = 0.025
_ANSWER_SECONDS = 10
_KILL_SECONDS = 30
_KILLED = 128 + signal.SIGKILL


class Executor:
    def __init__(
        self,
        queue: WorkerQueue,
        log: PodLog,
        scope: Scope,
        *,
        home: Path,
        cgroups: Path,
        grace: float,
    ) -> None:
        self._supervisor = Supervisor()
        self._queue, self._log, self._home, self._grace = queue, log, home, grace
        self._oom = container.OomWatch(cgroups)
        self._output = Output(None, log.write)
        self._script: Script | None = None
        self._scope = scope
        self._at_start = self._after_load = Inventory(scope)
        self._address = self._home / "worker.sock"
        self._reload_cause: str | None = None
        self.is_spoilt = False
        """An attempt has changed its files for good, so no other may begin."""
        self._has_served = self._is_unfit = self._is_stopped = self._has_sent_kill = False
        processes.adopt_orphans()

    def must_leave(self) -> bool:
        return self._supervisor.is_terminated or self.is_broken()

    def is_broken(self) -> bool:
        """Whether only the pod's fate can tell what happened, and no other attempt is safe here."""
        return self._is_unfit or self._oom.has_killed()

    def idle(self) -> None:
        self._poll()
        if self._script and self._script.child.code is not None:
            self._clear()
            self._remove_leftovers()

    def make_way(self, invocation: Invocation) -> bool:
        """End a script that cannot serve this attempt. Returns whether there was one."""
        self._supervisor.early_signals.clear()
        if self._script is None:
            return False
        self._reload_cause = self._script.find_difference(invocation)
        if must_reload := bool(self._reload_cause or invocation.launch.get("reload")):
            self.dismiss()
        return must_reload

    def dismiss(self) -> None:
        """Let `trial.serve` return, and the script finish within the grace period."""
        if script := self._script:
            script.channel.hang_up()
            self._wait(lambda: script.child.code is not None, self._grace)
            self._clear()
            self._remove_leftovers()
            self._log.end_lines()
            if not self.must_leave():  # Or else it may be an attempt's.
                container.empty_message(script.invocation.message_file)

    def run(self, id_: str, invocation: Invocation) -> Mark:
        """Begin an attempt, and return how it ended, with all its output printed."""
        if self._script:
            self._script.child.drain(self._output.write)
        self._log.end_lines()
        container.empty_message(invocation.message_file)
        self._queue.begin(id_)
        launch, kept = invocation.launch, None
        if "logs" in launch:
            kept = keep_log(
                launch["logs"], invocation.own["SWEEPLET_ATTEMPT"], launch["maxLogBytes"]
            )
        self._output = Output(kept, self._log.write)
        self._is_stopped = self._has_sent_kill = False
        try:
            ending = self._execute(invocation)
        except CannotStart as error:
            message = self._say(CANNOT_START + str(error)[:1000])
            ending = {"code": START_ERROR_CODE, "unready": "command", "message": message}
        self._remove_leftovers()
        self._log.end_lines()
        self._output.close()
        self._output = Output(None, self._log.write)
        self._is_unfit |= ending["code"] == _KILLED and not self._has_sent_kill
        if self._is_stopped:
            ending["stopped"] = True
            ending.pop("unready", None)
        if self._supervisor.is_terminated:
            ending["terminated"] = True
        elif self._supervisor.received:
            ending["signalled"] = True
        return ending

    def _remove_leftovers(self) -> None:
        """What a script made as it loaded stays for as long as the script does."""
        if self.is_spoilt or self.must_leave():
            return
        try:
            self._after_load.remove_additions()
            if self._script is None and self._after_load is not self._at_start:
                self._after_load = self._at_start
                self._at_start.remove_additions()
            changed = self._at_start.find_change()
        except OSError as error:
            changed = error.filename
        if changed:
            self.is_spoilt = True
            fix = "If attempts may share it, list it in workers.shared"
            self._say(f"{SCRIPT_RELOADED}it changes {changed:.300} for good. {fix}")

    def _note_load(self, directory: str | None) -> None:
        if directory:
            self._scope.add(directory)
        self._after_load = Inventory(self._scope)
        self._at_start.accept_changes()

    def _execute(self, invocation: Invocation) -> Mark:
        try:
            container.point_at(self._home / "checkpoint", invocation.launch.get("checkpoint"))
        except OSError as error:
            raise CannotStart(f"cannot make the checkpoint directory: {error.strerror}") from None
        if invocation.prepare:
            child = self._supervisor.start(invocation.prepare, invocation.build_environment())
            self._watch(child, lambda: False)
            self._supervisor.finish(child, self._output.write)
            if child.code != 0 or self._is_stopped:
                return {"code": _code_of(child), "unready": "prepare"}
        write_params_file(invocation.own)
        metrics = watch_metrics_file(invocation.own)
        ending = self._run_script(invocation)
        if change := describe_shared_change():
            self._output.say(change)
            self.is_spoilt = True
        if metrics and ending["code"] == 0:
            self._output.say(metrics.report())
        return ending

    def _run_script(self, invocation: Invocation) -> Mark:
        if not self._offer(invocation):
            if self.must_leave():
                return {"code": TERMINATED_CODE}
            container.empty_message(invocation.message_file)
            self._start(invocation)
        return self._await_script(invocation)

    def _offer(self, invocation: Invocation) -> bool:
        """Whether a waiting script has taken the attempt. It may have died since the last."""
        if not (script := self._script):
            return False
        channel = script.channel
        if script.child.code is None and not self._supervisor.is_terminated:
            channel.offer(invocation.own)
            self._wait(lambda: bool(channel.event or not channel.pid), _ANSWER_SECONDS)
            if channel.event:
                if self._supervisor.is_terminated:  # Between attempts it ignores the signal.
                    script.child.ask(signal.SIGTERM)
                return True
        self._clear()
        self._remove_leftovers()
        return False

    def _start(self, invocation: Invocation) -> None:
        if self._reload_cause:
            self._say(SCRIPT_RELOADED + self._reload_cause)
            self._reload_cause = None
        channel = ServeChannel(self._address, self._note_load)
        environment = invocation.build_environment()
        environment |= {SOCKET_VARIABLE: bytes(self._address), VERSION_VARIABLE: b"%d" % VERSION}
        try:
            child = self._supervisor.start(invocation.command, environment)
        except CannotStart:
            channel.close()
            raise
        self._script = Script(invocation, child, channel)

    def _await_script(self, invocation: Invocation) -> Mark:
        assert self._script
        script, child, channel = self._script, self._script.child, self._script.channel
        self._watch(child, lambda: self._can_keep(script), channel)
        if is_kept := self._can_keep(script):
            child.drain(self._output.write)
        else:
            self._clear()
            self._reload_cause = script.find_obstacle()
        self._has_served |= channel.callers > 0
        ending: Mark = {"code": 0 if is_kept else _code_of(child)}
        if channel.callers:
            ending["served"] = True
        if script.attempts:
            ending["reused"] = True
            if script.list_unread_inputs(invocation):
                ending["stale"] = True
        script.attempts += 1
        is_early = ending["code"] and not channel.callers
        if is_early and (self._has_served or mentions_serve(script.invocation.command)):
            ending["unready"] = "load"
        return ending

    def _can_keep(self, script: Script) -> bool:
        """Whether it waits for another attempt. One that should not is told to finish."""
        channel = script.channel
        if channel.event != "ended" or not channel.pid or script.child.code is not None:
            return False
        # A signal handler of its own may have set a flag that nothing would clear.
        # And without its first attempt's result, none could show that it repeats that one.
        rests_on_leaked_state = self._is_stopped and not (channel.heeds_stop and script.attempts)
        if rests_on_leaked_state or script.find_obstacle() or self.must_leave():
            channel.hang_up()
        return channel.pid is not None

    def _watch(
        self, child: Child, is_done: Callable[[], bool], channel: ServeChannel | None = None
    ) -> None:
        def is_over() -> bool:
            return child.code is not None or is_done()

        self._wait(lambda: is_over() or self._queue.wants_stop)
        if is_over():
            return
        self._is_stopped = True
        if channel and channel.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(channel.pid, signal.SIGTERM)
        else:
            child.ask(signal.SIGTERM)
        if not self._wait(is_over, self._grace):
            self._has_sent_kill = True
            child.send(signal.SIGKILL)
            self._is_unfit |= not self._wait(lambda: child.code is not None, _KILL_SECONDS)

    def _clear(self) -> None:
        """Leave no process behind, as the end of a container would."""

        def is_clear() -> bool:
            if is_any_left := self._supervisor.reap():
                processes.kill_children()
            return not is_any_left

        assert self._script
        self._script.child.await_filters(self._output.write)
        self._script.child.send(signal.SIGKILL)
        if not self._is_unfit:
            self._is_unfit = not self._wait(is_clear, _KILL_SECONDS)
        processes.kill_unadopted(SOCKET_VARIABLE.decode(), str(self._address))
        self._supervisor.finish(self._script.child, self._output.write)
        self._script.channel.close()
        self._script = None

    def _wait(self, is_done: Callable[[], bool], seconds: float = math.inf) -> bool:
        deadline = time.monotonic() + seconds
        while not is_done():
            if time.monotonic() >= deadline:
                return False
            self._poll()
        return True

    def _poll(self) -> None:
        channel = self._script.channel if self._script else None
        also = channel.descriptors if channel else ()
        ready = self._supervisor.poll(self._output.write, _POLL_SECONDS, also)
        if channel:
            channel.read(ready)
        self._output.tick()
        self._queue.refresh()

    def _say(self, line: str) -> str:
        self._log.end_lines()
        self._log.write(STREAMS[1], line.encode(errors="replace") + b"\n")
        return line


def _code_of(child: Child) -> int:
    return _KILLED if child.code is None else child.code
