"""Results as an Optuna study."""

from collections.abc import Sequence
from typing import Any

import optuna
from optuna import distributions
from optuna.trial import TrialState

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import WITH_RESULT, Phase, Trial
from sweeplet.formatting import as_text
from sweeplet.operations.errors import SweepletError
from sweeplet.results.constraints import collect_values, measure_violations
from sweeplet.results.explored_space import widen_parameters
from sweeplet.results.ranking import find_infeasible, has_means, rank_trials
from sweeplet.results.stand_ins import select_counted
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.search import Choice, Dimension, Float
from sweeplet.search_space import build_space


def build_study(experiment: Experiment, trials: Sequence[Trial]) -> optuna.Study:
    name, spec, space = experiment.metadata.name, experiment.spec, build_space(experiment.spec)
    if not spec.objectives:
        raise SweepletError(f"{name} has no objective, which a study needs. Use dataframe()")
    directions = [optuna.study.StudyDirection[o.direction.name] for o in spec.objectives]
    result = optuna.create_study(study_name=name, directions=directions)
    explored = build_space(widen_parameters(spec, trials))
    dimensions = {d.name: (d, _distribution(d)) for d in explored.dimensions}
    ranked = rank_trials(experiment, trials)
    level = (ranked[0].fidelity, ranked[0].seeds) if ranked else (0, 0)
    infeasible = find_infeasible(
        spec, select_counted([TrialSummary.of(t, spec, b"") for t in trials])
    )
    results = {number: each for each in ranked + infeasible for number in each.trials}
    misses = {
        t.spec.number: measure_violations(spec, collect_values(spec, t.status)) for t in trials
    }
    for trial in (t for t in trials if t.status.phase in WITH_RESULT | {Phase.FAILED}):
        if trial.status.withdrawn:  # A sampler would learn even from a pruned one.
            continue
        status, point = trial.status, space.complete(trial.spec.parameters)
        values = None if status.value is None else list(status.values or [status.value])
        found, violations = results.get(trial.spec.number), misses[trial.spec.number]
        if found and has_means(experiment):
            values = [o.loss(loss) for o, loss in zip(spec.objectives, found.losses, strict=True)]
            violations = tuple(map(max, zip(*(misses[n] for n in found.trials), strict=True)))
        # Optuna goes by the value alone, so less training, fewer seeds or luck must not compete.
        competes = found and (found.fidelity, found.seeds) >= level
        competes = competes and found and found.is_confirmed == any(experiment.status.confirmed)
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
