"""`extend`: add to the budget, which reopens a finished Experiment."""

from collections.abc import Mapping
from functools import partial

from sweeplet.api.experiment import Experiment, ExperimentReason
from sweeplet.api.model import Json
from sweeplet.api.spec import MAX_HOURS, MAX_TRIALS
from sweeplet.api.units import format_duration, is_duration, parse_duration
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import edit, explain_hold, time_spent
from sweeplet.operations.errors import SweepletError, UsageError
from sweeplet.results.hours import RESOURCES, Resource, find_usage

_NOT_ABOUT_BUDGET: dict[str, str] = {
    ExperimentReason.TARGET_REACHED: "the target was reached",
    ExperimentReason.SPACE_EXHAUSTED: "the search space is exhausted. Widen it",
    ExperimentReason.PATIENCE_SPENT: "budget.patience is spent. Raise or remove it in the manifest",
    ExperimentReason.LAST_GENERATION_ENDED: "the last generation has ended. Raise fidelity.max",
    ExperimentReason.INVALID_SPEC: "the spec is invalid. See sweeplet status",
    ExperimentReason.WARM_START_UNREAD: "search.warmStart cannot be read. See sweeplet status",
}


def extend(
    caller: Caller,
    name: str | None,
    *,
    trials: int | None,
    fidelity: int | None,
    duration: str | None,
    gpu_hours: float | None,
    cpu_hours: float | None,
) -> Experiment:
    hours = {r: n for r, n in zip(RESOURCES, (gpu_hours, cpu_hours), strict=True) if n is not None}
    if trials is None and fidelity is None and duration is None and not hours:
        raise UsageError(
            "say how much more, with --trials, --fidelity, --duration, --gpu-hours or --cpu-hours"
        )
    for resource in (each for each, more in hours.items() if not 0 < more <= MAX_HOURS):
        raise UsageError(f"{resource.flag} must be a number above 0, as in 50 or 0.5")
    change = partial(
        _build_budget_patch, trials=trials, fidelity=fidelity, duration=duration, hours=hours
    )
    experiment = edit(caller.session, name, change)
    why = explain_hold(experiment) or _explain_end(
        experiment, more_fidelity=fidelity is not None, more_hours=bool(hours)
    )
    if why:
        caller.warn(f"no new trial will start, since {why}")
    return experiment


def _explain_end(experiment: Experiment, *, more_fidelity: bool, more_hours: bool) -> str | None:
    """Say which limit still ends a search, from its new spec and its status before the edit."""
    spec, status, budget = experiment.spec, experiment.status, experiment.spec.budget
    reasons = [condition.reason for condition in status.conditions]
    if why := next(filter(None, map(_NOT_ABOUT_BUDGET.get, reasons)), None):
        return why
    if budget.trials is not None and status.last_trial_number >= budget.trials:
        return "budget.trials is spent. Add --trials"
    if budget.duration and time_spent(experiment) >= parse_duration(budget.duration):
        return "budget.duration is spent. Add --duration"
    caps = {each: cap for each in RESOURCES if (cap := each.find_cap(experiment)) is not None}
    is_short = ExperimentReason.HOURS_SPENT in reasons and not more_hours
    if spent := [r for r, cap in caps.items() if is_short or r.of(find_usage(experiment)) >= cap]:
        return f"the hours are spent. Add {' or '.join(each.flag for each in spent)}"
    if ExperimentReason.HOURS_SPENT in reasons and status.last_trial_number and not spec.pauses:
        trained = status.last_trial_number + (status.trials.repeats or 0)
        for resource, cap in caps.items():
            used = resource.of(find_usage(experiment))
            if cap - used < (price := used / trained):
                return f"a trial takes about {price:.2g} hours. Add more with {resource.flag}"
    if budget.fidelity is not None and spec.fidelity and status.fidelity:
        left, scheduler = budget.fidelity - status.fidelity.spent, spec.search.scheduler
        needed = (scheduler and scheduler.interval) or (
            spec.fidelity.min if spec.pauses else spec.fidelity.max
        )
        if left < needed or (ExperimentReason.FIDELITY_SPENT in reasons and not more_fidelity):
            return f"budget.fidelity has only {max(0, left)} left. Add more with --fidelity"
    return None


def _build_budget_patch(
    experiment: Experiment,
    *,
    trials: int | None,
    fidelity: int | None,
    duration: str | None,
    hours: Mapping[Resource, float],
) -> Json:
    """Add to each limit. A limit that is overspent is counted from what was spent."""
    name, budget, status = experiment.metadata.name, experiment.spec.budget, experiment.status
    asked: Json = {"trials": trials, "fidelity": fidelity, "duration": duration}
    flags = {field: f"--{field}" for field in asked} | {r.field: r.flag for r in RESOURCES}
    for field, more in (asked | {each.field: n for each, n in hours.items()}).items():
        if more is not None and field not in budget.to_json():
            others = " or ".join(flags[each] for each in budget.to_json() if each in flags)
            fix = f"Use {others}" if others else "It runs until every point is tried"
            if not others and (budget.patience or experiment.spec.breeds):
                fix = f"Raise {'budget.patience' if budget.patience else 'fidelity.max'} instead"
            raise SweepletError(f"{name} has no budget.{field} to extend. {fix}")
    changed: Json = {}
    if trials is not None:
        changed["trials"] = max(budget.trials or 0, status.last_trial_number) + trials
        if changed["trials"] > MAX_TRIALS:
            raise SweepletError(f"an Experiment holds at most {MAX_TRIALS} trials. Start another")
    if fidelity is not None:
        spent = status.fidelity.spent if status.fidelity else 0
        changed["fidelity"] = max(budget.fidelity or 0, spent) + fidelity
    if duration is not None:
        if not is_duration(duration):
            raise SweepletError(f"{duration[:40]!r} is not a duration. Write as in 90s, 15m or 2h")
        so_far = max(parse_duration(budget.duration or ""), time_spent(experiment))
        changed["duration"] = format_duration(so_far + parse_duration(duration))
    for resource, added in hours.items():
        limit = max(resource.find_cap(experiment) or 0, resource.of(find_usage(experiment)))
        changed[resource.field] = round(limit + added, 6)
    return {"budget": changed}
