"""Imported results. Their Trials have no number, so no budget or scheduler counts them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple, Self

from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import WITH_RESULT, ImportedResult, Trial
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search import Observation, Point, Score, sum_violations, value_key
from sweeplet.search.repeats import merge_seeds
from sweeplet.search_space import build_space


@dataclass(frozen=True, kw_only=True, slots=True)
class Imported:
    name: str
    origin: str
    point: Point
    result: ImportedResult
    observation: Observation | None
    """None until the operator has written the Trial's status."""

    @property
    def withdrawn(self) -> bool:
        return bool(self.observation and self.observation.withdrawn)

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
    """Return the results as a sampler sees them, numbered below 0 to come before the trials."""
    points = _merge_by_point(imported, repeats)
    return [replace(each, number=n) for n, (_, each) in enumerate(points, start=-len(points))]


class ImportedPoint(NamedTuple):
    loss: float
    """The first objective. With repeats, the mean of the point's results."""
    name: str
    point: Point
    key: Hashable
    """The `value_key` of the point."""


def rank_imported(imported: Iterable[Imported], spec: ExperimentSpec) -> list[ImportedPoint]:
    """Rank the feasible results of full training that lie in the present space, the best first."""
    top, space = spec.fidelity.max if spec.fidelity else 0, build_space(spec)
    whole = (i for i in imported if not i.result.pruned and (i.result.fidelity or top) >= top)
    ranked = [
        ImportedPoint(each.losses[0], name, space.typed(point), value_key(point))
        for name, each in _merge_by_point(whole, spec.search.repeats)
        if (point := space.place(each.point)) is not None and not sum_violations(each.violations)
    ]
    return sorted(ranked, key=attrgetter("loss"))


def _merge_by_point(imported: Iterable[Imported], repeats: int) -> list[tuple[str, Observation]]:
    """Return each result with its name. With repeats, a point has the mean, and its first name."""
    groups: dict[Hashable, tuple[str, list[Observation]]] = {}
    for each in sorted(imported, key=attrgetter("name")):
        if each.observation and each.observation.losses:
            key = value_key(each.point) if repeats > 1 else each.name
            groups.setdefault(key, (each.name, []))[1].append(each.observation)
    return [
        (name, replace(seeds[0], **merge_seeds(seeds)._asdict())) for name, seeds in groups.values()
    ]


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
