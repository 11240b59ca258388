"""The top of the page: where the experiment stands, and its best result."""

from collections import Counter
from datetime import datetime

from sweeplet.api.experiment import Best
from sweeplet.api.model import Json
from sweeplet.api.names import format_namespace_flag
from sweeplet.api.outcomes import DISRUPTIONS
from sweeplet.api.trial import ENDED, WITH_RESULT, Phase
from sweeplet.formatting import as_text, format_count, format_elapsed, format_value
from sweeplet.masking import mask_secrets
from sweeplet.report.plots.figure import describe_direction
from sweeplet.report.results import Results
from sweeplet.results.best import NOTHING_COUNTS, describe_missing_seeds
from sweeplet.results.confirmation import format_interval
from sweeplet.results.contenders import describe_ties, would_confirming_help
from sweeplet.results.hours import (
    describe_improvement,
    find_usage,
    format_hours,
    list_resources,
)
from sweeplet.results.versions import describe_version
from sweeplet.search_space import build_space

_VERSIONS_SHOWN = 4
_ORDER = ("Succeeded", "Pruned", "Failed", "Cancelled", "Paused", "Stopping", "Running", "Pending")


def build_summary(results: Results, now: datetime, cluster_flags: str) -> Json:
    experiment, spec, status = results.experiment, results.spec, results.experiment.status
    flags = f"{format_namespace_flag(experiment.metadata.namespace)}{cluster_flags}"
    own = [trial for trial in results.trials if not trial.spec.repeat_of]
    phases = Counter(trial.status.phase for trial in own)
    started = len(own) + status.trials.deleted
    ended = sum(phases[phase] for phase in ENDED) + status.trials.deleted
    counts = [(name, phases[Phase(name)]) for name in _ORDER] + [("Deleted", status.trials.deleted)]
    planned = status.progress.trials if status.progress else spec.budget.trials
    seeds = f"{'up to ' * spec.halves_repeats}{spec.search.repeats}"
    method = [
        experiment.sampler,
        spec.search.scheduler.name if spec.search.scheduler else None,
        format_count(len(spec.parameters), "parameter"),
        f"{seeds} seeds for each point" if spec.search.repeats > 1 else None,
        format_count(imported, "imported result") if (imported := status.trials.imported) else None,
        format_count(repeats, "repeat") if (repeats := status.trials.repeats) else None,
        f"{withdrawn:,} withdrawn" if (withdrawn := status.trials.withdrawn) else None,
        f"{spec.parallelism} at a time",
    ]
    return {
        "name": experiment.metadata.name,
        "namespace": experiment.metadata.namespace,
        "phase": status.phase,
        # The operator, which wrote this command, does not know how the reader reaches it.
        "message": status.message.replace("kubectl annotate ", f"kubectl{cluster_flags} annotate "),
        "warnings": [(each.reason, each.describe(cluster_flags)) for each in status.warnings]
        + _warn_of_ties(results, flags),
        "method": " · ".join(filter(None, method)),
        "best": _best(results, status.best, now) if status.best else _no_best(results),
        "trials": {
            "ended": ended,
            "planned": planned and max(planned, started),
            "phases": [(name, count) for name, count in counts if count],
        },
        "facts": [
            _disruptions(results),
            _time(results, now),
            *_hours(results),
            *_versions(results),
        ],
    }


def _warn_of_ties(results: Results, flags: str) -> list[tuple[str, str]]:
    if results.ties is None:
        return []
    message = describe_ties(results.spec, results.ties)
    if would_confirming_help(results.spec):
        name = results.experiment.metadata.name
        message += f". To settle it on fresh seeds: sweeplet confirm {name}{flags}"
    return [("Tied", message)]


def _best(results: Results, best: Best, now: datetime) -> Json:
    spec, objective = results.spec, results.spec.objectives[0]
    infeasible = results.experiment.status.infeasible
    trained = f" at {spec.fidelity.name} {best.fidelity}" if spec.fidelity and best.fidelity else ""
    seed = "fresh seed" if results.experiment.status.confirmed else "seed"
    basis = [
        best.trial + trained,
        describe_missing_seeds(spec, best)
        or (f"mean of {format_count(best.repeats, seed)}" if best.repeats else None),
    ]
    details = [
        *basis,
        None
        if best.standard_deviation is None
        else f"standard deviation {format_value(best.standard_deviation)}",
        f"95% interval {format_interval(best.interval)}" if best.interval else None,
        f"{describe_direction(objective)} is better",
        describe_improvement(results.experiment, now),
        None if objective.target is None else f"target {format_value(objective.target)}",
        f"{len(results.front):,} on the Pareto front" if results.front else None,
        f"{infeasible:,} infeasible, left out of the ranking" if infeasible else None,
    ]
    where, point = best.checkpoint, build_space(spec).complete(best.parameters)
    return {
        "title": f"Best {objective.metric}",
        "value": format_value(best.value),
        "basis": " · ".join(filter(None, basis)),
        "detail": " · ".join(filter(None, details)),
        "parameters": [(name, as_text(value)) for name, value in point.items()],
        "files": f"Files: {mask_secrets(where.describe(results.experiment.metadata.namespace))}"
        if where
        else "",
    }


def _no_best(results: Results) -> Json:
    phases = {trial.status.phase for trial in results.trials}
    if not results.spec.objectives:
        why = "This is a plain sweep: it has no objective to rank its trials by."
    elif not phases:
        why = "There are no trials."
    elif phases == {Phase.FAILED}:
        why = "Every trial failed. The causes are below."
    elif results.experiment.status.infeasible:
        why = "No trial meets the constraints. The table says what each one breaks."
    elif results.experiment.status.trials.withdrawn:
        why = f"{NOTHING_COUNTS.capitalize()}."
    elif phases & WITH_RESULT:
        why = "The operator has yet to name one."
    else:
        why = "No trial has a result."
    return {"title": "Best result", "value": "None", "detail": why, "parameters": [], "files": ""}


def _disruptions(results: Results) -> Json:
    hit = [trial.status for trial in results.trials if trial.status.counters.disruptions]
    recovered = sum(
        status.phase in WITH_RESULT
        or any(a.started_at and a.outcome not in DISRUPTIONS for a in status.attempts[-1:])
        for status in hit
    )
    return {
        "title": "Disruptions",
        "value": f"{sum(status.counters.disruptions for status in hit):,}",
        "detail": f"{recovered:,} of {format_count(len(hit), 'trial')} recovered"
        if hit
        else "No attempt was preempted or lost",
    }


def _hours(results: Results) -> list[Json]:
    """Return a card for the GPU-hours, or for the CPU-hours if there are none."""
    experiment = results.experiment
    usage, resources = (
        find_usage(experiment, results.trials),
        list_resources(experiment, results.trials),
    )
    if not resources:
        return []
    first = resources[0]
    lost = first.of(usage.lost)
    details = [
        f"{format_hours(lost)} lost to disruptions and failures" if lost else "None lost",
        *(f"{format_hours(each.of(usage))} {each.label}" for each in resources[1:]),
    ]
    cap = first.find_cap(experiment)
    return [
        {
            "kind": "hours",
            "title": first.label,
            "value": format_hours(first.of(usage)),
            "limit": None if cap is None else format_hours(cap),
            "detail": " · ".join(details),
        }
    ]


def _versions(results: Results) -> list[Json]:
    listed = results.experiment.status.versions
    if not (listed[1:] or any(each.commit for each in listed)):
        return []
    lines = [
        describe_version(each) + (" is outdated" if each.outdated_by else " counts")
        for each in listed[::-1][:_VERSIONS_SHOWN]
    ]
    return [{"title": "Version", "value": listed[-1].label, "detail": " · ".join(lines)}]


def _time(results: Results, now: datetime) -> Json:
    running = results.experiment.status.clock.spent(now)
    attempts = sum(trial.status.counters.attempts for trial in results.trials)
    nodes = {a.node for trial in results.trials for a in trial.status.attempts if a.node}
    return {
        "title": "Running time",
        "value": format_elapsed(running),
        "detail": f"{format_count(attempts, 'attempt')} on {format_count(len(nodes), 'node')}",
    }
