"""The `work` subcommand: the attempts of a queue, one after another."""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

from sweeplet.protocol.pod import LOCAL_POD_VARIABLE, POD_UID_VARIABLE
from sweeplet.protocol.queue import ABANDONED_SECONDS, HOME, QUEUE_FILE
from sweeplet.runner.child import read_environment
from sweeplet.runner.container import empty_message, read_message
from sweeplet.runner.executor import Executor
from sweeplet.runner.invocation import Invocation
from sweeplet.runner.leftovers import Scope
from sweeplet.runner.pod_log import PodLog
from sweeplet.runner.worker_queue import WorkerQueue


def work(arguments: list[str]) -> int:
    local_pod = os.environ.get(LOCAL_POD_VARIABLE, "")
    parser = argparse.ArgumentParser()
    parser.add_argument("--grace", type=float, required=True)
    parser.add_argument("--home", type=Path, default=local_pod + HOME)
    parser.add_argument("--cgroups", type=Path, default=f"{local_pod}/sys/fs/cgroup")
    parser.add_argument("--clean", action="append", default=[])
    parser.add_argument("--shared", action="append", default=[])
    parser.add_argument("--scratch", action="append", default=[])
    options = parser.parse_args(arguments)
    log = PodLog(os.environ[POD_UID_VARIABLE])
    queue = WorkerQueue(options.home / Path(QUEUE_FILE).relative_to(HOME), log.mark)
    scope = Scope(
        filter(None, [".", os.environ.get("TMPDIR"), *options.clean]),
        spared=[os.environ.get("XDG_CACHE_HOME") or "~/.cache", *options.shared],
        scratch=options.scratch,
        boundary=local_pod,
    )
    executor = Executor(
        queue, log, scope, home=options.home, cgroups=options.cgroups, grace=options.grace
    )
    code = _work_off(queue, executor)
    executor.dismiss()
    log.await_delivery()
    return code


def _work_off(queue: WorkerQueue, executor: Executor) -> int:
    variables = {os.fsdecode(n): os.fsdecode(value) for n, value in read_environment().items()}
    idle_since = time.monotonic()
    queue.refresh()
    while not (queue.is_closed or executor.is_spoilt or executor.must_leave()):
        if not (waiting := queue.list_waiting()):
            if time.monotonic() - idle_since > ABANDONED_SECONDS:
                break
            executor.idle()
            continue
        invocation = Invocation(waiting[0]["launch"], variables)
        if executor.make_way(invocation):
            continue  # That took time, in which the queue may have changed.
        ending = executor.run(waiting[0]["id"], invocation)
        if executor.is_broken():
            return ending["code"]
        if ending.get("terminated"):  # The kubelet reports its message and its code.
            queue.end(ending)
            return ending["code"]
        if message := ending.get("message") or read_message(invocation.message_file):
            ending["message"] = message
            empty_message(invocation.message_file)
        queue.end(ending)
        idle_since = time.monotonic()
    return 0
