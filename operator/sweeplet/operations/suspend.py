"""`suspend` and `resume`."""

from sweeplet.api.experiment import Experiment, ExperimentPhase
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import edit


def suspend(caller: Caller, name: str | None) -> Experiment:
    return edit(caller.session, name, lambda _: {"suspend": True})


def resume(caller: Caller, name: str | None) -> Experiment:
    experiment = edit(caller.session, name, lambda _: {"suspend": False})
    if experiment.status.phase is ExperimentPhase.HALTED:
        caller.warn("it stays halted until its failures are retried or stopped")
    return experiment
