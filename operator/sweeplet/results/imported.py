"""A result that did not run here. Its Trial has no number, so no budget or scheduler counts it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple, Self

from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import WITH_RESULT, ImportedResult, Trial
from sweeplet.results.ranking import average_losses
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search import Observation, Point, Score, sum_violations, value_key
from sweeplet.search_space import build_space


@dataclass(frozen=True, kw_only=True, slots=True)
class Imported:
    name: str
    origin: str
    point: Point
    result: ImportedResult
    observation: Observation | None
    """None until the operator has written the Trial's status."""

    @classmethod
    def of(cls, trial: Trial, result: ImportedResult, spec: ExperimentSpec) -> Self:
        is_written = trial.status.phase in WITH_RESULT
        return cls(
            name=trial.metadata.name,
            origin=trial.spec.imported_from or "",
            point=trial.spec.parameters,
            result=result,
            observation=_build_observation(trial, result, spec) if is_written else None,
        )


def list_observations(imported: Iterable[Imported], *, repeats: int) -> list[Observation]:
    """They are numbered below 0, to come before the trials. With repeats a point has its mean."""
    groups: dict[Hashable, list[Observation]] = defaultdict(list)
    for each in sorted(imported, key=attrgetter("name")):
        if each.observation and each.observation.losses:
            groups[value_key(each.point) if repeats > 1 else each.name].append(each.observation)
    return [
        replace(
            seeds[0],
            number=number,
            losses=average_losses(seed.losses for seed in seeds),
            violations=tuple(map(max, zip(*(seed.violations for seed in seeds), strict=True))),
        )
        for number, seeds in enumerate(groups.values(), start=-len(groups))
    ]


class ImportedPoint(NamedTuple):
    loss: float
    """The first objective. With repeats, the mean of the point's results."""
    name: str
    point: Point


def rank_imported(imported: Iterable[Imported], spec: ExperimentSpec) -> list[ImportedPoint]:
    """Rank the feasible results of full training that lie in the present space, the best first."""
    top = spec.fidelity.max if spec.fidelity else 0
    groups: dict[Hashable, list[tuple[Imported, Observation]]] = defaultdict(list)
    for each in sorted(imported, key=attrgetter("name")):
        is_whole = not each.result.pruned and (each.result.fidelity or top) >= top
        if is_whole and each.observation and each.observation.losses:
            key = value_key(each.point) if spec.search.repeats > 1 else each.name
            groups[key].append((each, each.observation))
    ranked, space = [], build_space(spec)
    for seeds in groups.values():
        first, point = seeds[0][0], space.place(seeds[0][0].point)
        if point is not None and not any(sum_violations(o.violations) for _, o in seeds):
            loss = average_losses(o.losses for _, o in seeds)[0]
            ranked.append(ImportedPoint(loss, first.name, space.typed(point)))
    return sorted(ranked, key=attrgetter("loss"))


def _build_observation(trial: Trial, result: ImportedResult, spec: ExperimentSpec) -> Observation:
    observation = TrialSummary.of(trial, spec, b"").observation
    if not (spec.scheduler and spec.fidelity and observation.losses):
        return observation
    objective, reached = spec.objectives[0], result.fidelity or spec.fidelity.max
    if observation.scores is not None:  # Its rungs hold only the first objective.
        scores = {reached: Score(observation.losses, observation.violations)}
        rungs = {reached: observation.losses[0]}
        return replace(observation, fidelity=reached, rungs=rungs, scores=scores)
    rungs = {r.fidelity: objective.loss(r.value) for r in result.rungs or ()}
    return replace(observation, fidelity=reached, rungs=rungs | {reached: observation.losses[0]})
