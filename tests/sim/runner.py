"""The marks and the exit codes of the runner in a pod of an attempt's own.

`tests/runner` pins the real one to these, and `tests/differential` runs it in a real cluster.
"""

from sweeplet.protocol.pod import CANNOT_START, ONLY_ATTEMPT, RUNNER_COMMAND
from sweeplet.runner.pod_log import format_mark


def wraps(container):
    command = container.get("command") or []
    return command[: len(RUNNER_COMMAND)] == RUNNER_COMMAND and "--" in command


async def run(life, process):
    process.argv = process.argv[process.argv.index("--") + 1 :]
    _mark(life, process, event="begin")
    if not life.can_execute(process.argv):
        process.termination_message = f"{CANNOT_START}no such file or directory"
        return 128
    code = await process.run(life.cluster.trainer)
    return end(life, process, code, terminated=process.had_sigterm)


def end(life, process, code, *, terminated):
    """Returns the code that the runner exits with."""
    now, stop = life.loop.now().timestamp(), {"terminated": True} if terminated else {}
    if not process.loses_its_end:
        _mark(life, process, event="end", code=code, finishedAt=now, **stop)
    return 143 if terminated and code == 0 else code


def _mark(life, process, **fields):
    mark = {"id": ONLY_ATTEMPT, "count": 1, "startedAt": life.loop.now().timestamp(), **fields}
    process.print(format_mark(life.body["metadata"]["uid"], mark).rstrip("\n"))
    process.marks += 1
