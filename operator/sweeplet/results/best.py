"""What is said of an Experiment's best result, in its status and by the command line."""

from sweeplet.api.experiment import Best, BetterImport, TrialCounts
from sweeplet.api.spec import ExperimentSpec
from sweeplet.formatting import as_text, format_count, format_value

NOTHING_COUNTS = "the search's results are withdrawn, and no repeat stands in for them"


def reaches_target(best: Best | None, spec: ExperimentSpec) -> bool:
    if best is None or (best.repeats or 1) < spec.search.repeats:
        return False
    if spec.fidelity and (best.rung or best.fidelity) != spec.fidelity.max:
        return False
    objective = spec.objectives[0]
    return objective.target is not None and (
        objective.loss(best.value) <= objective.loss(objective.target)
    )


def describe_best(spec: ExperimentSpec, best: Best) -> str:
    metric = spec.objectives[0].metric
    basis = f", from {seeds}" if (seeds := describe_missing_seeds(spec, best)) else ""
    return f"The best trial is {best.trial}, with {metric} {format_value(best.value)}{basis}"


def describe_missing_seeds(spec: ExperimentSpec, best: Best) -> str:
    """Return words such as `1 of 3 seeds`, or nothing if it has them all."""
    seeds, asked = best.repeats or 1, spec.search.repeats
    return f"{seeds} of {asked} seeds" if seeds < asked else ""


def describe_better_import(spec: ExperimentSpec, better: BetterImport) -> str:
    point = as_text(better.parameters)
    return (
        f"The imported result {better.trial} is better, with {spec.objectives[0].metric} "
        f"{format_value(better.value)}, but it did not run here. To prove it, add "
        f"{point if len(point) <= 300 else 'its parameters'} to search.enqueue"
    )


def describe_failed(counts: TrialCounts) -> str:
    return f"{format_count(counts.failed, 'trial')} failed: see status.failures"
