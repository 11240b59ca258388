"""A worker's queue. It follows from the open attempts that name the worker, and nothing else."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import cast

from sweeplet.api.names import attempt_id
from sweeplet.api.trial import Trial
from sweeplet.plan.attempt.worker_doubts import must_reload
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.worker import StoredQueue, Worker
from sweeplet.plan.trial.next_step import find_hold, has_expired_in_queue
from sweeplet.protocol.queue import Entry, Queue
from sweeplet.workload.worker import build_launch

LONGEST_WAIT = timedelta(seconds=20)
"""Behind an attempt that has run for this long, the others are taken back."""
_ANSWER_TIME = timedelta(seconds=2)
_STOP_TIME = timedelta(seconds=5)
_MAX_LAUNCH_BYTES = 128 * 1024
"""Half of what all the annotations of a pod may hold."""


def is_held_up(worker: Worker, now: datetime) -> bool:
    """Whether the worker's current attempt has run so long that its queue is taken back."""
    return now - (worker.busy_since or now) >= LONGEST_WAIT


def find_resend_time(worker: Worker, trials: Sequence[Trial]) -> datetime | None:
    """Return when to write the same queue again, if an idle worker has not answered all of it.

    A busy kubelet can miss a change, and would not look again for a minute or more. That is
    likelier with lanes, whose changes come close together, so their stops are repeated too.
    """
    log, written_at = worker.log, worker.queue.written_at
    is_stopping = any(trial.status.attempts[-1].stop_cause for trial in trials)
    if written_at and is_stopping and worker.is_listening and worker.job.lanes > 1:
        return written_at + _STOP_TIME
    keys = (attempt_id(t.metadata.name, t.status.attempts[-1].number) for t in trials)
    is_idle = worker.is_listening and not worker.busy_since
    if not (is_idle and written_at and any(key not in log.frames for key in keys)):
        return None
    return max(written_at, log.idle_since or written_at) + _ANSWER_TIME


def update_queue(
    worker: Worker,
    trials: Sequence[Trial],
    state: ExperimentState,
    *,
    is_draining: bool,
    prune: bool,
    lanes: int,
) -> Queue | None:
    """Return the queue to write to a worker, or None if the stored one will do.

    An attempt that has ended is no reason for a write, unless `prune` is set.
    """
    stored, takes_back = worker.queue, is_draining or is_held_up(worker, state.now)
    entries = [
        _build_entry(trial, worker, state, takes_back=takes_back)
        for trial in sorted(trials, key=lambda trial: trial.status.attempts[-1].opened_at)
    ]
    max_trials = state.spec.workers and state.spec.workers.max_trials
    is_current = (stored.max_trials, stored.lanes) == (max_trials, lanes) and not (
        prune and len(stored.entries) > len(entries)
    )
    if (resend_at := find_resend_time(worker, trials)) and resend_at <= state.now:
        is_current = False
    entries = _cut_to_fit(entries, stored)
    if is_current and not any(_is_news(entry, worker) for entry in entries):
        return None
    queue = Queue(attempts=entries, writtenAt=state.now.isoformat())
    if max_trials:
        queue["maxTrials"] = max_trials
    if lanes > 1:
        queue["lanes"] = lanes
    if stored.told_to_leave_at:
        queue["leave"] = stored.told_to_leave_at.isoformat()
    return queue


def _build_entry(
    trial: Trial, worker: Worker, state: ExperimentState, *, takes_back: bool
) -> Entry:
    """Return the attempt's entry. One with no launch tells the worker not to begin it."""
    attempt = trial.status.attempts[-1]
    key = attempt_id(trial.metadata.name, attempt.number)
    if attempt.stop_cause:
        return Entry(id=key, stop=True)
    is_outdated = attempt.template_hash != state.template_hash
    has_begun = attempt.started_at or key in worker.log.frames
    is_withdrawn = takes_back or is_outdated or has_expired_in_queue(trial, state)
    if has_begun or is_withdrawn or find_hold(trial, state):
        return Entry(id=key)
    if "launch" in (stored := worker.queue.entries.get(key, {})):
        return cast(Entry, stored)
    launch = build_launch(state.experiment, trial, attempt)
    if must_reload(trial.status, state):
        launch["reload"] = True
    return Entry(id=key, launch=launch)


def _is_news(entry: Entry, worker: Worker) -> bool:
    """Whether the stored queue lacks this entry, or has one that would act differently."""
    stored = worker.queue.entries.get(entry["id"])
    if stored is None or stored.get("stop") != entry.get("stop"):
        return True
    # A worker ignores the launch of an attempt that it has answered, so that may stay.
    return "launch" in stored and "launch" not in entry and entry["id"] not in worker.log.frames


def _cut_to_fit(entries: list[Entry], stored: StoredQueue) -> list[Entry]:
    """Leave out the launches that do not fit. They are added when earlier ones have begun."""
    if all(each is stored.entries.get(each["id"]) for each in entries if "launch" in each):
        return entries  # They have fitted before, and measuring them in every pass would be slow.
    size, fitting = 0, []
    for entry in entries:
        size += len(json.dumps(entry)) if "launch" in entry else 0
        if size <= _MAX_LAUNCH_BYTES or "launch" not in entry:
            fitting.append(entry)
    return fitting
