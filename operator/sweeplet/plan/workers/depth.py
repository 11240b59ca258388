"""How many open attempts a worker should have.

A queue hides the second or two that an attempt takes to reach a worker. Its cost is that trials
are chosen before the results of those ahead of them are known.
"""

import math
from datetime import timedelta

from sweeplet.api.search import SamplerName
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.observed.worker import Worker

MAX_DEPTH = 64
_WORK_AHEAD = timedelta(seconds=3)
_SLOW_ATTEMPT = timedelta(seconds=10)
_RESULTS_FOR_EACH_QUEUED = 4
_IGNORE_RESULTS = (SamplerName.RANDOM, SamplerName.GRID, SamplerName.SOBOL)


def choose_depth(worker: Worker, snapshot: Snapshot) -> int:
    pace, busy_since = worker.log.pace, worker.log.busy_since or snapshot.now
    if pace is None or max(pace, snapshot.now - busy_since) > _SLOW_ATTEMPT:
        return 1
    wanted = 1 + math.ceil(_WORK_AHEAD / max(pace, _WORK_AHEAD / MAX_DEPTH))
    return min(wanted, _limit_depth(snapshot))


def _limit_depth(snapshot: Snapshot) -> int:
    experiment, spec = snapshot.experiment, snapshot.experiment.spec
    if experiment.sampler in _IGNORE_RESULTS and not (spec.scheduler or spec.budget.patience):
        return MAX_DEPTH
    if spec.parallelism == 1:  # Such a search gives the same values every time, workers or not.
        return 1
    results = len(snapshot.index) - len(snapshot.live)
    return min(MAX_DEPTH, 1 + math.ceil(results / (_RESULTS_FOR_EACH_QUEUED * spec.parallelism)))
