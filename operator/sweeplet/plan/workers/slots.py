"""Which waiting trials get a slot. A worker's queue adds slots to those of `parallelism`.

There is a pod for every `workers.concurrency` trials. A trial that runs alone takes a whole pod's
place, so that a search never asks for more GPUs than its workers have.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from sweeplet.api.trial import RepeatPurpose, Trial
from sweeplet.api.version import add_digest
from sweeplet.plan.attempt.worker_doubts import count_lanes, must_run_alone
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.experiment.version_images import list_rival_images
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.observed.worker import Worker
from sweeplet.plan.trial.start_attempt import Slot
from sweeplet.plan.workers.lanes import count_extra_pods, share_out_lanes
from sweeplet.plan.workers.queue import is_held_up
from sweeplet.plan.workers.queue_depth import MAX_DEPTH, choose_depth, runs_low
from sweeplet.protocol.pod import VERSION
from sweeplet.workload.worker import fits_a_worker


@dataclass(frozen=True, kw_only=True)
class Slots:
    given: Mapping[int, Slot | Worker]
    """By trial number."""
    free: int
    """How many there were to fill before any was given."""
    load: Mapping[str, int]
    """How many attempts each Job has, with those that are about to open."""
    draining: Set[str]
    """The workers that get no more attempts, and leave when theirs have ended."""
    lanes: Mapping[str, int]
    """How many attempts each worker may run at once."""


def assign_slots(snapshot: Snapshot, state: ExperimentState, waiting: Sequence[Trial]) -> Slots:
    """Give free slots to waiting trials.

    Free slots are counted from what is stored, never from what this plan hopes to store.
    """
    load = Counter(a.job for t in snapshot.live.values() if (a := t.status.open_attempt))
    at_work = {worker.job.name: worker for worker in snapshot.workers if worker.is_at_work}
    lanes = share_out_lanes(at_work.values(), state.spec.parallelism)
    pods = math.ceil(state.spec.parallelism / state.spec.concurrency)
    pods -= count_extra_pods(at_work.values(), load, state.spec.concurrency)
    pods -= len({*load, *at_work}) + _count_unreadable_running(snapshot)
    waiting = waiting[: state.spec.parallelism * MAX_DEPTH]
    alone = [t for t in waiting if not _can_share_a_pod(t, state)]
    draining = _choose_draining(at_work, load, state, pods_wanted=len(alone) - pods)
    room = {
        name: _count_room(worker, load[name], lanes[name], snapshot)
        for name, worker in at_work.items()
        if worker.is_listening and name not in draining
    }
    pods = max(0, pods)
    is_low = any(runs_low(at_work[name], load[name], lanes[name], snapshot) for name in room)
    free = pods + (sum(room.values()) if is_low else 0)
    given: dict[int, Slot | Worker] = {trial.spec.number: Slot.OWN_POD for trial in alone[:pods]}
    pods, unshared = pods - len(given), {trial.spec.number for trial in alone}
    for number in (t.spec.number for t in waiting if t.spec.number not in unshared):
        least_busy = min(filter(room.get, room), key=lambda n: load[n] / lanes[n], default=None)
        if pods and (least_busy is None or load[least_busy] >= lanes[least_busy]):
            given[number], pods = Slot.NEW_WORKER, pods - 1
        elif least_busy:
            given[number] = at_work[least_busy]
            room[least_busy] -= 1
            load[least_busy] += 1
    return Slots(given=given, free=free, load=load, draining=draining, lanes=lanes)


def _can_share_a_pod(trial: Trial, state: ExperimentState) -> bool:
    if state.spec.workers is None or must_run_alone(trial.status, state):
        return False
    is_check = trial.spec.repeat_for is RepeatPurpose.VERSION_CHECK
    if is_check and list_rival_images(trial, state.experiment):
        return False
    return fits_a_worker(state.experiment, trial)


def _choose_draining(
    workers: Mapping[str, Worker], load: Counter[str], state: ExperimentState, *, pods_wanted: int
) -> set[str]:
    """Return the workers that must go, and enough others to make room for the pods wanted."""
    draining = {name for name, worker in workers.items() if _must_go(worker, state)}
    # One that is still busy with a deleted Trial would give back whatever it got.
    draining |= {n for n, each in workers.items() if not load[n] and is_held_up(each, state.now)}
    others = sorted(workers.keys() - draining, key=lambda name: (bool(load[name]), name))
    return draining.union(others[: max(0, pods_wanted - len(draining))])


def _must_go(worker: Worker, state: ExperimentState) -> bool:
    """Whether the worker is outdated, on a faulty node, at `maxTrials`, or told to leave."""
    wanted = state.spec.workers
    if wanted is None or worker.job.worker_template != state.template_hash:
        return True
    if worker.job.runner_version != VERSION or _has_an_outdated_image(worker, state):
        return True
    if worker.job.lanes != count_lanes(state) or worker.log.is_closing:
        return True
    if worker.pod and worker.pod.node in state.avoided_nodes:
        return True
    is_worn_out = wanted.max_trials is not None and worker.log.count >= wanted.max_trials
    return is_worn_out or worker.queue.told_to_leave_at is not None


def _has_an_outdated_image(worker: Worker, state: ExperimentState) -> bool:
    image, current = worker.pod and worker.pod.image_id, state.versions.current_id
    key = add_digest(current, image) if current and image else None
    return any(each.id == key and each.outdated_by for each in state.versions.versions)


def _count_room(worker: Worker, load: int, lanes: int, snapshot: Snapshot) -> int:
    room, wanted = lanes * choose_depth(worker, snapshot) - load, snapshot.experiment.spec.workers
    if wanted and wanted.max_trials:
        queued = load - len(worker.log.frames)
        room = min(room, wanted.max_trials - worker.log.count - queued)
    return max(0, room)


def _count_unreadable_running(snapshot: Snapshot) -> int:
    """Count the unreadable Trials that hold a slot, which they do until their pod ends."""
    if not (trials := {summary.uid for summary in snapshot.list_unreadable_under_way()}):
        return 0
    ended = {pod.job_uid for pod in snapshot.pods if pod.is_over}
    jobs = (job for job in snapshot.jobs if job.uid not in ended and not job.lost_a_pod)
    return len(trials & {job.owner_uid for job in jobs})
