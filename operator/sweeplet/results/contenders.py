"""The leading points: those that a confirmation trains again, and those tied with the best."""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import compress, groupby, islice
from typing import NamedTuple

from sweeplet.api.experiment import ConfirmationPhase, Experiment
from sweeplet.api.names import trial_name
from sweeplet.api.spec import ExperimentSpec
from sweeplet.results.explored_space import widen_to_points
from sweeplet.results.ranking import Result, find_results, rank_key
from sweeplet.results.stand_ins import speaks_for
from sweeplet.results.trial_index import TrialIndex
from sweeplet.results.versions import Versions
from sweeplet.search import Float, Point, Space, luck
from sweeplet.search_space import build_space
from sweeplet.workload.unused_inputs import passes_only_the_fold

_LEADERS = 256
_NAMED = 5
# Poor points are often far noisier than good ones, so noise is measured only on the leaders.
_MEASURED = 8
_ENOUGH_FREEDOM = 3


class Ties(NamedTuple):
    trials: tuple[str, ...]
    """The names of the trials that cannot be told apart from the best, in order of rank."""
    noise: float
    """The standard deviation of one trial's result."""
    is_measured: bool
    """The noise was seen between runs of one point. Otherwise a model has estimated it."""


class _Level(NamedTuple):
    """Results that have the same fidelity and number of seeds, best first."""

    space: Space
    results: Sequence[Result]
    points: Sequence[Point]

    @property
    def losses(self) -> list[float]:
        return [result.losses[0] for result in self.results]


def choose_contenders(spec: ExperimentSpec, index: TrialIndex, *, top: int) -> list[Result]:
    """Return the `top` distinct points by a model's mean, from the highest rungs that have them."""
    chosen: dict[Hashable, Result] = {}
    for level in _list_levels(spec, index):
        if len(chosen) >= top:
            break
        for place in luck.order_by_mean(level.space, level.points, level.losses):
            if _can_contend(spec, index, result := level.results[place]):
                chosen.setdefault(level.space.key(level.points[place]), result)
    return list(islice(chosen.values(), top))


def _can_contend(spec: ExperimentSpec, index: TrialIndex, result: Result) -> bool:
    """Whether a point has all of its repeats, or under ASHA at least the first."""
    if spec.halves_repeats:
        return any(each.repeat == 0 for each in map(index.get, result.trials) if each)
    return result.seeds == spec.search.repeats


def may_have_ties(experiment: Experiment) -> bool:
    """Whether there is a best trial that `search.confirm` could settle, and has not."""
    spec, status = experiment.spec, experiment.status
    is_open = status.best and status.last_trial_number > 1 and not status.confirmed
    if status.confirmation and status.confirmation.phase is ConfirmationPhase.SEED_IGNORED:
        return False
    return bool(is_open) and len(spec.objectives) == 1 and not spec.breeds


def would_confirming_help(spec: ExperimentSpec) -> bool:
    """Whether a confirmation is yet to be asked for, and its fresh seeds could change a value."""
    return not (spec.search.confirm or passes_only_the_fold(spec))


def find_ties(experiment: Experiment, index: TrialIndex) -> Ties | None:
    """Return the other points that are within the noise of the best, if there is noise."""
    name, named = experiment.metadata.name, experiment.status.best
    level = next(_list_levels(experiment.spec, index), None) if may_have_ties(experiment) else None
    if not (level and named and level.results[1:]):
        return None
    best = level.results[0]
    if trial_name(name, best.number) != named.trial:  # It was deleted, or the status is behind.
        return None
    versions = Versions(experiment.status.versions)
    if not (alike := _select_one_version(index, level, versions)).results:
        return None
    noise = measured = _measure_noise(index, alike, versions)
    if not measured or (measured.deviation and measured.freedom < _ENOUGH_FREEDOM):
        modelled = luck.model_noise(alike.space, alike.points, alike.losses)
        noise = max(filter(None, [measured, modelled if best.seeds == 1 else None]), default=None)
    if not (noise and noise.deviation):
        return None
    limit = best.losses[0] + luck.find_margin(noise, seeds=best.seeds)
    tied: dict[Hashable, int] = {}
    for result, point in zip(level.results, level.points, strict=True):
        if result.losses[0] <= limit:
            tied.setdefault(level.space.key(point), result.number)
    _, *others = (trial_name(name, number) for number in tied.values())
    return Ties(tuple(others), noise.deviation, noise is measured) if others else None


def describe_ties(spec: ExperimentSpec, ties: Ties) -> str:
    names, more = ", ".join(ties.trials[:_NAMED]), len(ties.trials) - _NAMED
    size = f"about {ties.noise:.2g} in {spec.objectives[0].metric}"
    basis = (
        f"Runs of one point differ by {size}"
        if ties.is_measured
        else f"The results scatter as if by noise of {size}"
    )
    others = names + (f" and {more} more" if more > 0 else "")
    why = f"{basis}, so its value may be lucky"
    if passes_only_the_fold(spec):
        why = f"From fold to fold, results vary by {size}, so other folds may rank them otherwise"
    return f"The best cannot be told apart from {others}. {why}"


def _list_levels(spec: ExperimentSpec, index: TrialIndex) -> Iterator[_Level]:
    results = heapq.nsmallest(_LEADERS, find_results(spec, index.counted), key=rank_key)
    found = {each.number: s.observation.point for each in results if (s := index.get(each.number))}
    space = build_space(widen_to_points(spec, list(found.values())))
    for _, members in groupby(results, key=lambda each: (each.fidelity, each.seeds)):
        level = list(members)
        yield _Level(space, level, [_fill(space, found[each.number]) for each in level])


def _fill(space: Space, point: Point) -> Point:
    """Return the point with some value for each parameter that was no part of the space then."""
    known = space.complete(point)
    return space.build(lambda d: known.get(d.name, d.low if isinstance(d, Float) else d.at(0)))


def _select_one_version(index: TrialIndex, level: _Level, versions: Versions) -> _Level:
    """Keep the results of the leader's version and its equals. A change of version is no noise."""
    groups = [
        {
            group
            for s in map(index.get, each.trials)
            if s
            for group in versions.find_groups(s.provenance)
        }
        for each in level.results
    ]
    leading = next((each for each in groups if len(each) < 2), None)
    kept = [each == leading for each in groups]
    return _Level(level.space, [*compress(level.results, kept)], [*compress(level.points, kept)])


def _measure_noise(index: TrialIndex, level: _Level, versions: Versions) -> luck.Noise | None:
    """Return the noise between the seeds of the leading points, or between their repeats."""
    fidelity, space = level.results[0].fidelity, level.space
    losses = {
        each.number: each.observation.losses[0]
        for each in index.summaries
        if each.observation.losses and each.ranked_fidelity == fidelity
        if math.isfinite(each.observation.losses[0])
    }
    if level.results[0].seeds > 1:
        found = (
            {
                s.repeat: losses[s.number]
                for s in map(index.get, r.trials)
                if s and s.number in losses
            }
            for r in level.results[:_MEASURED]
        )
        folds = range(level.results[0].seeds)
        rows = [[row[fold] for fold in folds] for row in found if row.keys() >= set(folds)]
        return luck.measure_paired_noise(rows)
    groups: dict[Hashable, dict[int, float]] = defaultdict(dict)
    for result, point in zip(level.results, level.points, strict=True):
        groups[space.key(point)][result.number] = result.losses[0]
    for each in (each for each in index.repeats if each.number in losses):
        group = groups.get(space.key(_fill(space, each.observation.point)), {})
        first = index.get(next(iter(group), 0))
        if not (first and speaks_for(each, first, versions)):
            continue
        if versions.find_groups(each.provenance) != versions.find_groups(first.provenance):
            continue
        # The same value from the same seed says nothing of other seeds.
        seeds = {s.seed for s in map(index.get, group) if s}
        if each.seed not in seeds or losses[each.number] not in group.values():
            group[each.number] = losses[each.number]
    repeated = (list(group.values()) for group in groups.values() if len(group) > 1)
    return luck.measure_noise(islice(repeated, _MEASURED))
