"""`status.best` and the Pareto front. Deleting a Trial takes it out of neither.

The order itself is in `results/ranking.py`.
"""

from collections.abc import Sequence
from dataclasses import replace

from sweeplet.api.experiment import Best, BetterImport, FrontMember
from sweeplet.api.names import trial_name
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.ranking import (
    find_deleted_best,
    has_deleted_seed,
    parse_trial_number,
    rank_key,
)
from sweeplet.results.trial_index import MAX_FRONT
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.results.versions import Versions
from sweeplet.search import Observation, TrialState, pareto_front
from sweeplet.search.repeats import first_trial


def find_best(snapshot: Snapshot) -> Best | None:
    """Return the best result, which is the stored one if a deleted Trial had a better value."""
    experiment, spec = snapshot.experiment, snapshot.experiment.spec
    if not spec.objectives:
        return None
    result = snapshot.index.best_result
    stored = experiment.status.observed_best
    deleted = stored and find_deleted_best(experiment, _list_seeds(snapshot, stored.trial))
    if deleted and (result is None or rank_key(deleted) <= rank_key(result)):
        return experiment.status.observed_best
    if result is None:
        return None
    trial, repeated = snapshot.trial(result.number), spec.search.repeats > 1
    rung = spec.fidelity and result.fidelity
    step = result.step or rung
    return Best(
        trial=trial.metadata.name,
        value=spec.objectives[0].loss(result.losses[0]),
        parameters=trial.spec.parameters,
        checkpoint=trial.status.checkpoint,
        version=_find_version(snapshot, result.number),
        fidelity=step,
        rung=None if rung == step else rung,
        repeats=result.seeds if repeated else None,
        standard_deviation=result.deviation,
    )


def _find_version(snapshot: Snapshot, number: int) -> str | None:
    """Return the version that a result counts as, by which it is outdated if its Trial is gone."""
    summary = snapshot.index.get(number)
    known = summary.provenance if summary else None
    return (known.reinstated_under or known.first) if known else None


def _get_rung(best: Best | None) -> int | None:
    return (best.rung or best.fidelity or 0) if best else None


def find_pareto_front(snapshot: Snapshot, best: Best | None) -> tuple[FrontMember, ...]:
    """Return the front. Under a scheduler, only results at the best one's rung are on it."""
    experiment, spec = snapshot.experiment, snapshot.experiment.spec
    if len(spec.objectives) < 2:
        return ()

    def apply_directions(values: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(o.loss(v) for o, v in zip(spec.objectives, values, strict=False))

    live, stored = snapshot.index.front, experiment.status.pareto_front
    if spec.scheduler:
        result, rung = snapshot.index.best_result, _get_rung(best)
        live = live if result and result.fidelity == rung else []
        stored = stored if _get_rung(experiment.status.best) == rung else ()
    first_trials = ((each, _name_point(snapshot, each.number)) for each in live)
    candidates = {number: replace(each, number=number) for each, number in first_trials}
    versions = {number: _find_version(snapshot, number) for number in candidates}
    is_outdated = Versions(experiment.status.versions).is_outdated
    for member in (each for each in stored if not is_outdated(each.version)):
        number = parse_trial_number(member.trial)
        if has_deleted_seed(experiment, _list_seeds(snapshot, member.trial), number):
            versions[number] = member.version
            losses = apply_directions(member.values)
            candidates[number] = Observation(
                number=number, point={}, state=TrialState.DONE, losses=losses
            )
    history = [candidates[number] for number in sorted(candidates)]
    return tuple(
        FrontMember(
            trial=trial_name(experiment.metadata.name, number),
            values=apply_directions(candidates[number].losses),
            version=versions[number],
        )
        for number in pareto_front(history, limit=MAX_FRONT)
    )


def _name_point(snapshot: Snapshot, point: int) -> int:
    """Return the number that a point goes by: that of its first trial, or of a stand-in."""
    first = first_trial(point, snapshot.experiment.spec.first_repeats)
    return next((each.number for each in snapshot.index.points.list_counted(point)), first)


def _list_seeds(snapshot: Snapshot, trial: str) -> Sequence[TrialSummary]:
    return snapshot.index.points.list_seeds(snapshot.index.points.find(parse_trial_number(trial)))


def find_better_import(snapshot: Snapshot, best: Best | None) -> BetterImport | None:
    """Return the imported result that beats the best trial. It is never best itself."""
    if (found := snapshot.index.best_import) is None:
        return None
    objective = snapshot.experiment.spec.objectives[0]
    if best and objective.loss(best.value) <= found.loss:
        return None
    return BetterImport(
        trial=found.name, value=objective.loss(found.loss), parameters=dict(found.point)
    )
