"""The `run` subcommand: one attempt of a trial."""

from __future__ import annotations

import argparse
import os

from sweeplet.runner.child import CannotStart, Supervisor
from sweeplet.runner.environment import add_library, read_environment
from sweeplet.runner.kept_log import keep_log
from sweeplet.runner.metrics_file import watch_metrics_file
from sweeplet.runner.output import Output
from sweeplet.runner.params_file import write_params_file
from sweeplet.runner.protocol import fail_to_start

_TICK_SECONDS = 0.5


def run(arguments: list[str]) -> int:
    supervisor = Supervisor()
    parser = argparse.ArgumentParser()
    parser.add_argument("--logs")
    parser.add_argument("--max-log-bytes", type=int)
    end = arguments.index("--")
    options, command = parser.parse_args(arguments[:end]), arguments[end + 1 :]
    log = None
    if options.logs:
        log = keep_log(options.logs, os.environ["SWEEPLET_ATTEMPT"], options.max_log_bytes)
    try:
        write_params_file(os.environ)
        metrics = watch_metrics_file(os.environ)
        child = supervisor.start(command, add_library(read_environment()))
    except CannotStart as error:
        return fail_to_start(str(error))
    output = Output(log)
    while child.code is None:
        supervisor.poll(output.write, _TICK_SECONDS)
        output.tick()
    supervisor.finish(child, output.write)
    if metrics and child.code == 0:
        output.say(metrics.report())
    output.close()
    return child.code
