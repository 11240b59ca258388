"""The `work` subcommand: the attempts of a queue, one after another in each of its lanes."""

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
from sweeplet.runner.lanes import KILLED, Lane, run_lanes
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
    parser.add_argument("--lanes", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0)
    options = parser.parse_args(arguments)
    pod_uid = os.environ[POD_UID_VARIABLE]
    spared = [os.environ.get("XDG_CACHE_HOME") or "~/.cache", *options.shared]

    def work_in(lane: Lane | None, own: dict[str, str]) -> int:
        log = PodLog(pod_uid)
        queue = WorkerQueue(options.home / Path(QUEUE_FILE).relative_to(HOME), log.mark, lane=lane)
        scope = Scope(
            filter(None, [".", os.environ.get("TMPDIR"), *options.clean]),
            spared=spared,
            scratch=options.scratch,
            boundary=str(lane.home) if lane else local_pod,
        )
        home = lane.home if lane else options.home
        executor = Executor(
            queue, log, scope, home=home, cgroups=options.cgroups, grace=options.grace
        )
        variables = {os.fsdecode(n): os.fsdecode(v) for n, v in read_environment().items()}
        code = _work_off(queue, executor, variables | own, lane)
        if lane:
            lane.close_all()
            code = code or (KILLED if executor.must_leave() else 0)
        executor.dismiss()
        log.await_delivery()
        return code

    return run_lanes(options, spared, pod_uid, work_in) if options.lanes > 1 else work_in(None, {})


def _work_off(
    queue: WorkerQueue, executor: Executor, variables: dict[str, str], lane: Lane | None
) -> int:
    idle_since = time.monotonic()
    queue.refresh()
    while not (queue.is_closed or executor.is_spoilt or executor.must_leave()):
        if not (waiting := queue.list_waiting()):
            is_abandoned = time.monotonic() - idle_since > ABANDONED_SECONDS
            if is_abandoned and not (lane and lane.measure_idleness() < ABANDONED_SECONDS):
                break
            executor.idle()
            continue
        id_, launch = waiting[0]["id"], waiting[0]["launch"]
        invocation = Invocation(lane.adapt(launch) if lane else launch, variables)
        # Making way takes time, in which the queue may have changed.
        if executor.make_way(invocation) or not queue.claim(id_):
            continue
        ending = executor.run(id_, invocation)
        if executor.is_broken():
            return ending["code"]
        if lane and (path := lane.find_shared_write()):
            ending["crossed"] = path[-200:]
        if lane and (executor.is_spoilt or "crossed" in ending):
            lane.close_all()
        if ending.get("terminated"):  # The kubelet reports its message and its code.
            queue.end(ending)
            return ending["code"]
        if message := ending.get("message") or read_message(invocation.message_file):
            ending["message"] = message
            empty_message(invocation.message_file)
        queue.end(ending)
        idle_since = time.monotonic()
    return 0
