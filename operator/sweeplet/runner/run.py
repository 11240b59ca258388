"""The `run` subcommand: one attempt in a pod of its own, between a begin mark and an end mark.

Every trial pays for this module's imports, and many images have no compiled standard library. So
what only some trials need is imported when they do.
"""

from __future__ import annotations

import os
import time

from sweeplet.protocol.pod import (
    LOCAL_FOLDER_VARIABLE,
    ONLY_ATTEMPT,
    PARAMS_FILE_VARIABLE,
    POD_UID_VARIABLE,
    TERMINATED_CODE,
    WANTED_VARIABLE,
    fail_to_start,
)
from sweeplet.runner.child import CannotStart, Supervisor, add_library, read_environment
from sweeplet.runner.output import Output
from sweeplet.runner.pod_log import PodLog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sweeplet.protocol.marks import Mark

_TICK_SECONDS = 0.5


def run(arguments: list[str]) -> int:
    supervisor, log = Supervisor(), PodLog(os.environ[POD_UID_VARIABLE])
    end = arguments.index("--")
    options = dict(word.split("=", 1) for word in arguments[:end])
    begin: Mark = {"event": "begin", "id": ONLY_ATTEMPT, "count": 1, "startedAt": time.time()}
    log.mark(begin)
    try:
        code = _execute(arguments[end + 1 :], options, supervisor, log)
    except CannotStart as error:
        return fail_to_start(str(error))
    ending: Mark = {**begin, "event": "end", "finishedAt": time.time(), "code": code}
    if supervisor.is_terminated:
        ending["terminated"] = True
    log.end_lines()
    log.mark(ending)
    log.await_delivery()
    # Only one pod's log is read while all goes well, so the exit code must tell too.
    return TERMINATED_CODE if ending.get("terminated") and code == 0 else code


def _execute(
    command: list[str], options: dict[str, str], supervisor: Supervisor, log: PodLog
) -> int:
    kept = metrics = None
    if address := options.get("--logs"):
        from sweeplet.runner.kept_log import keep_log

        kept = keep_log(address, os.environ["SWEEPLET_ATTEMPT"], int(options["--max-log-bytes"]))
    if PARAMS_FILE_VARIABLE in os.environ:
        from sweeplet.runner.params_file import write_params_file

        write_params_file(os.environ)
    if WANTED_VARIABLE in os.environ:
        from sweeplet.runner.metrics_file import watch_metrics_file

        metrics = watch_metrics_file(os.environ)
    child = supervisor.start(command, add_library(read_environment()))
    output = Output(kept, log.write)
    while child.code is None:
        supervisor.poll(output.write, _TICK_SECONDS)
        output.tick()
    child.await_filters(output.write)
    supervisor.finish(child, output.write)
    if LOCAL_FOLDER_VARIABLE in os.environ:
        from sweeplet.runner.local_folder import describe_shared_change

        if change := describe_shared_change():
            output.say(change)
    if metrics and child.code == 0:
        output.say(metrics.report())
    output.close()
    return child.code
