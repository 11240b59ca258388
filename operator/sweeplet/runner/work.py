"""The `work` subcommand: the attempts of a queue, one after another."""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

from sweeplet.runner.container import empty_message, read_message
from sweeplet.runner.environment import read_environment
from sweeplet.runner.executor import Executor
from sweeplet.runner.invocation import Invocation
from sweeplet.runner.pod_log import PodLog
from sweeplet.runner.worker_protocol import ABANDONED_SECONDS, HOME, POD_UID_VARIABLE, QUEUE_FILE
from sweeplet.runner.worker_queue import WorkerQueue


def work(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--grace", type=float, required=True)
    parser.add_argument("--home", type=Path, default=HOME)
    parser.add_argument("--cgroups", type=Path, default="/sys/fs/cgroup")
    options = parser.parse_args(arguments)
    log = PodLog(os.environ[POD_UID_VARIABLE])
    queue = WorkerQueue(options.home / Path(QUEUE_FILE).relative_to(HOME), log.mark)
    executor = Executor(queue, log, **vars(options))
    code = _work_off(queue, executor)
    executor.dismiss()
    return code


def _work_off(queue: WorkerQueue, executor: Executor) -> int:
    variables = {os.fsdecode(n): os.fsdecode(value) for n, value in read_environment().items()}
    idle_since = time.monotonic()
    queue.refresh()
    while not (queue.is_closed or executor.must_leave()):
        if not (waiting := queue.list_waiting()):
            if time.monotonic() - idle_since > ABANDONED_SECONDS:
                break
            executor.idle()
            continue
        invocation = Invocation(waiting[0]["launch"], variables)
        if executor.make_way(invocation):
            continue  # That took time, in which the queue may have changed.
        ending = executor.run(waiting[0]["id"], invocation)
        if executor.must_leave():
            return ending["code"]
        if message := ending.get("message") or read_message(invocation.message_file):
            ending["message"] = message
            empty_message(invocation.message_file)
        queue.end(ending)
        idle_since = time.monotonic()
    return 0
