"""How many more Trials may be created, and what will end the search."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime, timedelta

from sweeplet.api.experiment import Enqueued, Experiment, ExperimentReason, GridProgress
from sweeplet.api.model import Json
from sweeplet.api.search import SamplerName
from sweeplet.api.spec import MAX_TRIALS
from sweeplet.api.units import parse_duration
from sweeplet.plan.experiment.best_trial import find_best, find_pareto_front
from sweeplet.plan.experiment.grid import advance_grid
from sweeplet.plan.experiment.hours_budget import UNLIMITED, Allowance
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.ranking import parse_trial_number
from sweeplet.results.trial_index import end_of
from sweeplet.search.repeats import count_trials_needed, point_number, sibling_trials
from sweeplet.search.schedulers.repeat_halving import count_spare
from sweeplet.search_space import build_space
from sweeplet.workload.new_trial import list_entries_by_id


@dataclass(frozen=True, kw_only=True)
class TrialBudget:
    last_number: int
    """The highest number given so far. Missing numbers below it were deleted, and are spent."""
    enqueued: Enqueued
    queue: dict[str, Json]
    """The entries of `search.enqueue` that have had no trial, by id."""
    trials: int
    ready: int
    """How many of those may be created now. ASHA over repeats waits for results near the end."""
    hard_limit: int
    """How many trials there is budget for, however many points are left."""
    new_points: int
    """How many new points may be tried, however much budget is left."""
    limit: ExperimentReason
    """The limit that allows no more trials than that."""
    expires_at: datetime | None
    is_out_of_time: bool
    """`budget.duration` or a budget of hours is used up."""
    allowance: Allowance
    """What a budget of hours is expected to pay for."""
    grid: GridProgress | None


def count_trial_budget(
    snapshot: Snapshot, *, target_reached: bool, allowance: Allowance = UNLIMITED
) -> TrialBudget:
    """Count the trials that may still be created, under the tightest of all the limits."""
    spec, status = snapshot.experiment.spec, snapshot.experiment.status
    last = max(status.last_trial_number, snapshot.index.last_number)
    entries = list_entries_by_id(spec)
    enqueued = _update_enqueued(snapshot, entries)
    queue = {key: point for key, point in entries.items() if key not in enqueued.started}
    left = _time_left(snapshot.experiment, snapshot.now)
    space = build_space(spec)
    is_countable = not (snapshot.spec_error and (space.find_errors() or space.size == 0))
    grid = (
        advance_grid(snapshot) if is_countable and spec.named_sampler is SamplerName.GRID else None
    )
    untried = _count_untried_points(snapshot, last, grid) if is_countable else None
    # Patience ends only the sampling. What a user has enqueued still runs, with all of its seeds.
    points = {
        ExperimentReason.SPACE_EXHAUSTED: None if untried is None else untried + len(queue),
        ExperimentReason.PATIENCE_SPENT: len(queue) if _is_out_of_patience(snapshot) else None,
    }
    allowed = spec.budget.trials
    # A tie goes to the first, so that `extend` can see a limit that a larger budget cannot lift.
    limits = {
        ExperimentReason.TARGET_REACHED: 0 if target_reached else None,
        **{name: _count_trials_for(snapshot, last, count) for name, count in points.items()},
        ExperimentReason.BUDGET_SPENT: None if allowed is None else allowed - last,
        ExperimentReason.DURATION_ELAPSED: 0 if left is not None and left <= timedelta() else None,
        ExperimentReason.HOURS_SPENT: allowance.trials,
        ExperimentReason.TRIAL_LIMIT_REACHED: MAX_TRIALS - last,
    }
    budget = {name: max(0, count) for name, count in limits.items() if count is not None}
    limit = min(budget, key=budget.__getitem__)
    hard_limit = min(count for name, count in budget.items() if name not in points)
    new_points = min((count for count in points.values() if count is not None), default=MAX_TRIALS)
    return TrialBudget(
        last_number=last,
        enqueued=enqueued,
        queue=queue,
        trials=budget[limit],
        ready=budget[limit] and min(budget[limit], _count_ready(snapshot, hard_limit, new_points)),
        hard_limit=hard_limit,
        new_points=new_points,
        limit=limit,
        grid=grid,
        is_out_of_time=limits[ExperimentReason.DURATION_ELAPSED] == 0 or allowance.is_spent,
        allowance=allowance,
        expires_at=snapshot.now + left if left and left > timedelta() else None,
    )


def _count_trials_for(snapshot: Snapshot, last: int, new_points: int | None) -> int | None:
    """Count the trials to come if there are only so many new points, or None if it is unknown."""
    spec = snapshot.experiment.spec
    if new_points is None or (new_points and spec.halves_repeats):
        return None
    if spec.halves_repeats:
        choose = snapshot.index.halving.choose
        return len(choose(slots=MAX_TRIALS, trials=MAX_TRIALS, new_points=0))
    return count_trials_needed(last, new_points, spec.search.repeats)


def _count_ready(snapshot: Snapshot, trials: int, new_points: int) -> int:
    """Count the trials that can be created now. Points are ranked only when no new one can."""
    spec, index = snapshot.experiment.spec, snapshot.index
    if not spec.halves_repeats:
        return trials
    return min(new_points, count_spare(trials, spec.search.repeats)) or len(
        index.halving.choose(slots=trials, trials=trials, new_points=new_points)
    )


def _update_enqueued(snapshot: Snapshot, entries: dict[str, Json]) -> Enqueued:
    """Return `status.enqueued` with the entries whose Trials are new since it was stored."""
    status = snapshot.experiment.status
    stored = status.enqueued or Enqueued()
    unnumbered = snapshot.index.between(status.last_trial_number + 1, MAX_TRIALS)
    fresh = [summary.enqueued for summary in unnumbered if summary.enqueued]
    started = {*stored.started, *fresh}
    return stored.but(
        count=stored.count + len(fresh), started=tuple(key for key in entries if key in started)
    )


def _time_left(experiment: Experiment, now: datetime) -> timedelta | None:
    duration = experiment.spec.budget.duration
    if duration is None:
        return None
    return parse_duration(duration) - experiment.status.clock.spent(now)


def _count_untried_points(snapshot: Snapshot, last: int, grid: GridProgress | None) -> int | None:
    """Count the points that are left to try, or return None if there is no end to them.

    If a grid's Trials were deleted after an edit, the count may be too high until it reaches 0.
    """
    spec, index = snapshot.experiment.spec, snapshot.index
    if grid:
        return (build_space(spec).size or 0) - max(grid.done, len(index.tried_points.sampled))
    if (
        index.scheduler.repeats_points
        or not spec.parameters
        or (size := build_space(spec).size) is None
    ):
        return None
    # A deleted Trial's point is not known, but it is spent.
    points = point_number(last - len(index.points.further), spec.first_repeats)
    deleted = points - len(index.history) if last > len(index) else 0
    return max(0, size - len(index.tried_points.every) - deleted)


def _is_out_of_patience(snapshot: Snapshot) -> bool:
    """Whether `budget.patience` results have come since the search last improved.

    With several objectives, any trial that joins the Pareto front is an improvement.
    """
    spec = snapshot.experiment.spec
    if spec.budget.patience is None or (best := find_best(snapshot)) is None:
        return False
    experiment, repeats = snapshot.experiment, spec.first_repeats
    has_ended = experiment.status.reason == ExperimentReason.PATIENCE_SPENT
    if has_ended and not snapshot.has_new_terms:
        return True  # Deleting Trials changes no verdict.
    front = find_pareto_front(snapshot, best)
    leaders = [parse_trial_number(each.trial) for each in front or [best]]
    index, results = snapshot.index, snapshot.index.results_by_end
    seeds = [number for leader in leaders for number in sibling_trials(leader, repeats)]
    seeds += [
        each.number for n in leaders for each in index.points.list_seeds(index.points.find(n))
    ]
    if ends := [end_of(each) for each in map(index.get, seeds) if each and each.has_result]:
        later = results[bisect_right(results, max(ends), key=end_of) :]
    elif index.get(max(leaders)):
        return False  # It has been promoted, and trains on.
    else:
        later = [each for each in index.between(max(seeds) + 1, MAX_TRIALS) if each.has_result]
    return sum(each.repeat == repeats - 1 for each in later) >= spec.budget.patience
