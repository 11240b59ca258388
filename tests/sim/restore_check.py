"""What the Job that checks a restore's directories does. A file is as old as its trial's output."""

from datetime import datetime

from sweeplet.protocol.restore_check import CHANGED, COPIED, MISSING, SAME, Question


async def check_directories(process, cluster):
    await process.work(0.2)
    texts = process.argv[process.argv.index("/dev/termination-log") + 1 :]
    mounts = process.container["volumeMounts"]
    folder = next((mount["subPath"] for mount in mounts if "subPath" in mount), None)
    for question in map(Question.parse, texts):
        # The simulation has no object store, so nothing is ever found at a URL.
        answer = _answer(cluster, folder, question) if folder else MISSING
        process.termination_message += f"{question.name.partition('-')[0]}={answer}\n"
    cluster.volumes.pop(folder, None)  # Only a trial's directory holds files of its own.


def _answer(cluster, folder, question):
    if (files := cluster.volumes.get(f"{folder}/{question.name}")) is None:
        return MISSING
    for writer in (each for each in cluster.processes if each.files is files and each.lines):
        last = datetime.fromisoformat(writer.lines[-1].partition(b" ")[0].decode())
        if writer.attempt > question.attempts or 0 < question.newest < int(last.timestamp()):
            return CHANGED
    if not question.copy:
        return SAME
    cluster.volumes[f"{folder}/{question.copy}"] = dict(files)
    return COPIED
