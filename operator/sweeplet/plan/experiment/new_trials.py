"""The next Trials. This is pure like the rest, but may be slow, so it is not part of the plan.

The sampler counts points rather than trials: see `search/repeats.py`.
"""

from itertools import islice

from sweeplet.api.model import Json
from sweeplet.api.search import BLIND_SAMPLERS
from sweeplet.plan.experiment.budget import count_trial_budget
from sweeplet.plan.experiment.generations import list_new_members
from sweeplet.plan.experiment.grid import list_untried_indexes
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.search import Point, Slot, make_sampler
from sweeplet.search.repeats import count_missing_seeds, point_number
from sweeplet.search_space import build_scheduler, build_space
from sweeplet.workload.new_trial import build_manifest, build_trial, experiment_seed


def suggest_trials(snapshot: Snapshot, count: int) -> list[Json]:
    """Manifests for at most `count` Trials, to be created in this order."""
    experiment, spec = snapshot.experiment, snapshot.experiment.spec
    budget, space = count_trial_budget(snapshot, target_reached=False), build_space(spec)
    if spec.breeds:
        members = list_new_members(snapshot, budget, count, seed=experiment_seed(experiment))
        return [
            build_manifest(experiment, build_trial(experiment, number, *member))
            for number, member in enumerate(members, start=budget.last_number + 1)
        ]
    repeats, last = spec.search.repeats, budget.last_number
    next_point, missing = point_number(last + 1, repeats), count_missing_seeds(last, repeats)
    begun = repeats - missing if missing else 0
    wanted = point_number(last + (missing or count), repeats) - next_point + 1
    points: list[tuple[Point, str | None]]
    if siblings := snapshot.index.between(last - begun + 1, last):
        points = [(siblings[0].observation.point, None)]
    elif budget.queue and not begun:
        points = [(point, key) for key, point in list(budget.queue.items())[:wanted]]
    else:
        sampled = max(0, next_point - 1 - budget.enqueued.count)
        indexes = (
            list_untried_indexes(snapshot, budget.grid.done)
            if budget.grid
            else range(sampled, sampled + wanted)
        )
        slots = [
            Slot(number=next_point + i, index=n) for i, n in enumerate(islice(indexes, wanted))
        ]
        points = [(point, None) for point in _sample(snapshot, slots)]
    trials = [(point, None if i else key) for point, key in points for i in range(begun, repeats)]
    return [
        build_manifest(experiment, build_trial(experiment, number, space.complete(point), key))
        for number, (point, key) in enumerate(trials[:count], start=last + 1)
    ]


def _sample(snapshot: Snapshot, slots: list[Slot]) -> list[Point]:
    """Only a sampler that learns from the history pays for its length."""
    experiment, index = snapshot.experiment, snapshot.index
    learns = experiment.sampler not in BLIND_SAMPLERS
    sampler = make_sampler(
        experiment.sampler,
        space=build_space(experiment.spec),
        seed=experiment_seed(experiment),
        scheduler=build_scheduler(experiment.spec),
        tried=frozenset() if learns else index.tried_points.every,
    )
    return sampler.suggest(index.sampler_history if learns else (), slots)
