"""Which points of a grid are left. They follow from those tried, since the space may be edited."""

from collections.abc import Iterator

from sweeplet.api import migration
from sweeplet.api.experiment import GridProgress
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.spec import ExperimentSpec, cache_for_each_spec
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.search_space import build_space


def advance_grid(snapshot: Snapshot) -> GridProgress:
    """Move the stored progress past the points that have a Trial.

    An edit starts it anew, and so does a withdrawal, whose point is then tried again.
    """
    experiment, spec = snapshot.experiment, snapshot.experiment.spec
    status, size = experiment.status, build_space(spec).size or 0
    space = _hash_space(spec)
    space += f"-{fingerprint(withdrawn)}" if (withdrawn := snapshot.index.withdrawn_set) else ""
    done = status.grid.done if status.grid and status.grid.space == space else 0
    if status.grid is None:
        done = migration.infer_grid_points_done(experiment)
    return GridProgress(space=space, done=next(list_untried_indexes(snapshot, done), size))


@cache_for_each_spec
def _hash_space(spec: ExperimentSpec) -> str:
    shape = {"name", "type", "min", "max", "step", "values", "when"}
    return fingerprint([p.model_dump(include=shape) for p in spec.parameters], spec.search.where)


def list_untried_indexes(snapshot: Snapshot, start: int) -> Iterator[int]:
    space, tried = build_space(snapshot.experiment.spec), snapshot.index.tried_points.sampled
    return (i for i in range(start, space.size or 0) if space.key(space.at(i)) not in tried)
