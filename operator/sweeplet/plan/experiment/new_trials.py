"""Chooses the points of the next Trials. It is pure but may be slow, so it runs beside the plan.

The sampler counts points rather than trials: see `search/repeats.py`.
"""

from functools import partial
from itertools import islice
from typing import NamedTuple

from sweeplet.api.model import Json
from sweeplet.api.search import BLIND_SAMPLERS
from sweeplet.api.trial import Parent
from sweeplet.plan.experiment.budget import TrialBudget, count_trial_budget
from sweeplet.plan.experiment.grid import list_untried_indexes
from sweeplet.plan.experiment.hours_budget import find_allowance
from sweeplet.plan.experiment.meter import read_meter
from sweeplet.plan.experiment.promotions import describe_remaining, update_ledger
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.search import Point, Slot, make_sampler
from sweeplet.search.repeats import NEW_POINT, NextTrial, count_missing_seeds, point_number
from sweeplet.search.schedulers.repeat_halving import count_spare
from sweeplet.search_space import build_space
from sweeplet.workload.new_trial import build_manifest, build_trial, experiment_seed


class _Proposal(NamedTuple):
    point: Point
    entry: str | None = None
    """The id of the entry in `search.enqueue` that it came from."""
    parent: Parent | None = None
    further: NextTrial = NEW_POINT


def suggest_trials(snapshot: Snapshot, count: int) -> list[Json]:
    """Return manifests for at most `count` Trials, to be created in this order."""
    experiment, space = snapshot.experiment, build_space(snapshot.experiment.spec)
    allowance = find_allowance(snapshot, read_meter(snapshot).usage.amount, update_ledger(snapshot))
    budget = count_trial_budget(snapshot, target_reached=False, allowance=allowance)
    proposals = _propose_children(snapshot, budget)
    if experiment.spec.halves_repeats:
        proposals = _propose_further_seeds(snapshot, budget, count)
    elif proposals is None:
        proposals = _propose_points(snapshot, budget, count)
    trials = (
        build_trial(experiment, number, space.complete(each.point), *each[1:])
        for number, each in enumerate(proposals[:count], budget.last_number + 1)
    )
    return [build_manifest(experiment, trial) for trial in trials]


def _propose_children(snapshot: Snapshot, budget: TrialBudget) -> list[_Proposal] | None:
    """Return the trials that the scheduler starts from others' checkpoints, if it does so now.

    An enqueued point takes the place of a perturbed one.
    """
    spec, index = snapshot.experiment.spec, snapshot.index
    children = index.scheduler.propose_children(
        index.scheduler_history,
        build_space(spec),
        last_number=budget.last_number,
        budget=describe_remaining(spec, update_ledger(snapshot), trials=budget.trials),
        seed=experiment_seed(snapshot.experiment),
    )
    if children is None:
        return None
    proposals, queue = [], list(budget.queue.items())
    for child in children:
        entry, point = queue.pop(0) if queue and child.explores else (None, child.point)
        number, fidelity = child.parent.number, child.parent.fidelity
        summary = index.get(number)
        assert summary is not None
        parent = Parent(number=number, fidelity=fidelity or 0, path=summary.checkpoint_path or "")
        proposals.append(_Proposal(point, entry, parent))
    return proposals


def _propose_further_seeds(snapshot: Snapshot, budget: TrialBudget, count: int) -> list[_Proposal]:
    """Return enqueued points, or else the repeats that ASHA gives out, or else sampled points."""
    index, left = snapshot.index, budget.hard_limit
    if budget.queue and (spare := count_spare(left, snapshot.experiment.spec.search.repeats)):
        return _propose_points(snapshot, budget, min(count, spare))
    chosen = index.halving.choose(slots=count, trials=left, new_points=budget.new_points)
    further = [
        _Proposal(index.points.list_counted(each.point)[0].observation.point, further=each)
        for each in chosen
        if each.point
    ]
    return further or (_propose_points(snapshot, budget, len(chosen)) if chosen else [])


def _propose_points(snapshot: Snapshot, budget: TrialBudget, count: int) -> list[_Proposal]:
    """Return the latest point's missing seeds, or else enqueued points, or else sampled ones."""
    repeats, last = snapshot.experiment.spec.first_repeats, budget.last_number
    next_point, missing = point_number(last + 1, repeats), count_missing_seeds(last, repeats)
    begun = repeats - missing if missing else 0
    wanted = point_number(last + (missing or count), repeats) - next_point + 1
    points: list[tuple[Point, str | None]]
    if siblings := snapshot.index.between(last - begun + 1, last):
        points = [(siblings[0].observation.point, None)]
    elif budget.queue and not begun:
        points = [(point, key) for key, point in list(budget.queue.items())[:wanted]]
    else:
        sampled = max(
            0, next_point - 1 - len(snapshot.index.points.further) - budget.enqueued.count
        )
        indexes = (
            list_untried_indexes(snapshot, budget.grid.done)
            if budget.grid
            else range(sampled, sampled + wanted)
        )
        slots = [
            Slot(number=next_point + i, index=n) for i, n in enumerate(islice(indexes, wanted))
        ]
        points = [(point, None) for point in _sample(snapshot, slots)]
    return [
        _Proposal(point, None if i else key) for point, key in points for i in range(begun, repeats)
    ]


def _sample(snapshot: Snapshot, slots: list[Slot]) -> list[Point]:
    """Return a point for each slot. Only a sampler that learns is given the whole history."""
    experiment, index, space = (
        snapshot.experiment,
        snapshot.index,
        build_space(snapshot.experiment.spec),
    )
    make = partial(
        make_sampler,
        experiment.sampler,
        space=space,
        seed=experiment_seed(experiment),
        scheduler=index.scheduler,
    )
    untried = len(slots)
    if index.scheduler.repeats_points and space.size is not None:
        untried = space.size - len(index.tried_points.every)
    if not untried:
        new = []
    elif experiment.sampler in BLIND_SAMPLERS:
        new = make(tried=index.tried_points.every).suggest((), slots[:untried])
    else:
        new = make().suggest(index.sampler_history, slots[:untried])
    return new + [point for slot in slots[untried:] for point in make().suggest((), [slot])]
