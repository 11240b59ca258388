"""Every trial as a row. Rows are lists, not objects, since there may be tens of thousands."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from sweeplet.api.attempt import Attempt
from sweeplet.api.model import Json
from sweeplet.api.search import Direction, Objective, Parameter
from sweeplet.api.trial import WITH_RESULT, Phase, Trial
from sweeplet.formatting import as_text
from sweeplet.report.failures import collect_excerpts
from sweeplet.report.plots.timeline import group_ranks, name_ranks
from sweeplet.report.results import Results
from sweeplet.results.constraints import explain_infeasible
from sweeplet.results.hours import Resource, find_trial_usage, list_resources
from sweeplet.results.ranking import has_means, is_mean
from sweeplet.results.versions import Versions, describe_standing, has_several_versions
from sweeplet.search import Point
from sweeplet.terminal_text import one_line

_MAX_NODES = 8
_MAX_TEXT = 300
_MAX_EXACT = 2**53

Cell = str | float | None


class _Column(NamedTuple):
    title: str
    kind: str
    """How cells.js shows it."""
    cell: Callable[[Trial], Cell]
    descending: bool = False
    """Whether a first click sorts downwards, to put the best on top."""
    exact: Mapping[str, str] | None = None
    """Only a parameter has this: the whole value behind each label in its cells."""


def build_table(results: Results, now: datetime) -> Json:
    points = {t.spec.number: results.space.complete(t.spec.parameters) for t in results.trials}
    ruled_out = _explain_ruled_out(results)
    columns = [
        _Column("Trial", "trial", lambda trial: trial.spec.number),
        _Column("Phase", "phase", lambda trial: trial.status.phase),
        *_rank_columns(results),
        *_metrics(results),
        *(_parameter(results, each, points) for each in results.spec.parameters),
        *([_Column("Parent", "exact", _parent)] if results.spec.breeds else []),
        *_version_columns(results),
        _Column("Attempts", "exact", lambda trial: trial.status.counters.attempts, True),
        _Column("Time", "seconds", lambda trial: _training_seconds(trial, now), True),
        *map(_hours, list_resources(results.experiment, results.trials)[:1]),
        _Column("Seed", "exact", _seed),
        _Column("Message", "message", lambda trial: _message(trial, ruled_out)),
    ]
    return {
        "columns": [
            {"title": c.title, "kind": c.kind, "descending": c.descending, "exact": c.exact}
            for c in columns
        ],
        "sortBy": 2 if results.spec.objectives else 0,
        "excerpts": collect_excerpts(results.trials),
        "rows": [
            [
                *(column.cell(trial) for column in columns),
                [_attempt(attempt, now) for attempt in trial.status.attempts],
            ]
            for trial in results.trials
        ],
    }


def _rank_columns(results: Results) -> Iterator[_Column]:
    spec = results.spec
    ranked = {n: (i, r) for i, r in enumerate(results.ranked, 1) for n in r.trials}
    if spec.objectives[1:]:
        front = {n: "front" for result in results.front for n in result.trials}
        yield _Column("Pareto", "text", lambda trial: front.get(trial.spec.number))
    elif spec.objectives:
        ranks = {number: rank for number, (rank, _) in ranked.items()}
        yield _Column("Rank", "exact", lambda trial: ranks.get(trial.spec.number))
    if has_means(results.experiment):
        averaged = {number: each for number, (_, each) in ranked.items() if is_mean(spec, each)}
        means = {number: results.value(result) for number, result in averaged.items()}
        first = spec.objectives[0]
        yield _Column(
            f"Mean {first.metric}",
            "value",
            lambda t: means.get(t.spec.number),
            _is_maximized(first),
        )
        deviations = {number: result.deviation for number, result in averaged.items()}
        yield _Column("Std. dev.", "value", lambda trial: deviations.get(trial.spec.number))
        seeds = {number: result.seeds for number, result in averaged.items()}
        yield _Column("Seeds", "exact", lambda trial: seeds.get(trial.spec.number), True)
    if spec.scheduler and spec.fidelity:
        reached = {number: r.step for number, (_, r) in ranked.items() if not r.is_confirmed}

        def fidelity(trial: Trial) -> Cell:
            under_way = trial.status.phase in (Phase.PENDING, Phase.RUNNING, Phase.STOPPING)
            step = trial.status.step
            return step if under_way else reached.get(trial.spec.number, step)

        yield _Column(spec.fidelity.name, "exact", fidelity, True)


def _version_columns(results: Results) -> Iterator[_Column]:
    if has_several_versions(results.experiment, results.trials):
        versions = Versions(results.experiment.status.versions)
        yield _Column("Version", "text", lambda trial: versions.label(trial.status))
    if any(map(describe_standing, results.trials)):
        yield _Column("Note", "text", lambda trial: describe_standing(trial) or None)


def _metrics(results: Results) -> Iterator[_Column]:
    objectives = results.spec.objectives

    def column(index: int, name: str) -> _Column:
        def cell(trial: Trial) -> Cell:
            status = trial.status
            # What a trial reported before it failed is no result, and must not sort as one.
            if status.phase in (Phase.FAILED, Phase.CANCELLED):
                return None
            if index >= len(objectives):
                return (status.metrics or {}).get(name)
            return next(iter((status.values or (status.value,))[index:]), None)

        return _Column(
            name, "value", cell, index < len(objectives) and _is_maximized(objectives[index])
        )

    return (column(index, name) for index, name in enumerate(results.spec.metric_names))


def _is_maximized(objective: Objective) -> bool:
    return objective.direction is Direction.MAXIMIZE


def _parameter(results: Results, parameter: Parameter, points: Mapping[int, Point]) -> _Column:
    def cell(trial: Trial) -> Cell:
        if parameter.name not in (point := points[trial.spec.number]):
            return None
        value = point[parameter.name]
        if isinstance(value, float) or (type(value) is int and abs(value) <= _MAX_EXACT):
            return value
        return results.label(parameter.name, value)

    kinds = {"Float": "value", "Int": "exact", "Choice": "text"}
    exact = {results.label(parameter.name, v): as_text(v) for v in parameter.values or ()}
    return _Column(parameter.name, kinds[parameter.type], cell, exact=exact)


def _hours(resource: Resource) -> _Column:
    def cell(trial: Trial) -> Cell:
        return float(f"{resource.of(find_trial_usage(trial)):.3g}") or None

    return _Column(resource.label, "value", cell, True)


def _seed(trial: Trial) -> int:
    return trial.status.attempts[-1].seed if trial.status.attempts else trial.spec.seed


def _parent(trial: Trial) -> Cell:
    return trial.spec.parent.number if trial.spec.parent else None


def _explain_ruled_out(results: Results) -> dict[int, str]:
    """Return the reason for each trial whose point has no rank because of another of its seeds."""
    spec = results.spec
    reasons: dict[int, str] = {}
    ranked = {number for result in results.ranked for number in result.trials}
    for trial in results.trials if spec.objectives else ():
        number, status = trial.spec.number, trial.status
        if number in ranked or status.phase not in WITH_RESULT or describe_standing(trial):
            continue
        diverged = f"{spec.objectives[0].metric} is not a finite number" * (status.value is None)
        if why := explain_infeasible(spec, status) or diverged:
            others = results.list_seeds(number) - {number} - ranked
            reasons |= dict.fromkeys(others, f"Trial {number} rules out this point. {why}")
    return reasons


def _message(trial: Trial, ruled_out: Mapping[int, str]) -> Cell:
    reason = ruled_out.get(trial.spec.number) if trial.status.phase in WITH_RESULT else None
    return one_line(". ".join(filter(None, [trial.status.message, reason])), _MAX_TEXT) or None


def _seconds(attempt: Attempt, now: datetime) -> int | None:
    if attempt.started_at is None:
        return None
    return max(0, round(((attempt.finished_at or now) - attempt.started_at).total_seconds()))


def _training_seconds(trial: Trial, now: datetime) -> int | None:
    spans = [span for a in trial.status.attempts if (span := _seconds(a, now)) is not None]
    return sum(spans) if spans else None


def _attempt(attempt: Attempt, now: datetime) -> list[Cell]:
    outcome = attempt.outcome or ("Running" if attempt.started_at else "Pending")
    message = one_line(attempt.message, _MAX_TEXT)
    nodes = attempt.node
    if attempt.ranks:
        lines = [f"{node}: {name_ranks(ranks)}" for node, ranks in group_ranks(attempt).items()]
        rest = len(lines) - _MAX_NODES
        nodes = "\n".join(lines[:_MAX_NODES]) + (f"\nand {rest} more" if rest > 0 else "")
    return [attempt.number, attempt.trigger, outcome, nodes, _seconds(attempt, now), message]
