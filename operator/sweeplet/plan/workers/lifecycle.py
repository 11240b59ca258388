"""Each worker's next step: a new queue, an order to leave, or its deletion."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from sweeplet.api.trial import Trial
from sweeplet.api.units import parse_duration
from sweeplet.plan.actions import DeleteJob, TrialPlan, WriteQueue
from sweeplet.plan.attempt.on_worker import SHORT_ATTEMPT
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.observed.worker import Worker
from sweeplet.plan.workers.queue import LONGEST_WAIT, find_resend_time, update_queue
from sweeplet.plan.workers.queue_depth import choose_depth
from sweeplet.plan.workers.slots import Slots
from sweeplet.protocol.code_bundle import read_stored_digest
from sweeplet.protocol.queue import Queue

_IDLE_LIMIT = timedelta(seconds=30)
_IDLE_LIMIT_WHEN_CROWDED = timedelta(seconds=3)
_TIME_TO_LEAVE = timedelta(seconds=45)
_LONGEST_SILENCE, _LONGEST_SILENCE_AT_A_STOP = timedelta(seconds=120), timedelta(seconds=30)
"""A worker that has an attempt repeats its marks every ten seconds."""


def plan_workers(
    snapshot: Snapshot, state: ExperimentState, slots: Slots, *, expects_trials: bool
) -> Iterator[TrialPlan]:
    on_pod: dict[str, list[Trial]] = defaultdict(list)
    for number, observed in snapshot.attempts.items() if snapshot.workers else ():
        trial = snapshot.live[number]
        # The pod is stored first, or a Job's next pod could be given the same attempt.
        if (pod := observed.pods[0].pod) and pod.name == trial.status.attempts[-1].pod:
            on_pod[pod.uid].append(trial)
    idle_limit = None if expects_trials else _choose_idle_limit(snapshot)
    for worker in (each for each in snapshot.workers if each.is_at_work):
        is_draining = worker.job.name in slots.draining
        if not slots.load.get(worker.job.name):
            yield _plan_idle(worker, state, is_draining=is_draining, limit=idle_limit)
        elif worker.pod:
            trials = on_pod[worker.pod.uid]
            lanes = slots.lanes[worker.job.name]
            yield _plan_busy(worker, trials, snapshot, state, is_draining=is_draining, lanes=lanes)


def _choose_idle_limit(snapshot: Snapshot) -> timedelta:
    """Return how long a worker may idle. It is short if another pod may need its GPU or quota."""
    is_placed = all(p.pod and p.pod.node for each in snapshot.attempts.values() for p in each.pods)
    return _IDLE_LIMIT if is_placed else _IDLE_LIMIT_WHEN_CROWDED


def _plan_busy(
    worker: Worker,
    trials: Sequence[Trial],
    snapshot: Snapshot,
    state: ExperimentState,
    *,
    is_draining: bool,
    lanes: int,
) -> TrialPlan:
    assert worker.pod is not None
    if _has_frozen(worker, trials, state):
        return TrialPlan(DeleteJob(worker.job))
    # A fast worker's queue is soon rewritten anyway.
    prune = bool(trials) and choose_depth(worker, snapshot) == 1
    queue = update_queue(worker, trials, state, is_draining=is_draining, prune=prune, lanes=lanes)
    since = worker.log.busy_since
    times = [since + span for span in (SHORT_ATTEMPT, LONGEST_WAIT) if since]
    times += filter(None, [find_resend_time(worker, trials)])
    return TrialPlan(
        None if queue is None else WriteQueue(worker.pod, queue),
        requeue_at=min((at for at in times if at > state.now), default=None),
    )


def _has_frozen(worker: Worker, trials: Sequence[Trial], state: ExperimentState) -> bool:
    """Whether a worker that has attempts has printed no mark for too long."""
    attempts = [trial.status.attempts[-1] for trial in trials]
    if not (attempts and worker.is_listening):
        return False
    silence = min(worker.log.silent_for, state.now - min(each.opened_at for each in attempts))
    is_stopping = any(each.stop_cause for each in attempts)
    limit, log = _LONGEST_SILENCE, worker.log
    has_begun = log.frames or log.busy_since or log.idle_since
    if read_stored_digest(attempts[0].code) and not has_begun:  # It may be fetching gigabytes.
        limit = max(limit, parse_duration(state.spec.timeouts.start))
    return silence >= (_LONGEST_SILENCE_AT_A_STOP if is_stopping else limit)


def _plan_idle(
    worker: Worker, state: ExperimentState, *, is_draining: bool, limit: timedelta | None
) -> TrialPlan:
    """Tell an idle worker to leave. Deleting it is the last resort, since that loses its log."""
    pod, now, told_at = worker.pod, state.now, worker.queue.told_to_leave_at
    if not (worker.is_listening and pod and pod.started_at):
        return TrialPlan(DeleteJob(worker.job))
    if told_at:
        deadline = told_at + _TIME_TO_LEAVE
        return TrialPlan(DeleteJob(worker.job)) if now >= deadline else TrialPlan(None, deadline)
    leave_at = (worker.log.idle_since or pod.started_at) + limit if limit else None
    has_met_target = state.target_reached and not state.confirmation
    is_held = state.halt or state.spec.suspend or state.spec_error or has_met_target
    if is_draining or is_held or state.search_is_over or (leave_at and now >= leave_at):
        return TrialPlan(WriteQueue(pod, Queue(attempts=[], leave=now.isoformat())))
    return TrialPlan(requeue_at=leave_at)
