"""An attempt on a worker, seen as if it had a pod of its own, so that both are judged alike."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sweeplet.api.trial import TrialStatus
from sweeplet.plan.observed.events import ReasonMessage
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.plan.observed.pod import ContainerExit, Pod
from sweeplet.plan.observed.snapshot import ObservedAttempt, Turn
from sweeplet.plan.observed.worker_log import Frame, WorkerLog
from sweeplet.plan.trial.reported_metrics import load_reports
from sweeplet.runner.worker_protocol import Mark

SHORT_ATTEMPT = timedelta(seconds=1)
"""One that ends within this is never stored as Running, which spares a write."""
_STOPPED = ReasonMessage("", "Its worker was told to stop it")


def observe_turn(
    status: TrialStatus, worker: ObservedAttempt, log: WorkerLog, frame: Frame | None, now: datetime
) -> ObservedAttempt:
    """`worker` is what can be seen of the worker's own Job and pod, which has started."""
    pod, started_at = worker.pod, status.attempts[-1].started_at
    assert pod is not None
    if frame is None or frame.mark["event"] == "return":
        turn = Turn.END_UNSEEN if started_at else Turn.NEVER_CAME if log.whole else Turn.QUEUED
        unread = None
        if pod.is_over or log.error:
            unread = ObservedLog(reports=load_reports(status), done=log.done, error=log.error)
        pod = replace(pod, started_at=started_at, waiting_reason=None)
        return replace(worker, pod=pod, log=unread, turn=Turn.RETURNED if frame else turn)
    began = datetime.fromtimestamp(frame.mark["startedAt"], UTC)
    if frame.mark["event"] == "end":
        pod = _as_finished(replace(pod, started_at=began), frame.mark)
        own = frame.log
        if frame.mark.get("served") and not own.reports.uses_helper:
            own = replace(own, reports=replace(own.reports, uses_helper=True))
        return ObservedAttempt(job=worker.job, pod=pod, log=own, turn=Turn.ENDED)
    is_short = abs(now - began) < SHORT_ATTEMPT and not (started_at or pod.is_over)
    if is_short:
        return observe_turn(status, worker, log, None, now)
    turn = Turn.RUNNING if frame.mark["count"] == log.count else Turn.END_UNSEEN
    return replace(worker, pod=replace(pod, started_at=began), log=frame.log, turn=turn)


def _as_finished(pod: Pod, end: Mark) -> Pod:
    """Whatever has happened to the worker since is no concern of this attempt."""
    unready = end.get("unready")
    return replace(
        pod,
        exit=ContainerExit(
            container=pod.container,
            code=end["code"],
            reason="StartError" if unready == "command" else "",
            message=end.get("message", ""),
            at=datetime.fromtimestamp(end["finishedAt"], UTC),
            disturbance=_STOPPED if end.get("stopped") else None,
            unready=unready,
        ),
        finished=True,
        gone=False,
        waiting_reason=None,
        kubelet_reason=None,
        disruption=None,
        deleted_at=None,
        unreachable_since=None,
    )
