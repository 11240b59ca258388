"""Results from Katib's Trials, as `kubectl get trials.kubeflow.org -o json` prints them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from sweeplet.api.search import MAX_FIDELITY, Direction, Objective, Take
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import MAX_IMPORTED_RUNGS, ImportedResult, ImportedRung
from sweeplet.convert.common import GENERATION_FIDELITY, REPORT_COUNT_FIDELITY, choose_names
from sweeplet.operations.add import cells
from sweeplet.operations.add.katib_trials import KatibTrial
from sweeplet.operations.add.table import Table
from sweeplet.operations.errors import SweepletError
from sweeplet.results.earlier_results import EarlierResult, LeftOut, Row
from sweeplet.search import Space, has_default, value_key
from sweeplet.search_space import build_space

# Several conditions can hold at once, and the first of these decides.
_NO_RESULT = {
    "Killed": "it was killed",
    "Failed": "it failed",
    "EarlyStopped": "it was stopped early, and Katib does not record how far it had trained",
    "Succeeded": None,
    "MetricsUnavailable": "Katib got no metrics from it",
}


class _Names(NamedTuple):
    """Katib's names, by Sweeplet's. A parameter and a metric may both be called `loss`."""

    parameters: dict[str, str]
    """With the fidelity, if it is one of Katib's parameters."""
    metrics: dict[str, str]


def read_trials(
    name: str, trials: Sequence[KatibTrial], spec: ExperimentSpec, renamed: Mapping[str, str]
) -> Table:
    """Read the trials of one Katib experiment. `renamed` has Katib's names, by Sweeplet's."""
    space = build_space(spec)
    names = _match_names(name, trials, spec, space, renamed)
    rows: list[Row] = []
    for trial in trials:
        try:
            rows.append(_read_trial(trial, names, spec, space))
        except ValueError as error:
            rows.append(LeftOut(trial.metadata.name, str(error)))
    warnings = tuple(dict.fromkeys(_list_differences(trials, names, spec, renamed)))
    return Table(list(_merge_promotions(rows, spec)), names.metrics | names.parameters, warnings)


def _match_names(
    name: str,
    trials: Sequence[KatibTrial],
    spec: ExperimentSpec,
    space: Space,
    renamed: Mapping[str, str],
) -> _Names:
    """Return Katib's name for each parameter, metric and fidelity that its trials have."""
    assigned = sorted({each for trial in trials for each in trial.assignments})
    measured = sorted({each for trial in trials for each in trial.metric_names})
    # `import` numbers names that clash in the manifest's order, which a Trial does not keep.
    forwards, backwards = choose_names(assigned), choose_names(assigned[::-1])
    converted = {new: old for old, new in forwards.items() if backwards[old] == new}
    wanted = [d.name for d in space.dimensions]
    if spec.fidelity:
        wanted.append(spec.fidelity.name)
        if resources := [each for each in assigned if each.lstrip("-") == spec.fidelity.name]:
            converted[spec.fidelity.name] = resources[0]
    names = _Names(
        {own: old for own in wanted if (old := renamed.get(own, converted.get(own))) in assigned},
        {own: old for own in spec.metric_names if (old := renamed.get(own, own)) in measured},
    )
    for own, old in renamed.items():
        if own not in (known := [*wanted, *spec.metric_names]):
            raise SweepletError(f"--column: {own} is none of {', '.join(known)}")
        if old and own not in names.parameters | names.metrics:
            raise SweepletError(f"--column: the trials in {name} have no {old}")
    # With no parameter at all, defaults would file every result under one point.
    may_default = any(d.name in names.parameters for d in space.dimensions)
    needed = [d.name for d in space.dimensions if not (d.when or (has_default(d) and may_default))]
    missing = [each for each in needed if each not in names.parameters]
    if missing := missing + [each for each in spec.judged_metrics if each not in names.metrics]:
        raise SweepletError(
            f"the trials in {name} have no {', '.join(missing)}. Give Katib's name for it with "
            f"--column {missing[0]}=NAME. They have: {', '.join([*assigned, *measured])[:400]}"
        )
    return names


def _read_trial(
    trial: KatibTrial, names: _Names, spec: ExperimentSpec, space: Space
) -> EarlierResult:
    if why := next((w for c, w in _NO_RESULT.items() if trial.holds(c)), "it has not ended"):
        raise ValueError(why)
    if trial.has_parent:
        raise ValueError("it began from another trial's checkpoint")
    assigned, point, name = trial.assignments, {}, ""
    # Under PBT, a trial that has no parent has trained for one generation.
    unit, reached = (GENERATION_FIDELITY, 1) if trial.is_pbt else (None, None)
    try:
        for dimension in space.dimensions:
            if (title := names.parameters.get(name := dimension.name)) in assigned:
                point[name] = cells.read_value(assigned[title], dimension, ".")
        if spec.fidelity and (title := names.parameters.get(name := spec.fidelity.name)):
            unit, reached = name, round(cells.read_number(assigned.get(title, ""), "."))
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    is_short = bool(spec.fidelity and reached is not None and reached < spec.fidelity.max)
    if reached is not None and reached < 1:
        raise ValueError(f"it trained only to {unit} {reached}")
    result = ImportedResult(
        metrics=_read_metrics(trial, names.metrics, spec),
        fidelity=reached and min(reached, MAX_FIDELITY),
        pruned=trial.is_pbt or is_short or None,
    )
    return EarlierResult(trial.metadata.name, point, result, unit=unit)


def _read_metrics(
    trial: KatibTrial, titles: Mapping[str, str], spec: ExperimentSpec
) -> dict[str, float]:
    """Return the finite values that this search would have taken from the same reports.

    Katib keeps each metric's `min`, `max` and `latest`, so its own strategy need not be followed.
    """
    strategies = {objective.metric: _find_strategy(objective) for objective in spec.objectives}
    found = {metric.name: metric for metric in trial.status.observation.metrics}
    metrics = {}
    for name in spec.metric_names:
        if metric := found.get(titles.get(name, "")):
            with suppress(ValueError):
                metrics[name] = float(getattr(metric, strategies.get(name, "latest")))
    return {name: value for name, value in metrics.items() if math.isfinite(value)}


def _find_strategy(objective: Objective) -> str:
    """Return Katib's word for the report that is this objective's value."""
    if objective.take is Take.LAST:
        return "latest"
    return "min" if objective.direction is Direction.MINIMIZE else "max"


def _merge_promotions(rows: Sequence[Row], spec: ExperimentSpec) -> Iterator[Row]:
    """Make one result of a point's rungs. Katib's Hyperband runs a new trial for each."""
    results = [r for r in rows if isinstance(r, EarlierResult) and r.result.fidelity]
    by_point: dict[object, dict[int, EarlierResult]] = {}
    for each in results:
        by_point.setdefault(value_key(each.point), {})[each.result.fidelity or 0] = each
    metric = spec.objectives[0].metric if spec.objectives else ""
    for row in rows:
        if isinstance(row, LeftOut) or not row.result.fidelity:
            yield row
            continue
        runs = by_point[value_key(row.point)]
        rungs = [
            ImportedRung(fidelity=fidelity, value=run.result.metrics[metric])
            for fidelity, run in sorted(runs.items())
            if metric in run.result.metrics
        ]
        if rungs and row.result.fidelity < rungs[-1].fidelity:
            further = runs[rungs[-1].fidelity].label
            yield LeftOut(row.label, f"{further} trained its point further, and has it as a rung")
        else:
            earlier = tuple(rungs[:-1])[-MAX_IMPORTED_RUNGS:] or None
            yield row._replace(result=row.result.but(rungs=earlier), ranked_by=metric)


def _list_differences(
    trials: Sequence[KatibTrial],
    names: _Names,
    spec: ExperimentSpec,
    renamed: Mapping[str, str],
) -> Iterator[str]:
    """Say where these results may rank otherwise here than they did in Katib."""
    for theirs in (trial.spec.objective for trial in trials):
        for ours in spec.objectives:
            name, strategy = ours.metric, _find_strategy(ours)
            if names.metrics[name] != theirs.objective_metric_name:
                continue
            if theirs.type != (direction := ours.direction.lower()):
                yield f"Katib was to {theirs.type} {name}, and this search is to {direction} it."
            if theirs.strategy != strategy:
                yield (
                    f"Katib ranked trials by their {theirs.strategy} {name}. Their {strategy} is "
                    f"read, since this search has take: {ours.take}."
                )
    values = Counter(name for name, _ in {i for t in trials for i in t.assignments.items()})
    if dropped := sorted(n for n in values.keys() - names.parameters.values() if values[n] > 1):
        yield (
            f"Katib also varied {', '.join(dropped)}, which this search lacks. "
            "The results are compared as if that made no difference."
        )
    known = {REPORT_COUNT_FIDELITY, *names.parameters, *renamed}
    if spec.fidelity and spec.fidelity.name not in known and not any(t.is_pbt for t in trials):
        yield (
            f"The trials have no parameter {spec.fidelity.name}, so each counts as fully trained. "
            f"Name one with --column {spec.fidelity.name}=NAME."
        )
