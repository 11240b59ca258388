"""An attempt on a worker. Its end mark stands for the exit of a container."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from enum import Enum, auto

from sweeplet.api.attempt import Attempt, Doubt, StopCause, WorkerUse
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.outcomes import Outcome
from sweeplet.api.trial import Trial, TrialStatus
from sweeplet.api.units import parse_duration
from sweeplet.logs import ReportedMetrics
from sweeplet.plan.actions import DeleteJob, DeletePods
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.pod_fate import find_fate, start_failure
from sweeplet.plan.attempt.unread_log import give_up_on_log
from sweeplet.plan.attempt.verdict import (
    Disruption,
    Exited,
    Fate,
    Open,
    Requeued,
    Stop,
    Verdict,
)
from sweeplet.plan.attempt.waits import describe_running
from sweeplet.plan.attempt.worker_doubts import count_lanes, doubt_verdict
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedPod, ObservedTurn
from sweeplet.plan.observed.log import ObservedLog
from sweeplet.protocol.marks import Mark
from sweeplet.protocol.pod import TERMINATED_CODE
from sweeplet.results.reported_metrics import load_reports
from sweeplet.workload.observed.events import ReasonMessage
from sweeplet.workload.observed.pod import ContainerExit, Pod
from sweeplet.workload.worker import build_worker_job

SHORT_ATTEMPT = timedelta(seconds=1)
"""One that ends within this is never stored as Running, which spares a write."""
_STOPPED = ReasonMessage("", "Its worker was told to stop it")


class _Turn(Enum):
    """Where the attempt stands in its worker's queue and log."""

    NO_WORKER = auto()
    """The worker's container has not started, or its pod is gone."""
    QUEUED = auto()
    """It has not been seen to begin."""
    RETURNED = auto()
    """The worker has given it back."""
    NOT_STARTED = auto()
    """The worker has ended, and its whole log shows that the attempt did not begin."""
    RUNNING = auto()
    """It is the last that the worker began, and no end mark of it counts."""
    END_UNSEEN = auto()
    """It began, and the log has yet to tell whether it still runs."""
    ENDED = auto()


class OnWorker(Execution):
    def __init__(self, trial: Trial, observed: ObservedTurn, state: ExperimentState) -> None:
        super().__init__(trial, state)
        self._observed = observed
        self._turn, view = _find_turn(trial.status, observed, state.now)
        self._has_worker_log = self._turn is not _Turn.NO_WORKER
        self.view = give_up_on_log(trial.status, view, state, may_hold_results=self._has_worker_log)
        is_gone = self._turn is _Turn.NO_WORKER and self.attempt.worker is WorkerUse.REUSED
        self.may_have_run_unseen = is_gone or self._turn in (_Turn.QUEUED, _Turn.END_UNSEEN)
        self.may_be_read_late = self._turn is _Turn.ENDED
        self.shares_resources, self.shared_a_file = observed.is_in_a_lane, bool(observed.crossed)
        self.fate, self.stop = self._find_fate(), self._find_withdrawal()

    @property
    def exit(self) -> ContainerExit | None:
        is_own = self._turn in (_Turn.NO_WORKER, _Turn.RUNNING, _Turn.ENDED)
        return super().exit if is_own else None

    @property
    def has_container_started(self) -> bool:
        pod = self._observed.worker.pod
        return bool(pod and pod.started_at)

    @property
    def has_exited_well(self) -> bool:
        return self._turn is _Turn.ENDED and super().has_exited_well

    def note_pods(self, attempt: Attempt) -> Attempt:
        return attempt.but(reused=True) if self._observed.is_reused else attempt

    def explain_wait(self) -> str | None:
        if self._has_worker_log and not self.view.read_error:
            return describe_running(self.view.pod, self.state.spec) or None
        return super().explain_wait()

    def build_job(self, experiment: Experiment, attempt: Attempt) -> Json:
        return build_worker_job(experiment, attempt.job, lanes=count_lanes(self.state))

    def carry_out_stop(self) -> DeleteJob | DeletePods | None:
        """Delete the worker if its log is unreadable. Otherwise the queue stops the attempt."""
        can_answer = self._has_worker_log and not (self.view.log and self.view.log.error)
        return None if can_answer else super().carry_out_stop()

    def review(self, verdict: Verdict, status: TrialStatus, reports: ReportedMetrics) -> Verdict:
        trial = self.trial.but(status=status)
        return doubt_verdict(verdict, trial, self._observed, reports, self.state)

    def _find_fate(self) -> Fate:
        """Return the attempt's fate, from its end mark or else from the worker's pod.

        With no end mark there is no result. If the worker died, only the attempt that was running
        can be blamed.
        """
        attempt, turn, view = self.attempt, self._turn, self.view
        if turn is _Turn.RETURNED:
            return Requeued("Its worker gave it back before it began")
        is_being_read = view.pod and view.pod.is_over and not (view.log and view.log.done)
        fate = (
            Open()
            if self._has_worker_log and is_being_read
            else find_fate(attempt, view, self.state)
        )
        if isinstance(fate, Open) or turn is _Turn.ENDED:
            return fate
        has_left = isinstance(fate, Exited) and fate.exit.is_clean
        if turn is _Turn.RUNNING and not has_left:
            return fate
        may_have_begun = attempt.started_at or turn in (_Turn.RUNNING, _Turn.END_UNSEEN)
        if attempt.worker is WorkerUse.REUSED and not may_have_begun:
            doubt = Doubt.UNREAD_LOG if self.may_have_run_unseen else None
            return Requeued("Its worker ended before it was seen to begin", doubt)
        if turn is _Turn.NO_WORKER and not isinstance(fate, Exited):
            return fate
        if turn is _Turn.NOT_STARTED and not has_left:
            if isinstance(fate, Exited) and fate.exit.code == TERMINATED_CODE:
                return Disruption(Outcome.PREEMPTED, "Its worker was told to stop as it started")
            if isinstance(fate, Exited):
                return start_failure(
                    ReasonMessage(f"The worker exited with code {fate.exit.code}", "")
                )
            return fate
        if isinstance(fate, Disruption):
            return replace(fate, keeps_job=fate.keeps_job and attempt.worker is WorkerUse.NEW)
        return Disruption(
            Outcome.LOST, "Its worker ended, and its log does not tell of this attempt"
        )

    def _find_withdrawal(self) -> Stop | None:
        """Return a stop for an attempt whose new worker has no node, if another could run it."""
        limit, pod = self.state.spec.timeouts.schedule, self.view.pod
        if not limit or self.attempt.stop_cause or self.attempt.node or (pod and pod.node):
            return None
        if not any(worker.is_listening for worker in self.state.snapshot.workers):
            return None
        at, message = self.attempt.opened_at + parse_duration(limit), "Its worker found no node"
        return Stop(at, StopCause.WITHDRAWN, f"{message}, so it waits for another")


def _find_turn(
    status: TrialStatus, observed: ObservedTurn, now: datetime
) -> tuple[_Turn, ObservedPod]:
    """Return where the attempt stands, and what a pod of its own would have shown."""
    worker, log, frame = observed.worker, observed.log, observed.frame
    pod, started_at = worker.pod, status.attempts[-1].started_at
    if pod is None or log is None:
        return _Turn.NO_WORKER, worker
    if frame and (mark := frame.mark) and mark["event"] != "return":
        began = datetime.fromtimestamp(mark["startedAt"], UTC)
        pod = replace(pod, started_at=began)
        if observed.has_ended:
            frame = replace(frame, reports=_note_serving(frame.reports, mark))
            return _Turn.ENDED, ObservedPod(job=worker.job, pod=_as_finished(pod, mark), log=frame)
        if abs(now - began) >= SHORT_ATTEMPT or started_at or pod.is_over:
            is_last = mark["count"] == log.counts.get(mark.get("lane", 0))
            turn = _Turn.RUNNING if is_last else _Turn.END_UNSEEN
            return turn, replace(worker, pod=pod, log=frame)
        frame = None
    turn = _Turn.END_UNSEEN if started_at else _Turn.NOT_STARTED if log.whole else _Turn.QUEUED
    unread = None
    if pod.is_over or log.error:
        unread = ObservedLog(reports=load_reports(status), done=log.done, error=log.error)
    pod = replace(pod, started_at=started_at, waiting_reason=None)
    return _Turn.RETURNED if frame else turn, replace(worker, pod=pod, log=unread)


def _note_serving(reports: ReportedMetrics, end: Mark) -> ReportedMetrics:
    """Note that the script used `trial.serve`, which only the end mark tells."""
    return replace(reports, uses_helper=True) if end.get("served") else reports


def _as_finished(pod: Pod, end: Mark) -> Pod:
    """Return the worker's pod as if it had exited at the attempt's end mark.

    What has happened to the worker since then does not concern this attempt.
    """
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
