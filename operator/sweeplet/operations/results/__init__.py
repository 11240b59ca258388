"""Trials as a table, and as an Optuna study."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sweeplet.api.experiment import Best, Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import INACTIVE, WITH_RESULT, Curve, Phase, Trial
from sweeplet.formatting import as_text
from sweeplet.operations.cluster.lookup import require_best
from sweeplet.operations.errors import SweepletError
from sweeplet.results.constraints import collect_values, explain_infeasible, measure_violations
from sweeplet.results.explored_space import widen_parameters
from sweeplet.results.ranking import find_infeasible, rank_trials
from sweeplet.results.trial_summary import TrialSummary, find_reached_fidelity
from sweeplet.search import Choice, Dimension, Float
from sweeplet.search_space import build_space

if TYPE_CHECKING:
    import optuna

_FIRST = ("number", "trial", "phase", "value")
_LAST = (
    *("seed", "fidelity", "attempts", "disruptions", "started", "finished", "seconds"),
    *("reason", "cause", "message", "checkpoint", "step"),
)


def list_columns(experiment: Experiment, trials: Sequence[Trial]) -> list[str]:
    """The prefixes keep a parameter called `seed` apart from the trial's own."""
    declared = (parameter.name for parameter in experiment.spec.parameters)
    used = (name for trial in trials for name in trial.spec.parameters)
    parameters = [f"params.{name}" for name in dict.fromkeys([*declared, *used])]
    metrics = [f"metrics.{name}" for name in experiment.spec.metric_names]
    feasible = ["feasible"] if experiment.spec.constraints else []
    means = ["mean", "std", "seeds"] if _has_means(experiment) else []
    origins = ["importedFrom"] if any(trial.is_imported for trial in trials) else []
    return [*_FIRST, *parameters, *metrics, *feasible, *_LAST, *means, *origins]


def _has_means(experiment: Experiment) -> bool:
    return experiment.spec.search.repeats > 1 and bool(experiment.spec.objectives)


def _list_means(experiment: Experiment, trials: Sequence[Trial]) -> dict[int, Json]:
    """For each trial, the first objective over the seeds of its point."""
    means: dict[int, Json] = {}
    for result in rank_trials(experiment, trials) if _has_means(experiment) else ():
        mean = experiment.spec.objectives[0].loss(result.losses[0])
        cells = {"mean": mean, "std": result.deviation, "seeds": result.seeds}
        means |= dict.fromkeys(result.trials, cells)
    return means


def build_rows(experiment: Experiment, trials: Sequence[Trial]) -> list[Json]:
    space, names = build_space(experiment.spec), list_columns(experiment, trials)
    table, means = [], _list_means(experiment, trials)
    for trial in trials:
        cells = _fixed_cells(trial) | {"step": _find_step(experiment, trial)}
        cells |= {f"params.{k}": v for k, v in space.complete(trial.spec.parameters).items()}
        cells |= {f"metrics.{k}": v for k, v in (trial.status.metrics or {}).items()}
        if trial.status.phase in WITH_RESULT:
            cells["feasible"] = not explain_infeasible(experiment.spec, trial.status)
        cells |= means.get(trial.spec.number, {})
        table.append({name: cells.get(name) for name in names})
    return table


def _find_step(experiment: Experiment, trial: Trial) -> int | None:
    if experiment.spec.fidelity and trial.status.phase in WITH_RESULT:
        return find_reached_fidelity(trial.status, experiment.spec)
    return trial.status.step


def _fixed_cells(trial: Trial) -> Json:
    status, failure = trial.status, trial.status.failure
    last = status.attempts[-1] if status.attempts else None
    runs = [(a.started_at, a.finished_at) for a in status.attempts if a.started_at]
    finished = last.finished_at if last and status.phase in INACTIVE else None
    return {
        "number": trial.spec.number,
        "trial": trial.metadata.name,
        "phase": status.phase.value,
        "value": status.value,
        "importedFrom": trial.spec.imported_from,
        "seed": last.seed if last else None if trial.is_imported else trial.spec.seed,
        "fidelity": status.fidelity,
        "attempts": status.counters.attempts,
        "disruptions": status.counters.disruptions,
        "started": runs[0][0].isoformat() if runs else None,
        "finished": finished.isoformat() if finished else None,
        "seconds": round(sum((end - start).total_seconds() for start, end in runs if end)),
        "reason": failure.reason if failure else None,
        "cause": failure.cause if failure else None,
        "message": (failure.message if failure else status.message) or None,
        "checkpoint": status.checkpoint.path if status.checkpoint else None,
    }


def find_curves(experiment: Experiment, trial: Trial) -> dict[str, Curve]:
    """By metric. A trial that an earlier release ran has only the first metric's."""
    first = zip(experiment.spec.metric_names, [trial.status.curve], strict=False)
    return {name: curve for name, curve in first if curve} | (trial.status.other_curves or {})


def find_best(experiment: Experiment) -> Best:
    """With the defaults of the parameters that were added after it ran."""
    best = require_best(experiment)
    return best.but(parameters=build_space(experiment.spec).complete(best.parameters))


def build_study(experiment: Experiment, trials: Sequence[Trial]) -> "optuna.Study":
    import optuna
    from optuna.trial import TrialState

    name, spec, space = experiment.metadata.name, experiment.spec, build_space(experiment.spec)
    if not spec.objectives:
        raise SweepletError(f"{name} has no objective, which a study needs. Use dataframe()")
    directions = [optuna.study.StudyDirection[o.direction.name] for o in spec.objectives]
    result = optuna.create_study(study_name=name, directions=directions)
    explored = build_space(widen_parameters(spec, trials))
    dimensions = {d.name: (d, _distribution(d)) for d in explored.dimensions}
    ranked = rank_trials(experiment, trials)
    level = (ranked[0].fidelity, ranked[0].seeds) if ranked else (0, 0)
    infeasible = find_infeasible(spec, (TrialSummary.of(t, spec, b"") for t in trials))
    results = {number: each for each in ranked + infeasible for number in each.trials}
    misses = {
        t.spec.number: measure_violations(spec, collect_values(spec, t.status)) for t in trials
    }
    for trial in (t for t in trials if t.status.phase in WITH_RESULT | {Phase.FAILED}):
        status, point = trial.status, space.complete(trial.spec.parameters)
        values = None if status.value is None else list(status.values or [status.value])
        found, violations = results.get(trial.spec.number), misses[trial.spec.number]
        if found and _has_means(experiment):
            values = [o.loss(loss) for o, loss in zip(spec.objectives, found.losses, strict=True)]
            violations = tuple(map(max, zip(*(misses[n] for n in found.trials), strict=True)))
        # Optuna goes by the value alone, so less training or fewer seeds must not compete.
        competes = found and (found.fidelity, found.seeds) >= level
        is_complete = competes and status.phase is Phase.SUCCEEDED
        state = TrialState.COMPLETE if is_complete else TrialState.PRUNED
        if status.phase is Phase.FAILED:
            state, values = TrialState.FAIL, None
        curve = status.curve.points if status.curve else ()
        result.add_trial(
            optuna.trial.create_trial(
                state=state,
                values=values,
                params={key: _param(*dimensions[key], value) for key, value in point.items()},
                distributions={key: dimensions[key][1] for key in point},
                intermediate_values=dict(curve),
                user_attrs={"trial": trial.metadata.name, "metrics": status.metrics or {}},
                # Optuna's best trial is the best of those that have no violation here.
                system_attrs={"constraints": violations} if violations else None,
            )
        )
    return result


def _distribution(dimension: Dimension) -> Any:
    from optuna import distributions

    if isinstance(dimension, Choice):
        values: Sequence[Any] = dimension.values
        # Optuna takes only scalars, and cannot tell true from 1.
        if any(isinstance(v, list | dict) for v in values) or len(set(values)) < len(values):
            values = [as_text(value) for value in values]
        return distributions.CategoricalDistribution(values)
    low, log = dimension.low, dimension.log
    high = dimension.at(dimension.count - 1) if dimension.count else dimension.high
    if isinstance(dimension, Float):
        return distributions.FloatDistribution(low, high, log=log, step=dimension.step)
    return distributions.IntDistribution(int(low), int(high), log=log, step=dimension.step)


def _param(dimension: Dimension, distribution: Any, value: Any) -> Any:
    return distribution.choices[dimension.index(value)] if isinstance(dimension, Choice) else value
