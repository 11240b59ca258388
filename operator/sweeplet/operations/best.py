"""`best`: the best trial, and under PBT its ancestors."""

from contextlib import suppress

from sweeplet.api.experiment import Best, Experiment, ExperimentPhase
from sweeplet.api.trial import Trial, WarningReason
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import (
    find_experiment,
    find_trial,
    list_trials,
    require_best,
)
from sweeplet.operations.errors import Missing
from sweeplet.operations.locally import explain_standstill
from sweeplet.results.best import describe_better_import
from sweeplet.results.lineage import trace_lineage
from sweeplet.results.versions import describe_check
from sweeplet.search_space import build_space

_ABOUT_THE_BEST = (
    WarningReason.BEST_ON_BOUND,
    WarningReason.RESULTS_OUTDATED,
    WarningReason.VERSION_NOT_CHECKED,
)


def find_best(caller: Caller, name: str | None) -> tuple[Experiment, Best]:
    """Return the best trial, with the defaults of the parameters that were added after it ran."""
    experiment = find_experiment(caller.source, name)
    if better := experiment.status.better_import:
        caller.warn(describe_better_import(experiment.spec, better))
    for each in experiment.status.warnings:
        if each.reason in _ABOUT_THE_BEST:
            caller.warn(each.message if caller.archive else each.describe(caller.context_flags))
    if checking := describe_check(experiment.status.versions):
        caller.warn(checking)
    if standstill := explain_standstill(caller.source, experiment):
        caller.warn(standstill)
    best = require_best(experiment)
    if experiment.status.versions[1:]:
        # After an undo, the status has the version that it counts as, and not the one that ran.
        with suppress(Missing):
            best = best.but(version=find_trial(caller.source, best.trial, None).status.version)
    return experiment, best.but(parameters=build_space(experiment.spec).complete(best.parameters))


def warn_of_partial_answer(caller: Caller, experiment: Experiment) -> None:
    """Say what the best trial's parameters leave out, when they are all that is shown."""
    name, phase = experiment.metadata.name, experiment.status.phase
    if phase is not ExperimentPhase.SUCCEEDED:
        caller.warn(f"{name} is {phase}, so this is only the best so far")
    if experiment.spec.breeds:
        caller.warn("under PBT these are the last interval's. See the others with: sweeplet best")
    if len(experiment.status.pareto_front) > 1:
        caller.warn("this is one point of the Pareto front. See the others with: sweeplet best")


def find_lineage(caller: Caller, experiment: Experiment) -> list[Trial]:
    """Return the best trial's ancestors and then itself. Only PBT has any."""
    trials = list_trials(caller.source, experiment) if experiment.spec.breeds else []
    return trace_lineage(experiment, trials)
