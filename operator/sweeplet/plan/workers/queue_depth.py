"""How many open attempts a worker should have.

A queue hides the second or two that an attempt takes to reach a worker. Its cost is that trials
are chosen before the results of those ahead of them are known.
"""

import math
from datetime import timedelta

from sweeplet.api.search import BLIND_SAMPLERS
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.observed.worker import Worker

MAX_DEPTH = 64
_WORK_AHEAD = timedelta(seconds=5)
_TOP_UP_AT = 0.75
_SLOW_ATTEMPT = timedelta(seconds=10)
_RESULTS_FOR_EACH_QUEUED = 4


def choose_depth(worker: Worker, snapshot: Snapshot) -> int:
    """Return how many attempts keep one of its lanes busy for a few seconds, at its recent pace."""
    pace, busy_since = worker.log.pace, worker.busy_since or snapshot.now
    if pace is None or max(pace, snapshot.now - busy_since) > _SLOW_ATTEMPT:
        return 1
    wanted = 1 + math.ceil(_WORK_AHEAD / max(pace, _WORK_AHEAD / MAX_DEPTH))
    return min(wanted, _limit_depth(snapshot))


def runs_low(worker: Worker, load: int, lanes: int, snapshot: Snapshot) -> bool:
    """Whether to top up the queue. That is done in batches, since each costs two writes."""
    return load < lanes or load <= lanes * choose_depth(worker, snapshot) * _TOP_UP_AT


def _limit_depth(snapshot: Snapshot) -> int:
    """Return the greatest depth at which choosing trials early does the search little harm."""
    experiment, spec = snapshot.experiment, snapshot.experiment.spec
    tries_the_same_points = experiment.sampler in BLIND_SAMPLERS and not (
        spec.budget.patience or spec.halves_repeats or (spec.scheduler and spec.budget.fidelity)
    )
    if spec.parallelism == 1 and (spec.scheduler or not tries_the_same_points):
        return 1  # Such a search gives the same values every time, workers or not.
    if tries_the_same_points:
        return MAX_DEPTH
    results = len(snapshot.index) - len(snapshot.live)
    queued = math.ceil(results / (_RESULTS_FOR_EACH_QUEUED * spec.parallelism))
    if spec.fidelity and spec.budget.fidelity and (ledger := experiment.status.fidelity):
        # Or new trials would take the last of the budget from the promotions that are to come.
        left = max(0, spec.budget.fidelity - ledger.spent)
        queued = min(queued, left // (spec.fidelity.max * spec.parallelism))
    return min(MAX_DEPTH, 1 + queued)
