"""`status`: the state of an Experiment now, and waiting for it to end."""

import re
import sys
from contextlib import suppress

from sweeplet.api.experiment import Experiment, ExperimentPhase
from sweeplet.api.trial import INACTIVE
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment, list_trials, select_trials
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import ExperimentFailed, Outage, SweepletError, TimedOut
from sweeplet.operations.locally import running_trials
from sweeplet.operations.status.progress_line import ProgressLine
from sweeplet.operations.status.watch import WatchState, follow, is_invalid
from sweeplet.results.missing_file import advise_on_missing_file


def read_status(caller: Caller, name: str | None) -> WatchState:
    source = caller.source
    experiment = find_experiment(source, name)
    if isinstance(source, Session):
        state = next(source.stream(follow(source.api, experiment)))
        if state.outage:
            raise Outage(state.outage)
        return state
    trials = list_trials(source, experiment)
    return WatchState(
        experiment=experiment,
        active=tuple(t for t in trials if t.is_asked or t.status.phase not in INACTIVE),
        recoveries=sum(trial.status.counters.disruptions for trial in trials),
        now=source.now(),
    )


def wait(caller: Caller, name: str | None, *, timeout: float | None, progress: bool) -> Experiment:
    """Return the Experiment once it has succeeded, or raise `ExperimentFailed`."""
    session = caller.session
    experiment = find_experiment(session, name)
    state = WatchState(experiment=experiment)
    try:
        with running_trials(caller, experiment), ProgressLine(sys.stderr) as line:
            for state in session.stream(follow(session.api, experiment), timeout=timeout):
                if progress:
                    line.show(state)
                if state.is_over:
                    break
    except TimeoutError:
        why = state.outage or f"it is {state.experiment.status.phase}"
        name = experiment.metadata.name
        raise TimedOut(f"{name} did not finish in {timeout:g} s: {why}") from None
    if not (problem := describe_failure(state.experiment)):
        return state.experiment
    error = ExperimentFailed(problem)
    error.experiment, error.failure = state.experiment, None
    if groups := state.experiment.status.failures:
        number = int(re.split("[,-]", groups[0].trials)[0])
        with suppress(SweepletError):  # The verdict matters more than its details.
            error.failure = select_trials(session, experiment, [number])[0].status.failure
    raise error


def describe_failure(experiment: Experiment) -> str | None:
    """Why a finished or invalid Experiment did not succeed. None if it did."""
    name, status = experiment.metadata.name, experiment.status
    if is_invalid(experiment):
        return f"{name} is invalid: {status.message}"
    if status.phase is ExperimentPhase.SUCCEEDED:
        return None
    verb = "halted" if status.phase is ExperimentPhase.HALTED else "failed"
    if not status.failures:
        return f"{name} {verb}: {status.message}"
    group = status.failures[0]
    count = f"in {group.count} of {status.last_trial_number} trials"
    sentences = (
        f"{name} {verb}: {group.message} ({group.reason}, {count})",
        advise_on_missing_file(experiment.spec, group.message),
        f"See: sweeplet failures {name}",
    )
    return ". ".join(filter(None, sentences))
