"""`results`: one row for each trial."""

from collections.abc import Sequence

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import INACTIVE, WITH_RESULT, Curve, Trial
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment, list_all_trials
from sweeplet.results.constraints import explain_infeasible
from sweeplet.results.earlier_results import (
    LeftOut,
    leave_out_partial_points,
    list_rows,
    read_trial,
)
from sweeplet.results.hours import RESOURCES, Resource, find_trial_usage, list_resources
from sweeplet.results.ranking import has_means, is_mean, rank_trials
from sweeplet.results.trial_summary import find_reached_fidelity
from sweeplet.results.versions import Versions, has_several_versions
from sweeplet.search_space import build_space

_FIRST = ("number", "trial", "phase", "value")
_LAST = (
    *("seed", "fidelity", "attempts", "disruptions", "started", "finished", "seconds"),
    *("reason", "cause", "message", "checkpoint", "step"),
)


def read_results(caller: Caller, name: str | None) -> tuple[Experiment, list[Trial]]:
    """Return the Experiment, and its Trials by number followed by its imported results."""
    experiment = find_experiment(caller.source, name)
    return experiment, list_all_trials(caller.source, experiment)


def list_columns(experiment: Experiment, trials: Sequence[Trial]) -> list[str]:
    """Return the columns' names. Prefixes keep a parameter called `seed` apart from the seed."""
    declared = (parameter.name for parameter in experiment.spec.parameters)
    used = (name for trial in trials for name in trial.spec.parameters)
    parameters = [f"params.{name}" for name in dict.fromkeys([*declared, *used])]
    metrics = [f"metrics.{name}" for name in experiment.spec.metric_names]
    feasible = ["feasible"] if experiment.spec.constraints else []
    means = ["mean", "std", "seeds"] if has_means(experiment) else []
    means += ["rank"] if experiment.spec.objectives else []
    origins = ["importedFrom"] if any(trial.is_imported for trial in trials) else []
    return [
        *_FIRST,
        *parameters,
        *metrics,
        *feasible,
        *_LAST,
        *means,
        *origins,
        *_list_marks(experiment, trials),
        *(name for each in list_resources(experiment, trials) for name in _name_hours(each)),
    ]


def _name_hours(resource: Resource) -> tuple[str, str]:
    return resource.field, f"lost.{resource.field}"


def _hours_cells(trial: Trial) -> Json:
    usage = find_trial_usage(trial)
    return {
        name: float(each.of(hours))
        for each in RESOURCES
        for name, hours in zip(_name_hours(each), (usage, usage.lost), strict=True)
    }


def _list_marks(experiment: Experiment, trials: Sequence[Trial]) -> list[str]:
    """Return the columns that say where results came from, and which of them do not count."""
    marks = ["version"] if has_several_versions(experiment, trials) else []
    marks += ["commit", "dirty"] if any(each.commit for each in experiment.status.versions) else []
    marks += ["withdrawn"] if any(trial.status.withdrawn for trial in trials) else []
    marks += ["repeatOf", "repeatFor"] if any(trial.spec.repeat_of for trial in trials) else []
    return marks + ["leftOut"] * _may_leave_out(experiment, trials)


def _may_leave_out(experiment: Experiment, trials: Sequence[Trial]) -> bool:
    marked = (t.status.withdrawn or t.spec.repeat_of or t.spec.parent for t in trials)
    return experiment.spec.halves_repeats or any(marked)


def _list_left_out(experiment: Experiment, trials: Sequence[Trial]) -> dict[str, str]:
    """Return why a warm start would not take a result, by Trial name. `add` goes by that column."""
    if not _may_leave_out(experiment, trials):
        return {}
    rows = leave_out_partial_points(list_rows([read_trial(t, experiment.spec) for t in trials]))
    return {
        trial.metadata.name: row.why
        for trial, row in zip(trials, rows, strict=True)
        if isinstance(row, LeftOut) and trial.status.phase in WITH_RESULT
    }


def list_mark_cells(versions: Versions, trial: Trial) -> Json:
    status, spec, label = trial.status, trial.spec, versions.label(trial.status)
    version = versions.find(status.version) if label and label.startswith("v") else None
    return {
        "version": label,
        "commit": version and version.commit,
        "dirty": version.dirty if version and version.commit else None,
        "withdrawn": status.withdrawn and status.withdrawn.value,
        "repeatOf": spec.repeat_of,
        "repeatFor": spec.repeat_for and spec.repeat_for.value,
    }


def _list_means(experiment: Experiment, trials: Sequence[Trial]) -> dict[int, Json]:
    """For each trial, the first objective over the seeds of its point, and that point's rank."""
    means: dict[int, Json] = {}
    ranked = rank_trials(experiment, trials) if experiment.spec.objectives else ()
    for rank, result in enumerate(ranked, 1):
        mean = experiment.spec.objectives[0].loss(result.losses[0])
        cells = {"mean": mean, "std": result.deviation, "seeds": result.seeds}
        cells = cells if is_mean(experiment.spec, result) else {}
        means |= dict.fromkeys(result.trials, cells | {"rank": rank})
    return means


def build_rows(experiment: Experiment, trials: Sequence[Trial]) -> list[Json]:
    space, names = build_space(experiment.spec), list_columns(experiment, trials)
    table, means = [], _list_means(experiment, trials)
    versions, left_out = Versions(experiment.status.versions), _list_left_out(experiment, trials)
    for trial in trials:
        cells = _fixed_cells(trial) | {"step": _find_step(experiment, trial)}
        cells |= {f"params.{k}": v for k, v in space.complete(trial.spec.parameters).items()}
        cells |= {f"metrics.{k}": v for k, v in (trial.status.metrics or {}).items()}
        if trial.status.phase in WITH_RESULT:
            cells["feasible"] = not explain_infeasible(experiment.spec, trial.status)
        cells |= list_mark_cells(versions, trial) | {"leftOut": left_out.get(trial.metadata.name)}
        cells |= means.get(trial.spec.number, {}) | _hours_cells(trial)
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
    """Return a trial's curves by metric. One that an earlier release ran has only the first."""
    first = zip(experiment.spec.metric_names, [trial.status.curve], strict=False)
    return {name: curve for name, curve in first if curve} | (trial.status.other_curves or {})
