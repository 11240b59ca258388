"""`evaluate`: run the points that the caller's own sampler has chosen, and return their trials."""

from collections.abc import Hashable, Sequence

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import ENDED, Trial
from sweeplet.formatting import format_point
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import edit
from sweeplet.operations.errors import ExperimentFailed, SweepletError
from sweeplet.operations.results import read_results
from sweeplet.operations.retry import check_can_enqueue, raise_budget
from sweeplet.operations.status import wait
from sweeplet.search_space import build_space
from sweeplet.workload.new_trial import list_entries_by_id


def evaluate(
    caller: Caller, experiment: Experiment, points: Sequence[Json], *, progress: bool
) -> list[Trial]:
    """Return a trial that has ended for each point. A point that has one is not run again."""
    name, space = experiment.metadata.name, build_space(experiment.spec)
    for point in points:
        if problem := space.find_error(point):
            raise SweepletError(f"{name} cannot run {format_point(point)}: {problem}")
    keys = [space.key(point) for point in points]
    wanted = dict(zip(keys, map(space.typed, points), strict=True))
    edit(caller.session, name, lambda current: _plan(caller, current, wanted))
    failure = SweepletError(f"{name} has ended without running all of the points")
    try:
        wait(caller, name, timeout=None, progress=progress)
    except ExperimentFailed as error:  # A sampler wants to hear of trials that failed.
        failure = error
    trials = _index_trials(caller, name)
    if not all(key in trials and trials[key].status.phase in ENDED for key in keys):
        raise failure
    return [trials[key] for key in keys]


def _plan(caller: Caller, experiment: Experiment, wanted: dict[Hashable, Json]) -> Json:
    """Return the patch that enqueues the new points, and drops the entries that have run."""
    spec, enqueued = experiment.spec, experiment.status.enqueued
    space, started = build_space(spec), enqueued.started if enqueued else ()
    entries = {
        id_: (entry, space.key(space.place(entry) or entry))
        for id_, entry in list_entries_by_id(spec).items()
    }
    waiting = {key for id_, (_, key) in entries.items() if id_ not in started}
    known = waiting | _index_trials(caller, experiment.metadata.name).keys()
    if not (new := {key: point for key, point in wanted.items() if key not in known}):
        return {}
    # An entry is known by its content and by how many equal ones come before it.
    kept = [entry for entry, key in entries.values() if key in waiting or key in new]
    shorter = experiment.but(spec=spec.but(search=spec.search.but(enqueue=tuple(kept))))
    check_can_enqueue(shorter, len(new))
    budget = raise_budget(experiment, len(new))
    return {"search": {"enqueue": [*kept, *new.values()]}, "budget": budget}


def _index_trials(caller: Caller, name: str) -> dict[Hashable, Trial]:
    """Return the first trial of each point, leaving out imported and withdrawn results."""
    experiment, trials = read_results(caller, name)
    space = build_space(experiment.spec)
    return {
        space.key(space.complete(trial.spec.parameters)): trial
        for trial in reversed(trials)
        if trial.spec.number and not trial.status.withdrawn
    }
