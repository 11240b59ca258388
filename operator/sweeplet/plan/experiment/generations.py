"""The new members of a PBT generation."""

from itertools import islice
from typing import NamedTuple

from sweeplet.api.model import Json
from sweeplet.api.trial import Parent
from sweeplet.plan.experiment.budget import TrialBudget
from sweeplet.plan.experiment.promotions import describe_remaining, update_ledger
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.trial_index import TrialIndex
from sweeplet.search import PBT, Point, Slot, breed, make_sampler
from sweeplet.search_space import build_space


class Member(NamedTuple):
    point: Json
    entry: str | None
    """The id of the entry in `search.enqueue` that it came from."""
    parent: Parent | None


def list_new_members(
    snapshot: Snapshot, budget: TrialBudget, count: int, *, seed: int
) -> list[Member]:
    """An enqueued point takes the place of one that would have been drawn or perturbed."""
    spec, index, scheduler = snapshot.experiment.spec, snapshot.index, snapshot.index.scheduler
    assert isinstance(scheduler, PBT)
    remaining = describe_remaining(spec, update_ledger(snapshot), trials=budget.trials)
    if (generation := scheduler.find_generation(index.history, remaining)) is None:
        return []
    space, queue = build_space(spec), list(budget.queue.items())
    count = min(count, generation.vacancies)
    if not generation.parents:
        if queue:
            return [Member(space.complete(point), key, None) for key, point in queue[:count]]
        founders = _draw_founders(snapshot, budget, count, seed)
        return [Member(space.complete(point), None, None) for point in founders]
    members = []
    children = breed(scheduler, generation, space, seed=seed, last_number=budget.last_number)
    for child in islice(children, count):
        key, point = queue.pop(0) if queue and child.explores else (None, child.point)
        summary = index.get(child.parent.number)
        assert summary is not None
        assert summary.checkpoint_path is not None
        parent = Parent(
            number=summary.number, fidelity=generation.start, path=summary.checkpoint_path
        )
        members.append(Member(space.complete(point), key, parent))
    return members


def _draw_founders(snapshot: Snapshot, budget: TrialBudget, count: int, seed: int) -> list[Point]:
    """A space may have fewer points than the population has members. They then repeat."""
    experiment, last = snapshot.experiment, budget.last_number
    sampled = max(0, last - budget.enqueued.count)
    slots = [Slot(number=last + 1 + i, index=sampled + i) for i in range(count)]
    space = build_space(experiment.spec)
    sampler = make_sampler(experiment.sampler, space=space, seed=seed)
    index = snapshot.index
    untried = count if space.size is None else space.size - len(index.tried_points.every)
    new = sampler.suggest(index.sampler_history, slots[:untried]) if untried else []
    return [*new, *(point for slot in slots[untried:] for point in sampler.suggest((), [slot]))]


def has_last_generation_ended(index: TrialIndex) -> bool:
    scheduler = index.scheduler
    return isinstance(scheduler, PBT) and scheduler.has_ended(index.history)
