"""The trials that a PBT member descends from. Their values, in order, are its schedule."""

from collections.abc import Iterable

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import Trial
from sweeplet.results.ranking import parse_trial_number


def trace_lineage(experiment: Experiment, trials: Iterable[Trial]) -> list[Trial]:
    """Return the best trial and its ancestors, oldest first, back to the first deleted one."""
    if not (experiment.spec.breeds and experiment.status.best):
        return []
    by_number, lineage = {trial.spec.number: trial for trial in trials}, []
    number = parse_trial_number(experiment.status.best.trial)
    while trial := by_number.pop(number, None):
        lineage.append(trial)
        number = trial.spec.parent.number if trial.spec.parent else 0
    return lineage[::-1]


def describe_gap(lineage: list[Trial]) -> str:
    if lineage and (parent := lineage[0].spec.parent):
        return f"Trial {parent.number} was deleted, so the lineage before it is not known."
    return ""
